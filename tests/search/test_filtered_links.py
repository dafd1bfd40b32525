"""LinkPredictor's top links under `candidates=` and `exclude=`, against scores of all pairs."""

from functools import cache

import numpy as np
import pytest

import dask_graphon as dg
from dask_graphon.graph import adjacency_list
from dask_graphon.runtime.memory_plan import MemoryPlan
from dask_graphon.search import reranking
from dask_graphon.search.target_filter import TargetFilter
from tests.helpers.graphs import KINDS, make_overlapping_communities
from tests.helpers.reference import read_matrix

K = 10
QUERY_NODES = np.arange(0, 1400, 35)
CASES = [(kind, "source") for kind in KINDS] + [("directed", "target"), ("bipartite", "target")]


@cache
def make_matrix(kind):
    matrix, *_ = make_overlapping_communities(kind, n=1500)
    return matrix


@cache
def fit_model(kind):
    return dg.LinkPredictor(max_rank=8).fit(read_matrix(make_matrix(kind), kind=kind))


def orient_pairs(pairs, side):
    """Convert between (query node, target) and (src, dst)."""
    return pairs if side == "source" else pairs[:, ::-1]


def score_all_targets(kind, side):
    """Return a row for each query node, with -1 for known edges and self-loops."""
    matrix = make_matrix(kind)
    is_known = (matrix if side == "source" else matrix.T)[QUERY_NODES]
    pairs = np.argwhere(np.ones(is_known.shape))
    pairs[:, 0] = QUERY_NODES[pairs[:, 0]]
    scores = fit_model(kind).predict_proba(orient_pairs(pairs, side)).reshape(is_known.shape)
    return np.where(is_known | (scores == 0), -1, scores)


def measure_recall(kind, side, scores, **filters):
    """Return the fraction of the returned links that are among the true top K."""
    links = fit_model(kind).top_links(K, QUERY_NODES, side=side, **filters).compute()
    queries, targets = orient_pairs(links[["src", "dst"]].to_numpy(), side).T
    assert queries.tolist() == np.repeat(QUERY_NODES, K).tolist()
    rows = np.searchsorted(QUERY_NODES, queries)
    np.testing.assert_allclose(links.probability, scores[rows, targets], rtol=1e-3)
    min_top_scores = np.sort(scores)[rows, -K]
    return np.mean(scores[rows, targets] >= min_top_scores * (1 - 1e-4))


@pytest.mark.parametrize(("kind", "side"), CASES)
@pytest.mark.parametrize(("exact_limit", "min_recall"), [(None, 1), (0, 0.9)])
def test_candidates_keep_the_true_top_links(monkeypatch, kind, side, exact_limit, min_recall):
    if exact_limit is not None:
        monkeypatch.setattr(reranking, "_MAX_EXACT_FILTERED_TARGETS", exact_limit)
    scores = score_all_targets(kind, side)
    is_eligible = np.arange(scores.shape[1]) % 3 == 0
    scores[:, ~is_eligible] = -1
    assert measure_recall(kind, side, scores, candidates=np.flatnonzero(is_eligible)) >= min_recall


@pytest.mark.parametrize(("kind", "side"), CASES)
@pytest.mark.parametrize(("excluded_count", "min_recall"), [(60, 0.8), (600, 1)])
def test_large_exclusion_keeps_the_true_top_links(kind, side, excluded_count, min_recall):
    scores = score_all_targets(kind, side)
    excluded = np.argsort(-scores)[:, :excluded_count]
    np.put_along_axis(scores, excluded, -1, axis=1)
    if kind == "undirected":  # a pair is excluded in both directions
        scores[:, QUERY_NODES] = np.minimum(scores[:, QUERY_NODES], scores[:, QUERY_NODES].T)
    pairs = np.column_stack([np.repeat(QUERY_NODES, excluded_count), excluded.ravel()])
    assert measure_recall(kind, side, scores, exclude=orient_pairs(pairs, side)) >= min_recall


@pytest.mark.parametrize("kind", ["undirected", "bipartite"])
def test_filtered_links_do_not_depend_on_the_cache_size(monkeypatch, kind):
    model = fit_model(kind)
    filters = {
        "candidates": np.flatnonzero(np.arange(1400) % 5),
        "exclude": model.top_links(20, QUERY_NODES).compute(),
    }
    expected = model.top_links(5, QUERY_NODES, **filters).compute()
    neighborhoods = []
    localize = TargetFilter.localize

    def record_and_localize(target_filter, neighborhood, rows):
        neighborhoods.append(neighborhood)
        return localize(target_filter, neighborhood, rows)

    monkeypatch.setattr(TargetFilter, "localize", record_and_localize)
    monkeypatch.setattr(adjacency_list, "MIN_GATHER_LIMIT", 5000)
    monkeypatch.setattr(MemoryPlan, "cache_bytes", 10_000)
    actual = model.top_links(5, QUERY_NODES, **filters).compute()
    assert actual.dst.tolist() == expected.dst.tolist()
    assert any(neighborhood.global_numbers is not None for neighborhood in neighborhoods)
