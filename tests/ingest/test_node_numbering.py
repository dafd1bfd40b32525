"""The conversion of ids to node indices."""

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import dask_graphon as dg
from dask_graphon.ingest.id_encoding import factorize
from dask_graphon.readers import in_memory
from tests.helpers.edge_tables import EDGE_TABLE, EDGES
from tests.helpers.reference import list_both_directions, read_stored_edges

ID_STRATEGIES = st.sampled_from(
    [st.integers(-20, 400), st.integers(-(2**63), 2**63 - 1), st.integers(0, 2**64 - 1), st.text()]
)
ID_LISTS = ID_STRATEGIES.flatmap(lambda ids: st.lists(ids, min_size=2, max_size=200, unique=True))


@given(ID_LISTS, st.integers(0, 99))
def test_ids_of_any_type_and_order_are_preserved(tiny_tiles, monkeypatch, ids, seed):
    monkeypatch.setattr(in_memory, "BATCH_ROWS", 97)
    monkeypatch.setattr(in_memory, "TEXT_BATCH_ROWS", 97)
    rng = np.random.default_rng(seed)
    index_pairs = [(0, 1), *rng.integers(len(ids), size=(rng.integers(900), 2))]
    pairs = [(ids[source], ids[target]) for source, target in index_pairs]
    expected_edges = list_both_directions(pairs)
    self_loop_count = sum(source == target for source, target in pairs)

    graph = dg.read_edges(pairs)

    assert read_stored_edges(graph) == expected_edges
    assert graph.nodes.tolist() == sorted({node for pair in pairs for node in pair})
    assert graph.n_edges == len(expected_edges) // 2
    assert graph.summary()["n_self_loops"] == self_loop_count
    assert graph.summary()["n_duplicates"] == len(pairs) - self_loop_count - graph.n_edges
    node_index = graph.indexes.source
    indices = rng.permutation(graph.n_nodes)
    shuffled_ids = node_index.take(indices)
    assert node_index.find_indices(shuffled_ids).tolist() == indices.tolist()
    assert list(map(node_index.find_index, shuffled_ids.to_pylist())) == indices.tolist()


def test_listed_nodes_and_nodes_of_self_loops_are_kept():
    assert dg.read_edges([(1, 2), (5, 5)], nodes=[9, 1]).nodes.tolist() == [1, 2, 5, 9]


def test_explicit_zero_in_a_matrix_is_not_an_edge():
    matrix = sp.coo_array(([1, 0], ([0, 2], [1, 3])), shape=(5, 5))
    assert dg.read_edges(matrix).summary()["n_edges"] == 1


def test_empty_matrix_rows_are_nodes():
    matrix = sp.coo_array(([1], ([0], [1])), shape=(5, 5))
    assert dg.read_edges(matrix).n_nodes == 5


def test_isolated_networkx_nodes_are_kept():
    assert dg.read_edges(nx.Graph({"a": ["b"], "c": []})).nodes.tolist() == ["a", "b", "c"]


def test_integer_ids_become_text_if_another_file_has_text(tmp_path, tiny_tiles):
    EDGE_TABLE.to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"src": ["7", "007"], "dst": ["NA", "7"]}).to_parquet(tmp_path / "b.parquet")
    expected = list_both_directions([*EDGES.astype(str).tolist(), ("7", "NA"), ("007", "7")])
    assert read_stored_edges(dg.read_edges(tmp_path)) == expected


@given(
    st.text(max_size=12),
    st.lists(st.lists(st.text("a\0é", max_size=19), max_size=40), min_size=1, max_size=4),
)
def test_text_ids_are_ranked_by_their_utf8_bytes(prefix, suffix_lists):
    columns = [[prefix + suffix for suffix in suffixes] for suffixes in [*suffix_lists, ["", "a"]]]
    ids, ranks = factorize([pa.array(column, pa.large_string()) for column in columns])
    all_ids = [node for column in columns for node in column]
    assert ids.to_pylist() == sorted(set(all_ids), key=str.encode)
    assert ids.take(ranks).to_pylist() == all_ids


def test_overlong_id_is_rejected():
    with pytest.raises(dg.GraphonError, match="5,000 bytes"):
        dg.read_edges([("a" * 5000, "b")])


def test_too_many_nodes_are_rejected(monkeypatch):
    monkeypatch.setattr("dask_graphon.ingest.input.MAX_NODE_COUNT", 2)
    with pytest.raises(dg.GraphonError, match="3 nodes"):
        dg.read_edges([(1, 2), (2, 3)])
