"""The AUC of test edges against random pairs."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

from dask_graphon.errors import NoEdgesError
from dask_graphon.graph.csr_rows import CsrRows, read_rows, read_rows_by_id, sample_sources
from dask_graphon.graph.graph import Graph, GraphHandle
from dask_graphon.graph.row_partitioning import split_batches
from dask_graphon.kinds import Side
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.protocols import LinkScorer

_TASK_COUNT = 8
_MIN_RANDOM_PAIRS_PER_TASK = 5000
_SAMPLED_SOURCES = 5000

type EdgeReader = Callable[[np.ndarray], CsrRows]  # from source indices to their test edges


def score_test_graph(context: ExecutionContext, scorer: LinkScorer, test_graph: Graph) -> float:
    """Return the AUC of the edges of a sample of the sources of `test_graph`."""
    sampled_ids = test_graph.indexes.source.take(sample_sources(test_graph, _SAMPLED_SOURCES, 0))
    sources = scorer.graph.indexes.source.find_indices(sampled_ids, strict=False)
    read_edges = partial(_read_test_edges, GraphHandle(test_graph.stored), scorer.graph)
    return compute_edge_auc(context, scorer, read_edges, np.sort(sources[sources >= 0]))


def _read_test_edges(test_graph: Graph, graph: Graph, sources: np.ndarray) -> CsrRows:
    source_ids = graph.indexes.source.take(sources)
    return read_rows_by_id(test_graph, Side.SOURCE, source_ids, graph.indexes.target)


def compute_edge_auc(
    context: ExecutionContext, scorer: LinkScorer, read_edges: EdgeReader, sources: np.ndarray
) -> float:
    """Compare the test edges of sorted `sources` with their pairs that are no edge of any kind."""
    batches = split_batches(sources, _TASK_COUNT)
    results = context.map_tasks(partial(_score_batch, scorer, read_edges), batches)
    is_edge, scores = np.concatenate([np.empty((2, 0)), *results], axis=1)
    if not is_edge.any():
        raise NoEdgesError("No test edge joins two nodes of the model's graph. Check the ids.")
    if is_edge.all():
        raise NoEdgesError("The AUC needs non-edges, but every sampled pair is an edge.")
    return float(roc_auc_score(is_edge, scores))


def _score_batch(scorer: LinkScorer, read_edges: EdgeReader, sources: np.ndarray) -> np.ndarray:
    """Return two rows: whether each pair is a test edge, and its score."""
    matrix = scorer.graph.matrices.source
    test_edges = read_edges(sources)
    edge_count = len(test_edges.indices)
    rng = np.random.default_rng(sources[0])
    shape = (max(edge_count, _MIN_RANDOM_PAIRS_PER_TASK), 2)
    rows, targets = rng.integers([len(sources), matrix.column_count], size=shape).T
    is_non_edge = ~test_edges.merge_rows(read_rows(matrix, sources)).contains_entries(rows, targets)
    if scorer.graph.has_one_id_space:
        is_non_edge &= sources[rows] != targets
    scores = scorer.score_pairs(
        sources[np.r_[test_edges.row_indices, rows[is_non_edge]]],
        np.r_[test_edges.indices, targets[is_non_edge]],
    )
    return np.array([np.arange(len(scores)) < edge_count, scores], float)
