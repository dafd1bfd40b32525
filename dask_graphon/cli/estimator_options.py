"""From command-line options to an estimator."""

from argparse import Namespace
from typing import Any

from dask_graphon.errors import InputError
from dask_graphon.estimators.base import GraphEstimator
from dask_graphon.estimators.defaults import choose_default_method
from dask_graphon.estimators.persistence import METHODS

_USVT_OPTIONS = ("threshold", "shrinkage", "rho")


def create_estimator(args: Namespace, *, requires_links: bool = False) -> GraphEstimator[Any, Any]:
    """Return the estimator that the options select, validated and not fitted."""
    options = {
        name: getattr(args, name)
        for name in (*_USVT_OPTIONS, "max_rank")
        if getattr(args, name) is not None
    }
    method = args.method or choose_default_method(
        args.edges,
        weight=args.weight,
        label=args.label,
        has_usvt_options=not options.keys().isdisjoint(_USVT_OPTIONS),
        requires_links=requires_links,
    )
    estimator = METHODS[method]()
    unsupported_names = options.keys() - estimator.get_params().keys()
    if unsupported_names:
        option = "--" + min(unsupported_names).replace("_", "-")
        raise InputError(f"{option} does not apply to --method {method}. Leave out one of them.")
    estimator.set_params(**options, memory=args.memory, random_state=args.seed)
    estimator._validate_parameters()
    return estimator
