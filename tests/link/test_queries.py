"""The probabilities, exports and explanations of a `LinkPredictor` that uses paths."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics import roc_auc_score

import dask_graphon as dg
from dask_graphon.graph import adjacency_list
from dask_graphon.link import training_set
from dask_graphon.runtime import context
from dask_graphon.runtime.memory_plan import MemoryPlan
from tests.helpers.graphs import KINDS, make_overlapping_communities
from tests.helpers.reference import read_matrix


@cache
def fit_model(kind):
    """Return the model, its training matrix, and the held-out matrix."""
    train, held_out = make_overlapping_communities(kind)
    return dg.LinkPredictor(max_rank=16).fit(read_matrix(train, kind=kind)), train, held_out


@pytest.mark.parametrize("kind", KINDS)
def test_model_beats_usvt_where_paths_matter_and_is_calibrated(kind):
    model, train, held_out = fit_model(kind)
    probabilities = model.probability_matrix().compute().astype(float)
    usvt = dg.USVT(max_rank=16).fit(read_matrix(train, kind=kind))
    is_pair = ~np.eye(*train.shape, dtype=bool) | (kind == "bipartite")
    assert model.uses_paths_
    assert 0 < probabilities[is_pair].min() <= probabilities.max() < 1
    is_candidate = is_pair & ~train
    labels = held_out[is_candidate]
    candidates = probabilities[is_candidate]
    usvt_auc = roc_auc_score(labels, usvt.probability_matrix().compute()[is_candidate])
    assert roc_auc_score(labels, candidates) > usvt_auc + 0.05
    decades = np.floor(-np.log10(candidates)).astype(int)
    expected_counts = np.bincount(decades, np.minimum(candidates / (1 - candidates) / 9, 1))
    is_large = expected_counts >= 200
    actual_counts = np.bincount(decades, labels)
    assert actual_counts[is_large] == pytest.approx(expected_counts[is_large], rel=0.25)
    # A known edge is not among its own features, so it scores like a held-out edge.
    assert probabilities[train].mean() == pytest.approx(probabilities[held_out].mean(), rel=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_exports_have_the_probabilities_and_nearly_all_of_the_best_links(tmp_path, kind):
    model, train, held_out = fit_model(kind)
    model.save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(dg.load(tmp_path / "model")))
    probabilities = np.where(train, 0, model.probability_matrix().compute())
    top = model.top_links(20).compute()
    above = model.links_above(0.5).compute()
    best = model.best_links(99).compute()
    for links in (top, above, best, model.top_links(3, side="target").compute()):
        np.testing.assert_allclose(links.probability, model.predict_proba(links), rtol=1e-4)
        assert not train[links.src, links.dst].any()
        assert not links.duplicated(["src", "dst"]).any()
    exact_hits = np.take_along_axis(held_out, np.argsort(-probabilities, axis=1)[:, :20], axis=1)
    assert len(top) == 20 * len(train)
    assert held_out[top.src, top.dst].sum() >= 0.97 * exact_hits.sum()
    distinct = np.triu(probabilities) if kind == "undirected" else probabilities
    assert above.probability.min() >= 0.5
    assert len(above) >= 0.97 * (distinct >= 0.5).sum()
    np.testing.assert_allclose(best.probability, -np.sort(-distinct.ravel())[:99], rtol=0.01)
    assert model.probability(3, 4) == pytest.approx(model.predict_proba([(3, 4)]).item())
    if kind == "undirected":
        reversed_pairs = top[["dst", "src"]].to_numpy()
        assert np.array_equal(model.predict_proba(top), model.predict_proba(reversed_pairs))


def test_top_links_respect_candidates_and_exclusions():
    model, _, _ = fit_model("undirected")
    excluded = model.top_links(1).compute()
    links = model.top_links(2, candidates=range(100, 650), exclude=excluded).compute()
    assert links.dst.between(100, 649).all()
    assert links.merge(excluded, on=["src", "dst"]).empty


def test_new_nodes_agree_with_predict_proba_and_leave_old_pairs_unchanged():
    model, _, _ = fit_model("undirected")
    new_nodes = model.new_nodes([(-1, 3), (-1, 4)])
    top = new_nodes.top_links(3).compute()
    np.testing.assert_allclose(top.probability, new_nodes.predict_proba(top), rtol=1e-4)
    assert new_nodes.probability(5, 6) == pytest.approx(model.probability(5, 6))


def test_explanation_lists_common_neighbors_and_paths():
    model, train, _ = fit_model("undirected")
    u, v = model.best_links(1).compute().iloc[0, :2].astype(int)
    explanation = model.explain(u, v)
    assert sorted(explanation.shared_neighbours) == np.flatnonzero(train[u] & train[v]).tolist()
    assert not explanation.known
    assert all(train[u, a] & train[a, b] & train[b, v] for a, b in explanation.paths)
    assert explanation.probability == model.probability(u, v)
    assert f"{explanation.low_rank:.4g}" in str(explanation)


def test_bipartite_explanation_lists_paths():
    model, train, held_out = fit_model("bipartite")
    explanation = model.explain(*np.argwhere(held_out)[0])
    assert explanation.paths
    for a, b in explanation.paths:
        assert train[explanation.source, a] & train[b, a] & train[b, explanation.target]


def test_cluster_and_small_cache_give_the_same_links(open_cluster_client, monkeypatch):
    monkeypatch.setattr(training_set, "_MAX_CROSS_VALIDATED_EDGES", 0)
    monkeypatch.setattr(context, "MAX_CLIENT_EDGES", 0)
    train, _ = make_overlapping_communities("undirected")
    matrix = sp.csr_array(train)
    expected = dg.LinkPredictor(max_rank=8).fit(matrix).top_links(3).compute()
    with open_cluster_client():
        model = dg.LinkPredictor(max_rank=8).fit(matrix)
        pd.testing.assert_frame_equal(model.top_links(3).compute(), expected, rtol=1e-3)
    monkeypatch.setattr(adjacency_list, "MIN_GATHER_LIMIT", 5000)
    monkeypatch.setattr(MemoryPlan, "cache_bytes", 10_000)
    pd.testing.assert_frame_equal(model.top_links(3).compute(), expected, rtol=1e-3)
