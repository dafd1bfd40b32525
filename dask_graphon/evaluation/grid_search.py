"""`grid_search`: a hyperparameter search by dask-ml, over folds of a graph's edges.

dask-ml cross-validates over the rows of an array. Here each row is the index of an edge fold, so
leave-one-out cross-validation holds out one fold at a time, and no edges reach the client.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import LeaveOneOut, ParameterGrid
lazy from dask_ml.model_selection import GridSearchCV  # slow to import

from dask_graphon.errors import InputError, check_integer
from dask_graphon.estimators.base import GraphEstimator, fit_in_context, get_fitted_model
from dask_graphon.estimators.label_predictor import LabelPredictor
from dask_graphon.estimators.seeds import Seed, draw_seed
from dask_graphon.evaluation.evaluate import clone_estimator
from dask_graphon.evaluation.label_metrics import score_labels
from dask_graphon.evaluation.splits import SEED_OFFSET, Split
from dask_graphon.graph.csr_rows import sample_sources
from dask_graphon.graph.graph import Graph, GraphHandle
from dask_graphon.graph.holdout import remove_edge_fold, split_edge_folds
from dask_graphon.ingest.api import resolve_graph
from dask_graphon.query.auc import compute_edge_auc
from dask_graphon.runtime.context import ExecutionContext, create_context
from dask_graphon.runtime.memory_plan import MemorySize, parse_memory

_SAMPLED_SOURCES = 5000
_MIN_FOLDS = 2
_MAX_FOLDS = 100

type _Grid = Mapping[str, Sequence[object]]


@dataclass(eq=False, repr=False)
class _SearchState:
    """The execution context and each fold's split. All copies of an estimator use one instance."""

    graph: Graph
    fold_count: int
    seed: int
    context: ExecutionContext | None = None  # set only while `grid_search` runs
    _splits: dict[int, Split] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __dask_tokenize__(self) -> str:
        return f"{self.graph.stored.group.location.path}-{self.fold_count}-{self.seed}"

    def __reduce__(self) -> tuple[Callable[..., _SearchState], tuple[Graph, int, int]]:
        return _SearchState, (GraphHandle(self.graph.stored), self.fold_count, self.seed)

    def plan_context(self, memory: MemorySize) -> ExecutionContext:
        """Return the context planned for `memory`, which the grid may vary."""
        if self.context is None:
            return create_context(memory)
        return replace(self.context, requested_bytes=parse_memory(memory)).replan()

    def get_split(self, context: ExecutionContext, fold_index: int) -> Split:
        """Return the split that holds out one fold. Its training graph is written only once."""
        if fold_index not in self._splits:
            folds = split_edge_folds(
                self.fold_count, unordered=self.graph.has_one_id_space, seed=self.seed + SEED_OFFSET
            )
            train = remove_edge_fold(context, self.graph, folds[fold_index])
            self._splits[fold_index] = Split(train, self.graph)
        return self._splits[fold_index]


class _FoldEstimator(BaseEstimator):  # type: ignore[misc]
    """Adapts a graph estimator to dask-ml, which passes it a column of fold indices as `X`."""

    def __init__(self, estimator: GraphEstimator[Any, Any], state: _SearchState) -> None:
        self.estimator = estimator
        self.state = state

    def set_params(self, **parameters: object) -> Self:
        self.estimator.set_params(**parameters)
        return self

    def fit(self, training_folds: np.ndarray, y: None = None) -> Self:
        (test_fold,) = set(range(self.state.fold_count)) - set(training_folds.ravel())
        context = self.state.plan_context(self.estimator.memory)
        fit_in_context(context, self.estimator, self.state.get_split(context, test_fold).train)
        return self

    def score(self, test_fold: np.ndarray, y: None = None) -> float:
        """Return the AUC for links, or the negative log loss for labels."""
        context = self.state.plan_context(self.estimator.memory)
        split = self.state.get_split(context, test_fold.item())
        sources = sample_sources(split.train, _SAMPLED_SOURCES, self.state.seed)
        model = get_fitted_model(self.estimator)
        if model.predicts_labels:
            log_loss: float = score_labels(context, self.estimator, split, sources)["log_loss"]
            return -log_loss
        return compute_edge_auc(context, model.scorer, split.to_handles().read_test_edges, sources)


