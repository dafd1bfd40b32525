"""What every link model must satisfy on every graph kind, over real and degenerate graphs."""

from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import dask_graphon as dg
from tests.helpers.paths import SHARED_DIRECTORY
from tests.helpers.reference import read_matrix

KINDS = ["undirected", "directed", "bipartite"]
REAL_GRAPHS = {"undirected": "usair", "directed": "bitcoin_alpha", "bipartite": "filmtrust"}
GRAPH_NAMES = ["cliques", "path", "grid", "stars", "dense_core", "real"]
DEGENERATE_SPECTRA = ["path", "grid", "stars"]  # their factors change much when edges are held out
HELD_OUT_FRACTION = 0.1
MAX_REAL_NODES = 500
TOP_K = 10


def make_symmetric_matrix(name):
    rng = np.random.default_rng(0)
    match name:
        case "cliques":
            graph = nx.caveman_graph(70, 6)
        case "path":
            graph = nx.path_graph(450)
        case "grid":
            graph = nx.grid_2d_graph(21, 21)
        case "stars":
            graph = nx.disjoint_union_all([nx.star_graph(size) for size in (300, 100, 30)])
        case "dense_core":
            graph = nx.Graph(pair for pair in combinations(range(40), 2) if rng.random() < 0.9)
            graph.add_edges_from(
                (node, int(core)) for node in range(40, 450) for core in rng.integers(40, size=2)
            )
    return nx.to_numpy_array(graph, dtype=bool)


def read_real_matrix(kind):
    path = SHARED_DIRECTORY / "graphs" / f"{REAL_GRAPHS[kind]}.parquet"
    if not path.exists():
        pytest.skip("the real graphs are not beside this checkout")
    edges = pd.read_parquet(path)[["src", "dst"]].to_numpy()
    if kind == "bipartite":
        edges = np.column_stack([np.unique(ids, return_inverse=True)[1] for ids in edges.T])
    edges = edges[(edges < MAX_REAL_NODES).all(axis=1)]
    matrix = np.zeros((edges.max() + 1,) * 2, bool)
    matrix[*edges.T] = True
    return matrix | matrix.T if kind == "undirected" else matrix


def split_graph(name, kind):
    """Return the training matrix, the held-out edges, and the pairs that can be linked."""
    matrix = read_real_matrix(kind) if name == "real" else make_symmetric_matrix(name)
    is_pair = ~np.eye(len(matrix), dtype=bool) | (kind == "bipartite")
    is_held_out = np.random.default_rng(1).random(matrix.shape) < HELD_OUT_FRACTION
    if kind != "bipartite":  # both directions are held out together, as in `evaluate`
        is_held_out = np.triu(is_held_out) | np.triu(is_held_out).T
    return matrix & is_pair & ~is_held_out, matrix & is_pair & is_held_out, is_pair


@cache
def fit_model(estimator, name, kind):
    train, _, _ = split_graph(name, kind)
    model = estimator().fit(read_matrix(train, kind=kind))
    return model, model.probability_matrix().compute()


def compute_recall(scores, is_candidate, held_out):
    """Return the expected recall@K when ties are broken at random."""
    scores = np.where(is_candidate, scores, -np.inf)[held_out.any(axis=1)]
    held_out = held_out[held_out.any(axis=1)]
    kth_scores = -np.sort(-scores)[:, TOP_K - 1 : TOP_K]
    is_above = scores > kth_scores
    is_tied = scores == kth_scores
    tie_fractions = (TOP_K - is_above.sum(axis=1)) / is_tied.sum(axis=1)
    hits = (is_above & held_out).sum(axis=1) + tie_fractions * (is_tied & held_out).sum(axis=1)
    return np.mean(hits / held_out.sum(axis=1))


def compute_resource_allocation(train, kind):
    links = (train if kind == "bipartite" else train | train.T).astype(float)
    by_row = links / np.maximum(links.sum(axis=1, keepdims=True), 1)
    if kind == "bipartite":
        return links / np.maximum(links.sum(axis=0), 1) @ links.T @ by_row
    return links @ by_row


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", GRAPH_NAMES)
@pytest.mark.parametrize("estimator", [dg.USVT, dg.LinkPredictor])
class TestLinkModel:
    def test_probabilities_are_finite_and_positive(self, estimator, name, kind):
        _, probabilities = fit_model(estimator, name, kind)
        _, _, is_pair = split_graph(name, kind)
        assert 0 < probabilities[is_pair].min() <= probabilities.max() <= 1
        assert not probabilities[~is_pair].any()

    def test_probabilities_are_calibrated(self, estimator, name, kind):
        _, probabilities = fit_model(estimator, name, kind)
        train, held_out, is_pair = split_graph(name, kind)
        if estimator is dg.USVT:
            assert probabilities.sum(dtype=float) == pytest.approx(train.sum(), rel=0.02)
            return
        is_candidate = is_pair & ~train & ~(train.T & (kind == "directed"))
        # The documented conversion to the probability that an unobserved pair is a missing link.
        link_probabilities = np.minimum(probabilities[is_candidate] / (1 - HELD_OUT_FRACTION), 1)
        missing = (
            HELD_OUT_FRACTION
            * link_probabilities
            / (1 - (1 - HELD_OUT_FRACTION) * link_probabilities)
        )
        decades = np.floor(-np.log10(probabilities[is_candidate])).astype(int)
        expected_counts = np.bincount(decades, missing)
        actual_counts = np.bincount(decades, held_out[is_candidate])
        # Each held-out edge of a symmetric matrix is counted twice.
        noise = 3 * np.sqrt(2 * np.maximum(expected_counts, actual_counts))
        smaller_counts = np.minimum(expected_counts, actual_counts)
        max_ratio = 2 if name in DEGENERATE_SPECTRA else 1.25
        assert (
            np.maximum(expected_counts, actual_counts) <= max_ratio * smaller_counts + noise
        ).all()

    def test_exports_agree_with_predict_proba(self, estimator, name, kind):
        model, probabilities = fit_model(estimator, name, kind)
        train, _, is_pair = split_graph(name, kind)
        best = model.best_links(20).compute()
        above = model.links_above(float(best.probability.min())).compute()
        for links in (model.top_links(TOP_K).compute(), best, above):
            assert len(links) >= 20
            assert (is_pair & ~train)[links.src, links.dst].all()
            np.testing.assert_allclose(links.probability, model.predict_proba(links), rtol=1e-4)
            np.testing.assert_allclose(
                links.probability, probabilities[links.src, links.dst], rtol=1e-3
            )

    def test_recall_is_no_lower_than_the_baselines(self, estimator, name, kind):
        _, probabilities = fit_model(estimator, name, kind)
        train, held_out, is_pair = split_graph(name, kind)
        is_candidate = is_pair & ~train & ~(train.T & (kind == "directed"))
        held_out = held_out & is_candidate
        baselines = [np.outer(train.sum(axis=1) + 0.5, train.sum(axis=0) + 0.5)]
        if estimator is dg.LinkPredictor:  # USVT does not see the paths around one pair
            baselines.append(compute_resource_allocation(train, kind))
        best_recall = max(compute_recall(scores, is_candidate, held_out) for scores in baselines)
        noise = np.sqrt(best_recall * (1 - best_recall) / held_out.any(axis=1).sum())
        assert (
            compute_recall(probabilities, is_candidate, held_out) >= best_recall - 2 * noise - 1e-9
        )
