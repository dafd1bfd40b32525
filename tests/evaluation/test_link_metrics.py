"""The link metrics of `evaluate` match dense reference computations."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import dask_graphon as dg
from tests.helpers.graphs import KINDS, make_overlapping_communities
from tests.helpers.reference import compute_dense_scores, read_matrix


def compute_dense_recall(scores, is_excluded, is_test_edge, k):
    """Return the mean recall at `k` over every order of tied scores."""
    scores = np.where(is_excluded, -np.inf, scores.astype(np.float32))
    thresholds = np.sort(scores, axis=1)[:, [-k]]
    is_above = scores > thresholds
    is_tied = scores == thresholds
    tie_fractions = (k - is_above.sum(axis=1)) / is_tied.sum(axis=1)
    tied_hit_counts = tie_fractions * (is_test_edge & is_tied).sum(axis=1)
    hit_counts = (is_test_edge & is_above).sum(axis=1) + tied_hit_counts
    is_tested = is_test_edge.any(axis=1)
    return (hit_counts[is_tested] / is_test_edge.sum(axis=1)[is_tested]).mean()


def compute_dense_allocation(train, kind):
    adjacency = (train if kind == "bipartite" else train | train.T).astype(float)
    row_normalized = adjacency / np.maximum(adjacency.sum(axis=1, keepdims=True), 1)
    if kind != "bipartite":
        return adjacency @ row_normalized
    column_normalized = adjacency / np.maximum(adjacency.sum(axis=0), 1)
    return column_normalized @ adjacency.T @ row_normalized


def compute_dense_log_loss(probabilities, is_test_edge, training_edge_count):
    test_edge_count = is_test_edge.sum()
    odds = probabilities / (1 - probabilities)
    test_probabilities = odds * test_edge_count / training_edge_count
    terms = np.where(is_test_edge, np.log(test_probabilities), np.log1p(-test_probabilities))
    return -terms.sum() / test_edge_count


@pytest.mark.parametrize("kind", KINDS)
def test_metrics_match_dense_reference(kind):
    train, test = make_overlapping_communities(kind, n=300)
    graph = read_matrix(train, kind=kind)
    result = dg.evaluate(graph, dg.USVT(), test=np.argwhere(test), k=5)

    is_excluded = train.copy()
    if kind != "bipartite":
        np.fill_diagonal(is_excluded, True)
    degree_products = np.outer(train.sum(axis=1) + 0.5, train.sum(axis=0) + 0.5)
    baselines = result["baselines"]
    assert list(baselines) == ["degree_product", "resource_allocation"]
    for metrics, scores in [
        (result, compute_dense_scores(dg.USVT().fit(graph))),
        (baselines["degree_product"], degree_products),
        (baselines["resource_allocation"], compute_dense_allocation(train, kind)),
    ]:
        expected_recall = compute_dense_recall(scores, is_excluded, test, k=5)
        expected_auc = roc_auc_score(test[~is_excluded], scores[~is_excluded].clip(0))
        assert metrics["recall"] == pytest.approx(expected_recall, abs=0.01)
        assert metrics["auc"] == pytest.approx(expected_auc, abs=0.01)

    probabilities = degree_products[~is_excluded] / train.sum()
    expected_loss = compute_dense_log_loss(probabilities, test[~is_excluded], train.sum())
    assert baselines["degree_product"]["log_loss"] == pytest.approx(expected_loss, rel=0.01)
    assert result["n_tested_edges"] == test.sum()
    assert sum(row["found"] for row in result["calibration"]) == test.sum()


@pytest.mark.parametrize(("name", "min_auc"), [("usair", 0.96), ("power", 0.9)])
def test_default_model_outperforms_resource_allocation_on_real_graphs(shared, name, min_auc):
    result = dg.evaluate(shared / "graphs" / f"{name}.parquet")
    assert result["auc"] > min_auc
    assert result["recall"] > result["baselines"]["resource_allocation"]["recall"]
