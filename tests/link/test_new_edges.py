"""How `new_nodes` uses and reports each kind of edge."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import dask_graphon as dg
from dask_graphon.cli.main import main
from dask_graphon.graph import adjacency_list
from dask_graphon.kernels.adjacency import (
    DEGREE,
    DIRECTION_BITS,
    DIRECTION_MASK,
    IN,
    IN_DEGREE,
    OUT,
    OUT_DEGREE,
)
from dask_graphon.runtime.memory_plan import MemoryPlan
from dask_graphon.search import reranking
from tests.helpers.graphs import KINDS, make_overlapping_communities, sample_graph_of_kind
from tests.helpers.reference import read_matrix

OLD_COUNT = 540  # of each side
MIXED_EDGES = [(900, 1), (900, 2), (900, 2), (3, 901), (900, 901), (4, 5), (6, 7), (8, 9)]


@cache
def fit_without_last_nodes(kind):
    """Return the model, the whole and the held-out matrix, and the edges not in the model."""
    matrix, held_out = make_overlapping_communities(kind)
    old = matrix[:OLD_COUNT, :OLD_COUNT]
    model = dg.LinkPredictor(max_rank=16).fit(read_matrix(old, kind=kind))
    edges = np.argwhere(matrix)
    return model, matrix, held_out, edges[edges.max(axis=1) >= OLD_COUNT]


@pytest.mark.parametrize("kind", KINDS)
def test_new_nodes_reach_the_recall_of_a_refit(kind):
    model, matrix, held_out, edges = fit_without_last_nodes(kind)
    refit = dg.LinkPredictor(max_rank=16).fit(read_matrix(matrix, kind=kind))
    new = model.new_nodes(edges)
    for side in ["source"] if kind == "undirected" else ["source", "target"]:
        nodes = new.nodes_ if side == "source" else new.target_nodes_
        links = new.top_links(10, side=side).compute()
        expected = refit.top_links(10, nodes, candidates=range(OLD_COUNT), side=side).compute()
        assert (
            held_out[links.src, links.dst].sum() >= 0.9 * held_out[expected.src, expected.dst].sum()
        )
        assert not matrix[links.src, links.dst].any()
        np.testing.assert_allclose(links.probability, new.predict_proba(links), rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_patched_lists_match_the_matrix_with_every_edge(kind):
    model, matrix, _, edges = fit_without_last_nodes(kind)
    known = np.argwhere(matrix[:OLD_COUNT, :OLD_COUNT])[::20]
    old_edges = np.vstack([known, known[:, ::-1], [[0, 300], [5, 200]]])
    matrix = matrix.copy()
    matrix[*old_edges.T] = True
    if kind == "undirected":
        matrix |= matrix.T
    new = model.new_nodes(np.vstack([edges, old_edges]))
    ids = [np.r_[:OLD_COUNT, new.nodes_]]
    ids.append(np.r_[:OLD_COUNT, new.target_nodes_] if kind == "bipartite" else ids[0])
    matrix = matrix[np.ix_(*ids)]
    if kind == "bipartite":
        matrix = np.pad(matrix, [(0, matrix.shape[1]), (len(matrix), 0)])
    expected = OUT * matrix + IN * matrix.T
    paths = new._pair_scorer.path_scorer.paths
    entries, rows = paths.adjacency.read_lists(np.arange(len(matrix)))
    assert np.array_equal(np.column_stack([rows, entries >> DIRECTION_BITS]), np.argwhere(expected))
    assert np.array_equal(entries & DIRECTION_MASK, expected[expected > 0])
    linked = (expected > 0).astype(float)
    counts = paths.adjacency.read_all().nodes[:, [DEGREE, OUT_DEGREE, IN_DEGREE]]
    assert np.array_equal(counts.T, [linked.sum(axis=1), matrix.sum(axis=1), matrix.sum(axis=0)])
    if kind != "bipartite":
        assert np.array_equal(
            paths.triangle_counts.read(), (linked @ linked * linked).sum(axis=1) / 2
        )
    assert np.array_equal(new.predict_proba(old_edges), model.predict_proba(old_edges))
    assert np.isfinite(new.predict_proba(edges)).all()


@pytest.mark.parametrize("kind", ["directed", "bipartite"])
def test_cluster_and_small_cache_give_the_same_links(open_cluster_client, monkeypatch, kind):
    model, _, _, edges = fit_without_last_nodes(kind)

    def find_links():
        return model.new_nodes(edges).top_links(3).compute().reset_index(drop=True)

    expected = find_links()
    with open_cluster_client():
        pd.testing.assert_frame_equal(find_links(), expected)
    monkeypatch.setattr(reranking, "_MAX_EXACT_FILTERED_TARGETS", 0)
    by_walks = find_links()
    assert (by_walks.dst == expected.dst).mean() > 0.9
    monkeypatch.setattr(adjacency_list, "MIN_GATHER_LIMIT", 5000)
    monkeypatch.setattr(MemoryPlan, "cache_bytes", 10_000)
    pd.testing.assert_frame_equal(find_links(), by_walks)


@pytest.mark.parametrize("kind", KINDS)
def test_edges_between_new_nodes_embed_a_node_without_old_neighbors(kind):
    matrix = sample_graph_of_kind(kind, degree=40, n=600)[1]
    model = dg.USVT().fit(read_matrix(matrix, kind=kind))
    # Node 5000 links to copies of node 0's targets, which link to the originals' sources.
    targets = np.flatnonzero(matrix[0])
    edges = [(source, 1000 + v) for v in targets for source in np.flatnonzero(matrix[:, v])]
    new = model.new_nodes(edges + [(5000, 1000 + v) for v in targets])
    columns = range(1, matrix.shape[1])
    actual = new.predict_proba([(5000, v) for v in columns])
    expected = model.predict_proba([(0, v) for v in columns])
    assert np.linalg.norm(actual - expected) < 0.2 * np.linalg.norm(expected)


def test_summary_counts_every_edge():
    model = dg.USVT().fit(read_matrix(sample_graph_of_kind("undirected")[1]))
    assert model.new_nodes([*MIXED_EDGES, (900, 900)]).summary() == {
        "n_new_nodes": 2,
        "n_rows": 9,
        "n_self_loops": 1,
        "n_duplicates": 1,
        "n_edges": 7,
        "n_new_old_edges": 3,
        "n_new_new_edges": 1,
        "n_old_old_edges": 3,
        "n_unused_edges": 3,
    }
    for kind in KINDS:
        summary = fit_without_last_nodes(kind)[0].new_nodes(MIXED_EDGES).summary()
        names = ["n_new_old_edges", "n_new_new_edges", "n_old_old_edges", "n_unused_edges"]
        assert [summary[name] for name in names] == [3, 1, 3, 0]


@pytest.mark.parametrize(
    "command",
    [
        "export model out.csv --top 2",
        "export model out.csv --embedding",
        "query model 900 3",
        "query model --pairs new.csv --out out.csv",
    ],
)
def test_commands_report_the_new_edges(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    dg.USVT().fit(read_matrix(sample_graph_of_kind("undirected")[1])).save("model")
    pd.DataFrame(MIXED_EDGES, columns=["src", "dst"]).to_csv("new.csv", index=False)
    assert main([*command.split(), "--new-edges", "new.csv"]) == 0
    report = capsys.readouterr().err
    assert "2 nodes and 7 edges: 3 new-old, 1 new-new, 3 old-old" in report
    assert "dropped 1 repeated and 0 self loops, of 8 new rows" in report
    assert "unused   3 edges between old nodes" in report


@pytest.mark.parametrize(("rule", "weight"), [("max", 3.0), ("mean", 2.0), ("sum", 4.0)])
def test_new_edges_inherit_the_duplicates_rule(rule, weight):
    edges = [(u, v, 2.0) for u, v in np.argwhere(sample_graph_of_kind("directed")[1]).tolist()]
    model = dg.USVT().fit(dg.read_edges(edges, kind="directed", weight=2, duplicates=rule))
    repeated = model.new_nodes([(900, 1, 1.0), (900, 1, 3.0)]).embedding_.compute()
    expected = model.new_nodes([(900, 1, weight)]).embedding_.compute()
    np.testing.assert_allclose(repeated, expected, rtol=1e-5)
