"""When a `LinkPredictor` uses paths, and how accurate its fit is."""

from unittest.mock import Mock

import numpy as np
import pytest

import dask_graphon as dg
from dask_graphon.graph.holdout import remove_edge_fold
from dask_graphon.link import fit, training_set
from dask_graphon.runtime.progress import StageStarted, StepFinished, use_progress_listener
from tests.helpers.graphs import compute_squared_error, make_overlapping_communities
from tests.helpers.reference import read_matrix, sample_graph


def compute_model_error(model, truth):
    return compute_squared_error(model.probability_matrix().compute(), truth)


def test_progress_counts_folds_and_not_solver_iterations():
    events = []
    with use_progress_listener(events.append):
        dg.LinkPredictor(max_rank=4).fit([(u, v) for u in range(16) for v in range(u)])
    start = events.index(StageStarted("Holding out edges"))
    steps = [event for event in events[start:] if isinstance(event, StepFinished)]
    assert steps == [StepFinished(count, 10) for count in range(1, 11)]


def test_known_edges_of_a_large_graph_score_like_held_out_edges(monkeypatch):
    monkeypatch.setattr(training_set, "_MAX_CROSS_VALIDATED_EDGES", 0)
    train, held_out = make_overlapping_communities("undirected", n=3000)
    model = dg.LinkPredictor(max_rank=16).fit(read_matrix(train))
    expected = model.predict_proba(np.argwhere(held_out)).mean()
    assert model.predict_proba(np.argwhere(train)).mean() == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    ("name", "degree"), [("flat", 20), ("communities", 30), ("min", 60), ("hubs", 30)]
)
def test_fit_is_as_accurate_as_usvt_on_graphons(name, degree):
    truth, matrix = sample_graph(name, 600, degree)
    error = compute_model_error(dg.LinkPredictor().fit(read_matrix(matrix)), truth)
    assert error <= 1.1 * compute_model_error(dg.USVT().fit(read_matrix(matrix)), truth)


def test_tiny_graph_falls_back_and_has_no_probability_of_0_or_1():
    graph = dg.read_edges([(u, v) for u in range(9) for v in range(u)], nodes=[99])
    model = dg.LinkPredictor().fit(graph)
    probabilities = model.probability_matrix().compute()[~np.eye(10, dtype=bool)]
    assert not model.uses_paths_
    assert 0 < probabilities.min() <= probabilities.max() < 1
    links = model.top_links(9, include_known=True).compute()
    np.testing.assert_allclose(links.probability, model.predict_proba(links), rtol=1e-5)


@pytest.mark.parametrize(("size", "density"), [(20, 0.6), (60, 0.25), (50, 0.95)])
def test_fit_does_not_overfit_small_random_graphs(size, density):
    upper = np.triu(np.random.default_rng(1).random((size, size)) < density, 1)
    model = dg.LinkPredictor().fit(read_matrix(upper | upper.T))
    probabilities = model.probability_matrix().compute()
    assert abs(probabilities[np.triu_indices(size, 1)] - density).mean() < 0.06


def test_fit_is_more_accurate_than_usvt_on_a_small_graph_with_triangles():
    rng = np.random.default_rng(0)
    points = rng.random((80, 2))
    truth = 0.9 * np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 0.045)
    np.fill_diagonal(truth, 0)
    upper = np.triu(rng.random((80, 80)) < truth, 1)
    graph = read_matrix(upper | upper.T)
    model = dg.LinkPredictor().fit(graph)
    assert model.uses_paths_
    assert compute_model_error(model, truth) < compute_model_error(dg.USVT().fit(graph), truth)


@pytest.mark.parametrize("has_triangles", [False, True])
def test_large_graph_is_refitted_only_if_paths_help(monkeypatch, has_triangles):
    remove_fold = Mock(wraps=remove_edge_fold)
    monkeypatch.setattr(fit, "remove_edge_fold", remove_fold)
    monkeypatch.setattr(fit, "_MAX_SMALL_EDGES", 0)
    monkeypatch.setattr(training_set, "_MAX_CROSS_VALIDATED_EDGES", 0)
    triples = np.random.default_rng(0).integers(5000, size=(6000 if has_triangles else 0, 3))
    block_edges = dg.BlockModel(5000, 20, 3).edges()
    edges = np.vstack([block_edges, triples[:, :2], triples[:, 1:], triples[:, ::2]])
    assert dg.LinkPredictor().fit(edges).uses_paths_ == has_triangles
    assert remove_fold.called == has_triangles


@pytest.mark.parametrize("kind", ["undirected", "directed"])
def test_missing_edge_of_a_lattice_is_predicted(kind):
    ring = [(u, (u + step) % 70) for u in range(70) for step in (1, 2, 3)]
    model = dg.LinkPredictor().fit(dg.read_edges(ring[1:], kind=kind))
    assert model.probability(0, 1) > 0.5
    assert model.probability(0, 30) < 0.05
