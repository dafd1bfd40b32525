"""The base of all estimators: the fit template, the summary, and saving."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, ClassVar, Self

from msgspec.structs import asdict
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import ClassifierTags, Tags, estimator_html_repr

from dask_graphon.estimators.finiteness import check_finite_arrays, check_finite_metadata
from dask_graphon.estimators.seeds import Seed, draw_seed
from dask_graphon.graph.access import prepare_graph_context
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.saving import copy_to_store
from dask_graphon.graph.summary_text import format_summary, format_summary_html
from dask_graphon.ingest.api import resolve_graph
from dask_graphon.query.model import FittedModel
from dask_graphon.runtime.context import ExecutionContext, create_context
from dask_graphon.runtime.memory_plan import MemorySize
from dask_graphon.runtime.process import limit_blas_threads
from dask_graphon.scoring.protocols import PairScorer
from dask_graphon.storage.manifest import Metadata, decode_model_metadata
from dask_graphon.storage.path import PathLike, check_no_overlap, resolve_path
from dask_graphon.storage.store import StoredGraph, StoredModel


class GraphEstimator[Parameters: Metadata, Scorer: PairScorer](BaseEstimator, ABC):  # type: ignore[misc]
    """A subclass validates its parameters and fits a model. This class does the rest of `fit`."""

    method_name: ClassVar[str]  # as in `--method`
    _predicts_labels: ClassVar[bool] = False

    memory: MemorySize
    random_state: Seed

    @abstractmethod
    def _validate_parameters(self) -> Parameters:
        """Return the parameters that define the model. Raise an InputError if one is invalid."""

    @abstractmethod
    def _fit_model(
        self, context: ExecutionContext, graph: Graph, parameters: Parameters, seed: int
    ) -> StoredModel:
        """Write a model's arrays into a group of `context`, and return it with its metadata."""

    def _check_graph(self, graph: Graph) -> None:
        """Raise an InputError if this estimator cannot be fitted to `graph`."""

    def _warn_about_fit(self) -> None:
        """Warn if the fit that has just finished may be inaccurate."""

    def fit(self, graph: Any, y: Any = None) -> Self:
        """Fit the model to a graph.

        Parameters
        ----------
        graph : Graph, path or edge list
            A `Graph`, the path of a stored graph, or anything that `read_edges` accepts. A
            `LabelPredictor` reads the labels of an edge list from its column named "label".
        y : array-like, optional
            One value for each pair of `graph`, which must then be a list, array or table of
            pairs. For a `LabelPredictor` it is the pair's label. Otherwise it is 1 for an edge,
            or 0 for a pair that only adds its nodes.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a parameter or the edge list is invalid.
        GraphonError
            If the job does not fit in `memory`, or a worker cannot reach its files.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> dg.USVT().fit([("ann", "bo"), ("bo", "cy")]).nodes_.tolist()
        ['ann', 'bo', 'cy']
        """
        self._validate_parameters()
        return self._fit_in_context(create_context(self.memory), graph, y)

    def _fit_in_context(self, context: ExecutionContext, source: object, y: object = None) -> Self:
        """The fit template."""
        parameters = self._validate_parameters()
        graph = resolve_graph(context, source, reads_label_column=self._predicts_labels, y=y)
        self._check_graph(graph)
        context = prepare_graph_context(context.replan(), graph, "the graph")
        fit_model = partial(
            self._fit_model, context, graph, parameters, draw_seed(self.random_state)
        )
        with limit_blas_threads():
            model = context.checkpoints.load_or_compute_group(
                self.method_name, decode_model_metadata, fit_model
            )
        context.checkpoints.clear("solver")
        self._set_fitted(graph.stored, model)
        self._warn_about_fit()
        return self

    @classmethod
    def _from_parameters(cls, parameters: Parameters) -> Self:
        return cls(**asdict(parameters))

    def _set_fitted(self, graph: StoredGraph, model: StoredModel) -> Self:
        check_finite_metadata(model.metadata)
        self._fitted_model: FittedModel[Scorer] = FittedModel(graph, model)
        self.rank_ = model.metadata.rank
        return self

    @property
    def _model(self) -> FittedModel[Scorer]:
        try:
            return self._fitted_model
        except AttributeError:
            message = f"This {type(self).__name__} is not fitted. Call fit, or use load."
            raise NotFittedError(message) from None

    def _create_query_context(self) -> ExecutionContext:
        return prepare_graph_context(create_context(self.memory), self._model.graph)

    def summary(self) -> dict[str, Any]:
        """Return the graph's counts, the model's parameters, and how the fit ended.

        Returns
        -------
        dict
            The same values that `dask-graphon info --json` prints.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If the model is not fitted.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> summary = dg.USVT().fit([(1, 2), (2, 3)]).summary()
        >>> summary["method"], summary["n_edges"]
        ('usvt', 2)
        """
        return self._model.summarize()

    def save(
        self, path: PathLike, overwrite: bool = False, storage_options: dict[str, Any] | None = None
    ) -> None:
        """Write the model and its graph as one store, which `load` opens.

        Parameters
        ----------
        path : str or path
            The store's path or fsspec URL.
        overwrite : bool
            Whether to replace a dask-graphon store at `path`. Other files are never replaced.
        storage_options : dict, optional
            Options for fsspec, such as credentials.

        Raises
        ------
        FileExistsError
            If `path` exists and may not be replaced, or another process is writing it.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> dg.USVT().fit([(1, 2), (2, 3)]).save("model.zarr")
        >>> dg.load("model.zarr").nodes_.tolist()
        [1, 2, 3]
        """
        location = resolve_path(path, storage_options)
        graph = self._model.graph
        model = self._model.stored
        graph_store = graph.stored.group.location.parent
        model_store = model.group.location.parent
        if graph_store.url != model_store.url:
            check_no_overlap(location, [graph_store])
        context = create_context(self.memory)
        check_finite_arrays(context, model)
        saved_graph, saved_model = copy_to_store(context, graph, model, location, overwrite)
        if location.url == model_store.url:  # it replaced the store that this model was reading
            assert saved_model is not None
            self._set_fitted(saved_graph, saved_model)

    def __sklearn_tags__(self) -> Tags:
        """Declare a classifier of pairs, so that cross-validation stratifies its folds by `y`."""
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags()
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted_model")

    def __str__(self) -> str:
        summary_lines = format_summary(self.summary()) if self.__sklearn_is_fitted__() else []
        return "\n".join([repr(self), *summary_lines])

    def _repr_html_(self) -> str:
        if self.__sklearn_is_fitted__():
            return format_summary_html(self.summary(), repr(self))
        return str(estimator_html_repr(self))

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": self._repr_html_()}


def fit_in_context[Scorer: PairScorer](
    context: ExecutionContext, estimator: GraphEstimator[Any, Scorer], graph: Graph
) -> FittedModel[Scorer]:
    """Fit `estimator` as a step of a larger job, and return its model."""
    return estimator._fit_in_context(context, graph)._model


def get_fitted_model[Scorer: PairScorer](
    estimator: GraphEstimator[Any, Scorer],
) -> FittedModel[Scorer]:
    """Return the model behind an estimator. Raise NotFittedError if there is none."""
    return estimator._model
