"""USVT's link searches return the same links as a brute-force search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_graphon as dg
from tests.helpers.reference import compute_dense_scores, read_matrix, sample_graph
from tests.helpers.search import FLOAT32_TOLERANCE


def compute_eligible_scores(model, adjacency, include_known):
    """Return all scores, with -inf for the pairs that a search must not return."""
    scores = compute_dense_scores(model)
    np.fill_diagonal(scores, -np.inf)
    if not include_known:
        scores[adjacency > 0] = -np.inf
    return scores


def sort_finite_descending(scores):
    return -np.sort(-scores[np.isfinite(scores)])


def check_link_table(model, links):
    assert not links.duplicated(["src", "dst"]).any()
    np.testing.assert_array_equal(links.probability, model.predict_proba(links[["src", "dst"]]))


def check_top_links(model, scores, k, include_known):
    links = model.top_links(k, include_known=include_known).compute()
    expected = -np.sort(-scores, axis=1)[:, :k]
    rows, columns = np.nonzero(np.isfinite(expected))
    assert links.src.tolist() == rows.tolist()
    assert links["rank"].tolist() == (columns + 1).tolist()
    actual = scores[links.src, links.dst]
    np.testing.assert_allclose(actual, expected[rows, columns], **FLOAT32_TOLERANCE)
    check_link_table(model, links)


def check_best_links(model, upper_scores, count, include_known):
    links = model.best_links(count, include_known=include_known).compute()
    expected = sort_finite_descending(upper_scores)[:count]
    np.testing.assert_allclose(upper_scores[links.src, links.dst], expected, **FLOAT32_TOLERANCE)
    check_link_table(model, links)


def check_links_above(model, upper_scores, include_known):
    sorted_scores = sort_finite_descending(upper_scores)
    min_probability = 0.5
    if len(sorted_scores):
        min_probability = float(np.clip(sorted_scores[len(sorted_scores) // 20], 0, 1))
    links = model.links_above(min_probability, include_known=include_known).compute()
    pairs = np.argwhere(np.isfinite(upper_scores))
    expected = pairs[model.predict_proba(pairs) >= min_probability]
    assert sorted(links[["src", "dst"]].values.tolist()) == expected.tolist()
    check_link_table(model, links)


def check_searches(model, adjacency, k, include_known=False):
    scores = compute_eligible_scores(model, adjacency, include_known)
    check_top_links(model, scores, k, include_known)
    upper_scores = np.where(np.triu(np.ones(scores.shape, bool), 1), scores, -np.inf)
    check_best_links(model, upper_scores, 7 * k, include_known)
    check_links_above(model, upper_scores, include_known)


@pytest.mark.parametrize("include_known", [False, True])
@pytest.mark.parametrize(
    ("name", "degree"), [("flat", 9), ("disassortative", 60), ("hubs", 30), ("distance", 120)]
)
def test_searches_of_many_shards_match_brute_force(tiny_tiles, name, degree, include_known):
    _, adjacency = sample_graph(name, 400, degree)
    check_searches(dg.USVT().fit(read_matrix(adjacency)), adjacency, 10, include_known)


@pytest.mark.parametrize("threshold", ["auto", 8.5])
def test_searches_match_brute_force_when_most_targets_are_pruned(threshold):
    _, adjacency = sample_graph("hubs", 3000, 12)
    check_searches(dg.USVT(threshold, max_rank=70).fit(read_matrix(adjacency)), adjacency, 5)


@given(
    node_count=st.integers(2, 70),
    density=st.floats(0.05, 1),
    k=st.integers(1, 80),
    threshold=st.sampled_from(["auto", 1.5, 99]),
    seed=st.integers(0, 99),
)
def test_searches_of_any_small_graph_match_brute_force(node_count, density, k, threshold, seed):
    upper = np.triu(np.random.default_rng(seed).random((node_count, node_count)) < density, 1)
    upper[0, 1] = True
    adjacency = (upper | upper.T).astype(float)
    check_searches(dg.USVT(threshold).fit(read_matrix(adjacency)), adjacency, k)
