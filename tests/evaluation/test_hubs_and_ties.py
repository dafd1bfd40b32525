"""On graphs with hubs and tied scores, evaluation does near-linear work and stays exact."""

import numpy as np
import pytest

import dask_graphon as dg
from dask_graphon.estimators.base import get_fitted_model
from dask_graphon.evaluation import allocation, baselines, link_metrics
from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.graph.csr_rows import CsrRows
from dask_graphon.runtime.context import create_context
from tests.helpers.graphs import KINDS
from tests.helpers.reference import read_matrix
from tests.helpers.search import make_cliques


def make_hub_edges(kind, node_count):
    """Return triangles whose nodes are all linked to node 0."""
    nodes = np.arange(1, node_count)
    hub = np.zeros_like(nodes)
    edges = [np.column_stack([nodes, hub]), make_cliques(node_count, 3) + 1]
    if kind == "bipartite":
        edges.append(np.column_stack([hub, nodes]))
    return np.concatenate(edges)


def sample_hub_matrix(kind, node_count):
    rates = np.r_[1, 0.5, 0.3, np.full(node_count - 3, 0.004)]
    draws = np.random.default_rng(0).random((node_count, node_count))
    matrix = draws < np.maximum.outer(rates, rates)
    np.fill_diagonal(matrix, False)
    return np.triu(matrix) | np.triu(matrix).T if kind == "undirected" else matrix


def compute_dense_resource_allocation(matrix, kind):
    """Return the scores of all pairs, with -1 for known edges."""
    adjacency = (matrix if kind == "bipartite" else matrix | matrix.T).astype(float)
    scores = adjacency / adjacency.sum(axis=0) @ adjacency.T
    if kind == "bipartite":
        scores = scores / adjacency.sum(axis=1) @ adjacency
    scores[matrix] = -1
    return scores


@pytest.mark.parametrize("kind", KINDS)
def test_evaluate_does_not_read_a_hub_for_each_source(monkeypatch, kind):
    entry_counts = []
    read_lists = AdjacencyList.read_lists

    def read_and_count_entries(*arguments, **options):
        entries, row_indices = read_lists(*arguments, **options)
        entry_counts.append(len(entries))
        return entries, row_indices

    monkeypatch.setattr(AdjacencyList, "read_lists", read_and_count_entries)
    edges = make_hub_edges(kind, 3000)
    dg.evaluate(edges, dg.USVT(), kind=kind)
    assert 0 < sum(entry_counts) < 60 * len(edges)


@pytest.mark.parametrize("kind", KINDS)
def test_resource_allocation_with_hubs_matches_dense_scores(monkeypatch, kind):
    monkeypatch.setattr(allocation, "MIN_HUB_DEGREE", 40)
    node_count = 300
    k = 5
    matrix = sample_hub_matrix(kind, node_count)
    scorer = get_fitted_model(dg.USVT().fit(read_matrix(matrix, kind=kind))).scorer
    paths, _ = link_metrics.create_features_and_sampler(create_context(), scorer, node_count, 1000)
    excluded = CsrRows.from_entries(node_count, *np.nonzero(matrix))
    baseline = baselines.ResourceAllocation(paths, node_count, 0)
    top_targets = baseline.select_top_targets(np.arange(node_count), excluded, k)
    dense_scores = compute_dense_resource_allocation(matrix, kind)
    for scores, targets in zip(dense_scores, top_targets, strict=True):
        assert len(set(targets)) == len(targets)
        expected = np.sort(scores[scores >= 0])[::-1][:k]
        np.testing.assert_allclose(scores[targets], expected, rtol=1e-6)


@pytest.mark.parametrize(("estimator", "tolerance"), [(dg.USVT, 0.002), (dg.LinkPredictor, 0.07)])
def test_recall_of_tied_scores_does_not_follow_id_order(estimator, tolerance):
    matching = make_cliques(600, 2)
    train_edges = np.r_[matching, matching[:, ::-1]]
    low_id_edges = np.array([(src, dst) for src in range(100, 500) for dst in range(20)])
    high_id_edges = 599 - low_id_edges
    for test_edges in (low_id_edges, high_id_edges):
        metrics = dg.evaluate(train_edges, estimator(), test=test_edges, kind="directed")
        assert metrics["recall"] == pytest.approx(20 / 598, abs=tolerance)
        for baseline in metrics["baselines"].values():
            assert baseline["recall"] <= 0.2
