"""On graphs with many tied scores, a search does near-linear work and stays exact."""

from itertools import combinations

import numpy as np
import pytest

import dask_graphon as dg
from dask_graphon.estimators.base import get_fitted_model
from dask_graphon.kernels import search as search_kernels
from dask_graphon.search.exact import ExactSearch
from tests.helpers.search import make_cliques


@pytest.mark.parametrize("kept_fraction", [1.0, 0.9])
def test_search_scores_few_leaves_per_node_on_many_cliques(monkeypatch, kept_fraction):
    clique_size = 5
    query_count = 20
    model = dg.USVT().fit(make_cliques(35_000, clique_size, kept_fraction))
    scored_leaf_count = 0
    score_leaf = search_kernels._score_leaf

    def count_and_score_leaf(*arguments):
        nonlocal scored_leaf_count
        scored_leaf_count += 1
        return score_leaf(*arguments)

    # The scan runs uncompiled, so that it calls the replacement.
    monkeypatch.setattr(search_kernels, "scan_cones", search_kernels.scan_cones.py_func)
    monkeypatch.setattr(search_kernels, "_score_leaf", count_and_score_leaf)
    top_links = model.top_links(10, nodes=model.nodes_[:query_count]).compute()

    assert 0 < scored_leaf_count < 20 * query_count  # a full scan has 547 leaves per node
    for source, links in top_links.groupby("src"):
        targets = model.nodes_[model.nodes_ // clique_size != source // clique_size]
        scores = model.predict_proba(np.column_stack([np.full(len(targets), source), targets]))
        assert links.probability.min() >= np.sort(scores)[-10] * (1 - 1e-5)


@pytest.mark.parametrize(("clique_count", "min_probability"), [(40, 0.8), (200, 0.4)])
def test_fit_keeps_repeated_eigenvalue_that_explains_the_edges(clique_count, min_probability):
    edges = make_cliques(20 * clique_count, 20)
    assert dg.USVT().fit(edges).predict_proba(edges).mean() > min_probability


def test_links_above_does_not_list_ties_just_below_the_threshold(monkeypatch):
    model = dg.USVT().fit(make_cliques(600, 2))
    row_counts = []
    find_best_links = ExactSearch.find_best_links

    def find_and_count_links(*arguments):
        links = find_best_links(*arguments)
        row_counts.append(links.row_count)
        return links

    monkeypatch.setattr(ExactSearch, "find_best_links", find_and_count_links)
    assert model.links_above(model.probability(0, 2) * 1.0005).compute().empty
    assert set(row_counts) == {0}


def test_links_above_is_exact_for_scores_near_and_below_zero():
    model = dg.USVT().fit(make_cliques(200, 20, 0.9))
    pairs = np.array(list(combinations(range(200), 2)))
    probabilities = model.predict_proba(pairs)
    scores = get_fitted_model(model).scorer.score_pairs(*pairs.T.copy())
    rows_nearest_zero = np.argsort(abs(scores))[:4]
    for threshold in probabilities[[*rows_nearest_zero, scores.argmin()]]:
        links = model.links_above(float(threshold), include_known=True).compute()
        expected = pairs[probabilities >= threshold].tolist()
        assert sorted(links[["src", "dst"]].values.tolist()) == expected
