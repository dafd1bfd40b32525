"""Queries on each kind of graph, compared with dense computations."""

import pickle

import numpy as np
import pytest

import dask_graphon as dg
from tests.helpers.graphs import KINDS, add_random_weights, sample_adjacency
from tests.helpers.reference import compute_dense_probabilities, compute_dense_scores, read_matrix


def collect_pairs(links):
    return set(zip(links.src.tolist(), links.dst.tolist(), strict=True))


def find_non_edges(adjacency, kind):
    """Return a mask of the pairs that are neither edges nor self-loops."""
    is_non_edge = adjacency == 0
    if kind != "bipartite":
        np.fill_diagonal(is_non_edge, False)
    return is_non_edge


def select_largest(scores, count):
    """Return the `count` largest scores along the last axis, in descending order."""
    return -np.sort(-scores)[..., :count]


def assert_pair_queries_match(model):
    expected = compute_dense_probabilities(model)
    pairs = np.argwhere(np.ones_like(expected))
    matrix = model.probability_matrix(100).compute()
    np.testing.assert_allclose(matrix, expected, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(pairs), expected.ravel(), rtol=1e-4, atol=1e-5)
    assert model.probability(7, 3) == model.predict_proba([(7, 3)])[0]


def assert_top_links_match(model, scores, value_column):
    for side, side_scores in [("source", scores), ("target", scores.T)]:
        links = model.top_links(4, side=side).compute()
        assert list(links) == ["src", "dst", value_column, "rank"]
        link_scores = scores[links.src, links.dst].reshape(-1, 4)
        np.testing.assert_allclose(link_scores, select_largest(side_scores, 4), rtol=1e-4)


def assert_global_queries_match(model, scores):
    largest_scores = select_largest(scores.ravel(), 202)
    best_links = model.best_links(50).compute()
    link_scores = scores[best_links.src, best_links.dst]
    np.testing.assert_allclose(link_scores, largest_scores[:50], rtol=1e-4)

    min_score = largest_scores[200:202].mean()
    links = model.links_above(min_score - model.summary()["link"]["shift"]).compute()
    pairs = links[["src", "dst"]].to_numpy().tolist()
    assert sorted(pairs) == np.argwhere(scores >= min_score).tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_queries_of_a_stored_model_match_brute_force(tiny_tiles, tmp_path, kind, is_weighted):
    adjacency = sample_adjacency(kind)
    if is_weighted:
        graph = read_matrix(add_random_weights(30 * adjacency, kind), kind=kind, weight=2)
    else:
        graph = read_matrix(adjacency, kind=kind)
    dg.USVT().fit(graph).save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(dg.load(tmp_path / "model")))
    assert_pair_queries_match(model)

    scores = np.where(find_non_edges(adjacency, kind), compute_dense_scores(model), -np.inf)
    assert_top_links_match(model, scores, "weight" if is_weighted else "probability")

    if kind == "undirected":
        scores[np.tril_indices_from(scores)] = -np.inf  # global queries list each pair once
    assert_global_queries_match(model, scores)


@pytest.mark.parametrize("kind", KINDS)
def test_links_respect_candidates_and_excluded_pairs(tiny_tiles, kind):
    adjacency = sample_adjacency(kind)
    source_count, target_count = adjacency.shape
    model = dg.USVT().fit(read_matrix(adjacency, kind=kind))
    scores = compute_dense_scores(model)
    candidates = np.random.default_rng(0).permutation(target_count)[:100]
    excluded_pairs = model.top_links(2, candidates=candidates).compute()[["src", "dst"]].to_numpy()
    is_allowed = find_non_edges(adjacency, kind)
    is_allowed[*excluded_pairs.T] = False
    if kind == "undirected":
        is_allowed &= is_allowed.T
    exclude = [*excluded_pairs.tolist(), ("unknown id", 3)]

    best_links = model.best_links(30, exclude=exclude).compute()
    assert is_allowed[best_links.src, best_links.dst].all()
    best_score = scores[best_links.src[0], best_links.dst[0]]
    assert best_score == pytest.approx(scores[is_allowed].max())

    is_candidate = np.isin(np.arange(target_count), candidates)
    scores[~(is_allowed & is_candidate)] = -np.inf
    top_links = model.top_links(3, candidates=candidates, exclude=exclude).compute()
    link_scores = scores[top_links.src, top_links.dst].reshape(-1, 3)
    np.testing.assert_allclose(link_scores, select_largest(scores, 3), rtol=1e-4)

    assert len(model.top_links(candidates=[]).compute()) == 0
    assert len(model.top_links(1, exclude=[]).compute()) == source_count


@pytest.mark.parametrize("kind", KINDS)
def test_node_with_few_non_edges_gets_fewer_rows(kind):
    edges = [(0, target) for target in range(1, 9)] + [(1, 9), (2, 9)]
    links = dg.USVT().fit(dg.read_edges(edges, kind=kind)).top_links(5).compute()
    assert links[links.src == 0].dst.tolist() == [9]
    assert len(links[links.src == 1]) == 5


@pytest.mark.parametrize("kind", KINDS)
def test_known_edges_are_excluded_whichever_endpoint_was_listed_first(kind):
    edges = np.argwhere(np.tril(sample_adjacency(kind)))
    model = dg.USVT().fit(dg.read_edges(edges, kind=kind))
    known_pairs = set(map(tuple, edges.tolist()))
    if kind == "undirected":
        known_pairs |= {(target, source) for source, target in known_pairs}
    first_source, first_target = edges[0]
    for links in (model.top_links(300), model.links_above(0), model.best_links(10**5)):
        pairs = collect_pairs(links.compute())
        assert pairs
        assert pairs.isdisjoint(known_pairs)
        if kind == "directed":
            assert (first_target, first_source) in pairs
