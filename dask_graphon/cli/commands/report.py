"""`report`: write a stored model's HTML report."""

from argparse import Namespace

from dask_graphon.estimators.persistence import load
from dask_graphon.readers.discovery import check_not_input
from dask_graphon.reporting.html_report import write_report
from dask_graphon.storage.path import resolve_path


def run_command(args: Namespace) -> list[str]:
    estimator = load(args.model).set_params(memory=args.memory)
    check_not_input(resolve_path(args.out), [resolve_path(args.model)])
    write_report(estimator, args.out, args.overwrite)
    return [f"wrote    {args.out}"]
