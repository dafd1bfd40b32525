"""Probabilities that sum to the edge count, and are no more extreme than the data support."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from scipy.special import expit

import dask_graphon as dg
from dask_graphon.spectral.operator import GraphOperator
from tests.helpers.reference import (
    GRAPHONS,
    clip_estimate,
    compute_dense_scores,
    read_matrix,
    sample_graph,
)

CLUSTERED_GRAPH = nx.to_numpy_array(nx.relaxed_caveman_graph(100, 12, 0.1, seed=0))
np.fill_diagonal(CLUSTERED_GRAPH, 0)


@pytest.mark.parametrize("kind", ["undirected", "directed", "bipartite"])
@pytest.mark.parametrize("rho", [1, 0.8])
def test_usvt_probabilities_sum_to_the_edge_count_and_keep_their_order(kind, rho):
    model = dg.USVT(rho=rho, max_rank=30).fit(read_matrix(CLUSTERED_GRAPH, kind=kind))
    is_pair = ~np.eye(len(CLUSTERED_GRAPH), dtype=bool) | (kind == "bipartite")
    scores = compute_dense_scores(model)[is_pair]
    probabilities = model.probability_matrix().compute()[is_pair].astype(float)
    expected_sum = CLUSTERED_GRAPH.sum() / rho
    assert scores.clip(0, 1).sum() > 1.15 * expected_sum
    assert probabilities.sum() == pytest.approx(expected_sum, rel=0.02)
    assert probabilities.min() > 0
    assert np.diff(probabilities[np.argsort(scores)]).min() > -1e-6


def test_samples_of_a_real_graph_have_its_edge_count(shared):
    graph = dg.read_edges(shared / "graphs" / "cora.parquet")
    model = dg.USVT().fit(graph)
    assert len(model.sample().compute()) == pytest.approx(graph.n_edges, rel=0.05)
    assert model.refit(max_rank=20).probability_matrix().sum().compute() == pytest.approx(
        2 * graph.n_edges, rel=0.02
    )


@pytest.mark.parametrize("name", GRAPHONS)
@pytest.mark.parametrize("degree", [8, 150])
def test_link_function_is_no_less_accurate_than_clipping(name, degree):
    truth, adjacency = sample_graph(name, 500, degree)
    model = dg.USVT().fit(read_matrix(adjacency))
    error = ((model.probability_matrix().compute() - truth) ** 2).sum()
    assert error <= 1.002 * ((clip_estimate(compute_dense_scores(model)) - truth) ** 2).sum()


def test_paths_are_used_where_they_are_the_whole_signal():
    edges = np.array(
        [
            (5 * clique + u, 5 * clique + v)
            for clique in range(10_000)
            for u, v in combinations(range(5), 2)
        ]
    )
    model = dg.LinkPredictor().fit(edges[np.random.default_rng(0).random(len(edges)) < 0.9])
    links = model.top_links(1, nodes=model.nodes_[:1000]).compute()
    likely_links = links[links.probability > 0.5]
    assert len(likely_links) > 200
    assert (likely_links.src // 5 == likely_links.dst // 5).mean() > 0.99


def test_fallback_is_calibrated_in_both_tails():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(1500, 3)) @ rng.normal(size=(3, 120))
    truth = 0.9 * expit(logits + 2 * rng.normal(size=(1500, 1)) + 2 * rng.normal(size=120))
    model = dg.LinkPredictor().fit(read_matrix(rng.random(truth.shape) < truth, kind="bipartite"))
    probabilities = model.probability_matrix().compute().ravel()
    order = np.argsort(probabilities)
    lowest = order[:4000]
    highest = order[-4000:]
    assert not model.uses_paths_
    assert probabilities[highest].mean() == pytest.approx(truth.ravel()[highest].mean(), abs=0.04)
    assert 0.5 < probabilities[lowest].mean() / truth.ravel()[lowest].mean() < 2


def test_reciprocal_directed_graph_evaluates_like_the_undirected_one():
    undirected = dg.evaluate(read_matrix(CLUSTERED_GRAPH), dg.LinkPredictor(max_rank=16))
    directed = dg.evaluate(
        read_matrix(CLUSTERED_GRAPH, kind="directed"), dg.LinkPredictor(max_rank=16)
    )
    assert directed["log_loss"] == pytest.approx(undirected["log_loss"], rel=0.15)
    assert directed["recall"] == pytest.approx(undirected["recall"], abs=0.05)


def test_held_out_fits_of_a_path_take_a_bounded_number_of_passes(monkeypatch):
    pass_counts = []
    multiply = GraphOperator.multiply

    def count_and_multiply(*args, **options):
        pass_counts.append(1)
        return multiply(*args, **options)

    monkeypatch.setattr(GraphOperator, "multiply", count_and_multiply)
    dg.LinkPredictor().fit(nx.path_graph(12_000))
    assert 0 < len(pass_counts) < 11 * 90
