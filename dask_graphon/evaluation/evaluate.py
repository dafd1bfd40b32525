"""`evaluate`: split the edges, fit a model to the training set, and score it on the test set."""

from collections.abc import Sequence
from typing import Any, TypedDict

from sklearn.base import clone

from dask_graphon.errors import InputError, check_integer, check_number
from dask_graphon.estimators.base import GraphEstimator, fit_in_context
from dask_graphon.estimators.defaults import choose_default_method
from dask_graphon.estimators.label_predictor import LabelPredictor
from dask_graphon.estimators.persistence import METHODS
from dask_graphon.estimators.seeds import Seed, draw_seed
from dask_graphon.evaluation.label_metrics import score_labels
from dask_graphon.evaluation.link_metrics import score_links
from dask_graphon.evaluation.splits import Split, split_edges_randomly
from dask_graphon.graph.csr_rows import sample_sources
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.schemas import get_edge_schema, get_pair_schema
from dask_graphon.ingest.api import read_related_graph, read_time_split, resolve_graph
from dask_graphon.readers.schema import Column
from dask_graphon.runtime.context import ExecutionContext, create_context
from dask_graphon.runtime.memory_plan import MemorySize

_DEFAULT_TEST_FRACTION = 0.1
_MAX_TEST_FRACTION = 0.9


class _FormatOptions(TypedDict):
    """The options of `read_edges` that apply to both `edges` and `test`."""

    columns: Sequence[Column] | None
    header: bool | None
    separator: str | None


def evaluate(
    edges: Any,
    model: GraphEstimator[Any, Any] | None = None,
    *,
    hide: float | None = None,
    test: Any = None,
    time: Column | None = None,
    cutoff: Any = None,
    k: int = 20,
    sample: int = 5000,
    random_state: Seed = 0,
    columns: Sequence[Column] | None = None,
    kind: str | None = None,
    label: Column | None = None,
    nodes: Any = None,
    header: bool | None = None,
    separator: str | None = None,
    memory: MemorySize = None,
) -> dict[str, Any]:
    """Fit a model to a training set of edges, and score it and two baselines on a test set.

    Choose the test edges with at most one of `hide`, `test`, and `time` with `cutoff`. A test edge
    counts only if both of its nodes are in the training graph and it is not a training edge.

    Parameters
    ----------
    edges : Graph, path or edge list
        A `Graph`, the path of a stored graph, or anything that `read_edges` accepts. It must not
        have weights.
    model : estimator, optional
        A copy of it is fitted. By default a `LinkPredictor` or, if the edges have labels, a
        `LabelPredictor`.
    hide : float, optional
        The fraction of the edges to hold out at random: above 0, at most 0.9, and 0.1 by default.
        When links are evaluated, a directed edge is held out together with its reverse.
    test : Graph, path or edge list, optional
        The test edges. All of `edges` are then training edges.
    time : str or int, optional
        The name or position of a column of numbers or ISO dates. It requires `cutoff`, and cannot
        be used with labels.
    cutoff : number, date or str, optional
        The edges whose `time` is at or after this value are the test edges. A date without a time
        zone is in UTC.
    k : int
        The number of top links of each node, for `recall`, `precision` and `mrr`.
    sample : int
        The maximum number of random source nodes from whose links the metrics are computed.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None
        The seed of the split, of the samples and of the default model.
    columns, kind, label, nodes, header, separator : optional
        How to read `edges`, as in `read_edges`. `columns`, `header` and `separator` also apply
        to `test`.
    memory : str or int, optional
        The maximum resident memory of each process, such as "4GB". By default, that of `model`.

    Returns
    -------
    dict
        JSON-serializable values. A metric that does not apply is None.

        - Always: `method`, `n_nodes`, `n_train_edges`, `n_sampled_nodes`, `n_tested_nodes`,
          `n_tested_edges`, and `baselines`, which maps each baseline's name to its metrics.
        - For links: `k`, `auc`, `average_precision`, `recall`, `precision`, `mrr`, `log_loss` and
          `calibration`. The baselines are `degree_product` and `resource_allocation`.
        - For labels: `log_loss`, `accuracy`, `auc`, `rmse` and `n_unseen_labels`. The baselines
          are `global` and `per_node`.

    Raises
    ------
    ValueError
        If a parameter or an edge list is invalid, the graph has weights, or the split leaves no
        training edge or no test edge.
    GraphonError
        If the job does not fit in `memory`, or a worker cannot reach its files.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> from itertools import combinations
    >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
    >>> scores = dg.evaluate(two_cliques, dg.USVT(), hide=0.1)
    >>> round(scores["auc"], 2), list(scores["baselines"])
    (1.0, ['degree_product', 'resource_allocation'])
    """
    k = check_integer("k", k, 1)
    sample = check_integer("sample", sample, 1)
    seed = draw_seed(random_state)
    _check_split_options(hide, test, time, cutoff)
    hide = _DEFAULT_TEST_FRACTION if hide is None else hide
    test_fraction = check_number("hide", hide, 0, _MAX_TEST_FRACTION, exclusive=True)
    if model is None:
        model = METHODS[choose_default_method(edges, label=label)](random_state=seed)
    estimator = clone_estimator(model)
    estimator.set_params(memory=memory or estimator.memory)
    estimator._validate_parameters()
    predicts_labels = isinstance(estimator, LabelPredictor)

    context = create_context(estimator.memory)
    options = _FormatOptions(columns=columns, header=header, separator=separator)
    if time is not None:
        graphs = read_time_split(
            context, edges, time, cutoff, nodes, kind=kind, label=label, **options
        )
        split = Split(*graphs)
    else:
        graph = resolve_graph(
            context, edges, nodes, predicts_labels, kind=kind, label=label, **options
        )
        if test is not None:
            split = Split(graph, _read_test_graph(context, graph, test, predicts_labels, options))
        else:
            with context.track_stage("Hiding edges"):
                split = split_edges_randomly(
                    context.replan(),
                    graph,
                    test_fraction,
                    seed,
                    holds_out_reverse=not predicts_labels,
                )
    _check_unweighted(split.train)
    return _fit_and_score(context, estimator, split, sample, k, seed)


