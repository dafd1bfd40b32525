"""Splits of a graph's edges into a training set and a test set."""

from dataclasses import dataclass, replace

import numpy as np

from dask_graphon.errors import NoEdgesError
from dask_graphon.graph.csr_rows import CsrRows, read_rows, read_rows_by_id
from dask_graphon.graph.graph import Graph, GraphHandle
from dask_graphon.graph.holdout import remove_edge_fold, split_edge_folds
from dask_graphon.kinds import GraphKind, Side
from dask_graphon.runtime.context import ExecutionContext

# Models hold out edges of their own with the same seed, and must not draw the same ones.
SEED_OFFSET = 1 << 40


@dataclass(frozen=True)
class Split:
    """A training graph, and a second graph that contains the test edges.

    An edge of the second graph is a test edge if both of its nodes are in the training graph and
    it is not a training edge.
    """

    train: Graph
    test_graph: Graph
    holds_out_reverse: bool = False  # a directed edge is held out only together with its reverse

    def to_handles(self) -> Split:
        """Return a copy for tasks, whose pickle holds the graphs' locations and no data."""
        return replace(
            self,
            train=GraphHandle(self.train.stored),
            test_graph=GraphHandle(self.test_graph.stored),
        )

    def read_test_edges(self, sources: np.ndarray) -> CsrRows:
        """Return the test edges of sorted `sources`. All indices refer to the training graph."""
        source_ids = self.train.indexes.source.take(sources)
        edges = read_rows_by_id(self.test_graph, Side.SOURCE, source_ids, self.train.indexes.target)
        training_edges = read_rows(self.train.matrices.source, sources)
        is_test_edge = ~training_edges.contains_entries(edges.row_indices, edges.indices)
        values = edges.values[is_test_edge] if len(edges.values) else None
        return CsrRows.from_entries(
            len(sources), edges.row_indices[is_test_edge], edges.indices[is_test_edge], values
        )


def split_edges_randomly(
    context: ExecutionContext,
    graph: Graph,
    test_fraction: float,
    seed: int,
    holds_out_reverse: bool,
) -> Split:
    """Hold out about `test_fraction` of the edges of `graph`.

    With `holds_out_reverse`, a directed edge and its reverse are both held out or both kept.
    """
    holds_out_reverse = holds_out_reverse and graph.kind is GraphKind.DIRECTED
    unordered = holds_out_reverse or graph.kind is GraphKind.UNDIRECTED
    (fold,) = split_edge_folds(
        1, unordered=unordered, seed=seed + SEED_OFFSET, fold_fraction=test_fraction
    )
    train = remove_edge_fold(context, graph, fold)
    if train.n_edges == graph.n_edges:
        raise NoEdgesError(
            f"hide={test_fraction:g} (--hide) selected none of the {graph.n_edges:,} edges, "
            "so there are no test edges. Increase it, or use a larger graph."
        )
    if train.n_edges == 0:
        raise NoEdgesError(
            f"hide={test_fraction:g} (--hide) selected all of the {graph.n_edges:,} edges, "
            "so there are no training edges. Decrease it, or use a larger graph."
        )
    return Split(train, graph, holds_out_reverse)