def grid_search(
    model: GraphEstimator[Any, Any],
    graph: Any,
    param_grid: _Grid | Sequence[_Grid],
    folds: int = 3,
    random_state: Seed = 0,
) -> GridSearchCV:
    """Cross-validate every combination of a model's parameters over folds of a graph's edges.

    The score is the AUC for links, and the negative log loss for labels. The candidates are fitted
    one after another, each on the whole cluster. No edges are sent to the client.

    Parameters
    ----------
    model : estimator
        Copies of it are fitted.
    graph : Graph, path or edge list
        A `Graph`, the path of a stored graph, or anything that `read_edges` accepts.
    param_grid : dict or list of dicts
        The values to try for each parameter, as in scikit-learn's `GridSearchCV`.
    folds : int
        The number of folds, from 2 to 100. Each is held out in turn.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None
        The seed of the folds, and of the source nodes that are sampled for scoring.

    Returns
    -------
    dask_ml.model_selection.GridSearchCV
        The fitted search. `cv_results_` has every score, `best_params_` and `best_score_` describe
        the best candidate, and `best_estimator_` is that candidate fitted to all of the edges.

    Raises
    ------
    ValueError
        If `param_grid` has a name or a value that `model` does not accept, another parameter or
        the edge list is invalid, or a fold has no test edge.
    GraphonError
        If a fit exceeds the model's `memory`, or a worker cannot reach its files.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> edges = dg.BlockModel(400, blocks=4).edges()
    >>> search = dg.grid_search(dg.USVT(), edges, {"max_rank": [1, 4]}, folds=2)
    >>> search.best_params_
    {'max_rank': 4}
    """
    _check_parameter_grid(clone_estimator(model), param_grid)
    fold_count = check_integer("folds", folds, _MIN_FOLDS, _MAX_FOLDS)
    context = create_context(model.memory)
    graph = resolve_graph(context, graph, reads_label_column=isinstance(model, LabelPredictor))
    state = _SearchState(graph, fold_count, draw_seed(random_state), context)
    search = GridSearchCV(
        _FoldEstimator(clone_estimator(model), state),
        param_grid,
        cv=LeaveOneOut(),
        iid=False,
        refit=False,
        # One candidate at a time, since each fit is planned for all workers and their memory.
        scheduler="synchronous",
    )
    search.fit(np.arange(fold_count)[:, np.newaxis])

    # dask-ml would refit the adapter, so the best estimator is fitted here instead.
    search.refit = True  # without this, dask-ml does not provide `best_params_`
    search.best_index_ = int(np.argmax(search.cv_results_["mean_test_score"]))
    best_estimator = clone_estimator(model).set_params(**search.best_params_)
    fit_in_context(state.plan_context(best_estimator.memory), best_estimator, graph)
    search.best_estimator_ = best_estimator
    state.context = None  # the result may outlive the Dask client
    return search


def _check_parameter_grid(
    estimator: GraphEstimator[Any, Any], param_grid: _Grid | Sequence[_Grid]
) -> None:
    """Raise an InputError for an invalid candidate now, before any edges are read."""
    valid_names = list(estimator.get_params())
    for parameters in ParameterGrid(param_grid):
        unknown_names = set(parameters) - set(valid_names)
        if unknown_names:
            raise InputError(
                f"{type(estimator).__name__} has no parameter {min(unknown_names)!r}. "
                f"The keys of param_grid must be among {valid_names}."
            )
        clone_estimator(estimator).set_params(**parameters)._validate_parameters()
