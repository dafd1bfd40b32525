"""Removing a fold of edges from a graph."""

import numpy as np
import pytest

from dask_graphon.graph.holdout import EdgeFold, remove_edge_fold
from dask_graphon.kinds import Side
from dask_graphon.runtime.context import create_context
from tests.helpers.graphs import KINDS, make_overlapping_communities
from tests.helpers.reference import read_matrix, read_stored_matrix


@pytest.mark.parametrize("kind", KINDS)
def test_a_fold_is_removed_from_both_matrices(tiny_tiles, kind):
    matrix, _ = make_overlapping_communities(kind, n=200)
    fold = EdgeFold(0.2, 0.5, kind == "undirected", 7)
    graph = remove_edge_fold(create_context(), read_matrix(matrix, kind=kind), fold)
    edges = np.argwhere(matrix)
    expected = set(map(tuple, edges[~fold.contains_pairs(*edges.T)].tolist()))
    assert set(read_stored_matrix(graph)) == expected
    assert {(v, u) for u, v in read_stored_matrix(graph, Side.TARGET)} == expected
    entries_per_edge = 2 if kind == "undirected" else 1
    assert graph.n_edges * entries_per_edge == len(expected)
    assert len(expected) == pytest.approx(0.7 * len(edges), rel=0.05)