def clone_estimator(model: object) -> GraphEstimator[Any, Any]:
    """Return an unfitted copy of `model`. Raise an InputError if it is not an estimator."""
    if not isinstance(model, GraphEstimator):
        raise InputError(f"model must be an estimator, such as dg.USVT(); got {model!r}.")
    estimator: GraphEstimator[Any, Any] = clone(model)
    return estimator


def _check_split_options(hide: object, test: object, time: object, cutoff: object) -> None:
    """Raise an InputError unless the options describe at most one split, and do so completely."""
    options = {"hide": hide, "test": test, "time": time, "cutoff": cutoff}
    if time is not None:
        del options["cutoff"]  # together they are one way to split
    given_names = [f"{name}= (--{name})" for name, value in options.items() if value is not None]
    if len(given_names) > 1:
        raise InputError(
            f"{' and '.join(given_names)} cannot be combined. Choose one way to select test edges."
        )
    if time is not None and cutoff is None:
        raise InputError(
            f"time={time!r} (--time) requires cutoff= (--cutoff), the time at which the test "
            "edges start."
        )
    if cutoff is not None and time is None:
        raise InputError(
            f"cutoff={cutoff!r} (--cutoff) requires time= (--time), the column of the edges' times."
        )


def _check_unweighted(graph: Graph) -> None:
    if graph.weighted:
        raise InputError(
            "edges is a weighted graph, but evaluate scores links, not weights. "
            "Read the edges without weight= (--weight)."
        )


def _read_test_graph(
    context: ExecutionContext, graph: Graph, test: object, has_labels: bool, options: _FormatOptions
) -> Graph:
    get_schema = get_edge_schema if has_labels else get_pair_schema
    return read_related_graph(context, graph, test, get_schema(graph, **options))


def _fit_and_score(
    context: ExecutionContext,
    estimator: GraphEstimator[Any, Any],
    split: Split,
    sample_size: int,
    k: int,
    seed: int,
) -> dict[str, Any]:
    model = fit_in_context(context, estimator, split.train)
    with context.track_stage("Scoring"):
        context = context.replan()  # the fit has changed the resident memory
        sources = sample_sources(split.train, sample_size, seed)
        if model.predicts_labels:
            metrics = score_labels(context, estimator, split, sources)
        else:
            metrics = score_links(context, model, split, sources, k, seed)
    return {
        "method": model.summarize()["method"],
        "n_nodes": split.train.n_nodes,
        "n_train_edges": split.train.n_edges,
        **metrics,
    }
