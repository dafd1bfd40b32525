"""The estimator of each method, and opening a stored model."""

from typing import Any

from dask_graphon.estimators.base import GraphEstimator
from dask_graphon.estimators.label_predictor import LabelPredictor
from dask_graphon.estimators.link_predictor import LinkPredictor
from dask_graphon.estimators.usvt import USVT
from dask_graphon.storage.manifest import get_method_name
from dask_graphon.storage.path import PathLike, resolve_path
from dask_graphon.storage.store import open_model_store

METHODS: dict[str, type[GraphEstimator[Any, Any]]] = {
    estimator.method_name: estimator for estimator in (USVT, LinkPredictor, LabelPredictor)
}


def load(path: PathLike, storage_options: dict[str, Any] | None = None) -> Any:
    """Open a model that `save` or `dask-graphon fit` wrote.

    Parameters
    ----------
    path : str or path
        The store's path or fsspec URL.
    storage_options : dict, optional
        Options for fsspec, such as credentials.

    Returns
    -------
    USVT, LinkPredictor or LabelPredictor
        The fitted model. Its arrays are read when they are needed.

    Raises
    ------
    FileNotFoundError
        If nothing exists at `path`.
    GraphonError
        If the store holds no model, or is unfinished, damaged, or of a newer format.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> dg.USVT(max_rank=8).fit([(1, 2), (2, 3)]).save("model.zarr")
    >>> dg.load("model.zarr")
    USVT(max_rank=8)
    """
    graph, model = open_model_store(resolve_path(path, storage_options))
    estimator_class = METHODS[get_method_name(model.metadata)]
    return estimator_class._from_parameters(model.metadata.parameters)._set_fitted(graph, model)
