"""The matrices that are stored for undirected, directed, bipartite and weighted input."""

from collections import defaultdict

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import dask_graphon as dg
from dask_graphon.ingest import tile_writer
from dask_graphon.kinds import Side
from tests.helpers.graphs import KINDS, WRITE_BLOCK
from tests.helpers.reference import read_stored_matrix

NODE_IDS = st.integers(-3, 40)
WEIGHTED_ROWS = st.lists(st.tuples(NODE_IDS, NODE_IDS, st.integers(0, 9)), max_size=300)


def compute_expected_matrix(rows, kind, is_weighted):
    total_weights = defaultdict(float)
    for source, target, weight in rows:
        if source == target and kind != "bipartite":
            continue
        total_weights[source, target] += weight
        if kind == "undirected":
            total_weights[target, source] += weight
    return total_weights if is_weighted else dict.fromkeys(total_weights, 1)


def count_nodes(rows, kind):
    sources = {source for source, _, _ in rows}
    targets = {target for _, target, _ in rows}
    return len(sources) + len(targets) if kind == "bipartite" else len(sources | targets)


@given(st.sampled_from(KINDS), WEIGHTED_ROWS, st.booleans(), st.booleans())
def test_stored_matrices_contain_each_edge_once_with_its_total_weight(
    tiny_tiles, monkeypatch, kind, rows, is_weighted, is_memory_limited
):
    def write_block(buckets, max_entries, *arguments):
        # With a limit of 16 entries, every block uses the code path for high-degree nodes.
        return WRITE_BLOCK(buckets, 16 if is_memory_limited else max_entries, *arguments)

    monkeypatch.setattr(tile_writer, "_write_block", write_block)
    # This edge has no reverse row, so the input is never taken for a symmetric listing.
    rows = [*rows, (1, 41, 1)]
    expected = compute_expected_matrix(rows, kind, is_weighted)
    expected_transpose = {(target, source): value for (source, target), value in expected.items()}
    graph = dg.read_edges(rows, columns=(0, 1), kind=kind, weight=2 if is_weighted else None)
    assert read_stored_matrix(graph) == expected
    assert read_stored_matrix(graph, Side.TARGET) == expected_transpose
    entries_per_edge = 2 if kind == "undirected" else 1
    assert graph.n_edges == len(expected) // entries_per_edge
    assert graph.n_nodes == count_nodes(rows, kind)


@pytest.mark.parametrize(("kind", "edge_count"), [("undirected", 1), ("directed", 2)])
def test_reversed_row_is_a_duplicate_only_if_undirected(kind, edge_count):
    assert dg.read_edges([(3, 4), (4, 3)], kind=kind).n_edges == edge_count


def test_weights_of_a_symmetric_matrix_are_not_doubled():
    graph = dg.read_edges(sp.csr_array([[0, 3.0], [3.0, 0]]), weight="weight")
    assert read_stored_matrix(graph) == {(0, 1): 3, (1, 0): 3}


def test_undirected_networkx_graph_read_as_directed_has_both_directions():
    network = nx.Graph([("item", "user", {"stars": 4})])
    graph = dg.read_edges(network, kind="directed", weight="stars")
    assert read_stored_matrix(graph) == {("item", "user"): 4, ("user", "item"): 4}


def test_networkx_bipartite_attribute_selects_the_sides():
    network = nx.Graph([("item", "user", {"stars": 4})])
    nx.set_node_attributes(network, {"user": 0, "item": 1}, "bipartite")
    assert read_stored_matrix(dg.read_edges(network, kind="bipartite")) == {("user", "item"): 1}


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2], "negative weight -2"),
        ([1, None], "missing weight"),
        ([1, np.nan], "missing weight"),
        ([1, np.inf], "the limit is"),
        (["1", "many"], "not a number"),
        ([0, 0], "Every weight"),
    ],
)
def test_invalid_weight_error_names_the_file(tmp_path, weights, message):
    path = tmp_path / "edges.parquet"
    pd.DataFrame({"src": [1, 2], "dst": [2, 3], "w": weights}).to_parquet(path)
    with pytest.raises(dg.GraphonError, match=message) as error:
        dg.read_edges(path, weight="w")
    assert path.name in str(error.value)
