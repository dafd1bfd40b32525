"""The weights of repeated and mirrored edges."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_graphon as dg
from tests.helpers.block_sorting import limit_sort_size
from tests.helpers.reference import read_stored_matrix

REDUCTIONS = {"sum": np.sum, "max": np.max, "mean": np.mean}
EDGE_LISTS = st.lists(
    st.tuples(st.integers(0, 12), st.integers(0, 12), st.integers(0, 9)), max_size=150
)


def compute_expected_weights(rows, kind, reduction):
    weights = defaultdict(list)
    for source, target, weight in rows:
        if source != target or kind == "bipartite":
            weights[source, target].append(weight)
            if kind == "undirected":
                weights[target, source].append(weight)
    return {pair: REDUCTIONS[reduction](values) for pair, values in weights.items()}


def make_weighted_table(node_count):
    table = pd.DataFrame(dg.BlockModel(node_count, 20, 3).edges(), columns=["src", "dst"])
    return table.assign(weight=np.random.default_rng(0).integers(1, 1000, len(table)))


def mirror_table(table):
    return pd.concat([table, table.rename(columns={"src": "dst", "dst": "src"})])


def estimate_weight_matrix(table):
    model = dg.USVT().fit(dg.read_edges(table, weight="weight"))
    return model.probability_matrix().compute()


@given(
    st.sampled_from(["undirected", "directed", "bipartite"]),
    st.sampled_from(list(REDUCTIONS)),
    EDGE_LISTS,
    st.booleans(),
)
def test_explicit_reduction_matches_brute_force(
    tiny_tiles, monkeypatch, kind, reduction, rows, is_limited
):
    limit_sort_size(monkeypatch, is_limited)
    rows = [*rows, (1, 2, 3), (1, 2, 8)]
    graph = dg.read_edges(rows, kind=kind, weight=2, duplicates=reduction)
    expected = compute_expected_weights(rows, kind, reduction)
    assert read_stored_matrix(graph) == pytest.approx(expected)
    assert graph.summary()["duplicates"] == reduction


@given(EDGE_LISTS, st.booleans(), st.sampled_from([None, (1, 2, 1), (12, 40, 1)]))
def test_mirrored_list_counts_once_unless_any_edge_differs(
    tiny_tiles, monkeypatch, rows, is_limited, extra_row
):
    limit_sort_size(monkeypatch, is_limited)
    rows = [*rows, (1, 2, 3)]
    listed_rows = rows + [(target, source, weight) for source, target, weight in rows]
    if extra_row:
        listed_rows.append(extra_row)
    graph = dg.read_edges(listed_rows, weight=2)
    expected = compute_expected_weights(listed_rows if extra_row else rows, "undirected", "sum")
    assert read_stored_matrix(graph) == expected
    assert graph.summary()["duplicates"] == ("sum" if extra_row else "mirrored")


@pytest.mark.parametrize(
    ("reverse_edge", "options", "expected_weight", "expected_rule"),
    [
        ((2, 1, 0.333333), {}, 1 / 3, "mirrored"),
        ((2, 1, 0.334), {}, 1 / 3 + 0.334, "sum"),
        ((1, 2, 1 / 3), {}, 2 / 3, "sum"),
        ((2, 1, 1 / 3), {"duplicates": "sum"}, 2 / 3, "sum"),
        ((2, 1, 1 / 3), {"kind": "directed"}, 1 / 3, "sum"),
    ],
)
def test_only_equal_reverse_weights_count_as_mirrored(
    reverse_edge, options, expected_weight, expected_rule
):
    graph = dg.read_edges([(1, 2, 1 / 3), reverse_edge], weight=2, **options)
    assert read_stored_matrix(graph)[1, 2] == pytest.approx(expected_weight)
    assert graph.summary()["duplicates"] == expected_rule


def test_symmetric_matrix_stored_as_general_counts_once(tmp_path):
    path = tmp_path / "matrix.mtx"
    banner = "%%MatrixMarket matrix coordinate real general"
    path.write_text(f"{banner}\n4 4 5\n1 4 1.5\n2 2 9\n2 4 7\n4 1 1.5\n4 2 7\n")
    expected = {(1, 4): 1.5, (4, 1): 1.5, (2, 4): 7, (4, 2): 7}
    assert read_stored_matrix(dg.read_edges(path, weight=2)) == expected


def test_unweighted_graph_has_no_duplicate_rule():
    assert "duplicates" not in dg.read_edges([(1, 2), (2, 1)]).summary()


def test_mirrored_list_gives_the_same_estimates_as_the_plain_list():
    table = make_weighted_table(300)
    expected = estimate_weight_matrix(table)
    actual = estimate_weight_matrix(mirror_table(table))
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-3)


def test_mirrored_files_are_detected_on_a_cluster(tmp_path, tiny_tiles, open_cluster_client):
    table = make_weighted_table(100)
    mirrored_table = mirror_table(table)
    mirrored_table[: len(table)].to_parquet(tmp_path / "forward.parquet", index=False)
    mirrored_table[len(table) :].to_parquet(tmp_path / "reverse.parquet", index=False)
    expected = compute_expected_weights(table.to_numpy().tolist(), "undirected", "sum")
    with open_cluster_client():
        assert read_stored_matrix(dg.read_edges(tmp_path, weight="weight")) == expected
