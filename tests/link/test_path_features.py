"""Path counts, and the sampling rates of non-edges that are computed from them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dask_graphon.graph import adjacency_list
from dask_graphon.kernels import path_features as columns
from dask_graphon.link.features import PathFeatures
from dask_graphon.link.negative_sampling import NonEdgeSampler
from dask_graphon.runtime.context import create_context
from dask_graphon.storage.cache import CACHE
from tests.helpers.graphs import KINDS, make_overlapping_communities
from tests.helpers.reference import read_matrix


def build_path_features(matrix, kind):
    graph = read_matrix(matrix, kind=kind)
    context = create_context()
    group = context.scratch.create_group("lists")
    return PathFeatures(adjacency_list.write_adjacency_list(context, graph, group), graph.kind)


def assert_counts_match_dense_products(counts, matrix, kind, source, target):
    remaining = matrix.copy()
    remaining[source, target] = False
    if kind == "undirected":
        remaining[target, source] = False
    links = remaining if kind == "bipartite" else remaining | remaining.T
    row_weights = 1 / np.maximum(links.sum(axis=1), 1)
    column_weights = 1 / np.maximum(links.sum(axis=0), 1)
    assert counts[columns.LINKED] == matrix[source, target]
    assert counts[columns.SOURCE_DEGREE] == links[source].sum()
    assert counts[columns.TARGET_DEGREE] == links[:, target].sum()
    if kind != "bipartite":
        expected = (links[source] * links[target]) @ row_weights
        assert counts[columns.RESOURCE_ALLOCATION] == pytest.approx(expected, abs=1e-5)
    is_middle = links[source] & (np.arange(len(column_weights)) != target)
    is_last = links[:, target] & (np.arange(len(row_weights)) != source)
    expected = (is_middle * column_weights) @ links.T @ (is_last * row_weights)
    assert counts[columns.THREE_STEP_ALLOCATION] == pytest.approx(expected, abs=1e-4)
    if kind == "directed":
        middle_weights = is_middle * remaining[source] * column_weights**0.5
        last_weights = is_last * remaining[:, target] * row_weights**0.5
        expected = middle_weights @ remaining.T @ last_weights
        assert counts[columns.THREE_STEP_FORWARD] == pytest.approx(expected, abs=1e-4)


@given(st.sampled_from(KINDS), st.integers(0, 999), st.floats(0.05, 0.6), st.booleans())
def test_path_counts_exclude_the_edge_of_the_pair(monkeypatch, kind, seed, density, is_gathered):
    rng = np.random.default_rng(seed)
    matrix = rng.random((14, 9 if kind == "bipartite" else 14)) < density
    matrix[0, 1] = True
    if kind != "bipartite":
        np.fill_diagonal(matrix, False)
    if kind == "undirected":
        matrix = matrix | matrix.T
    pairs = np.argwhere(~np.eye(*matrix.shape, dtype=bool))
    paths = build_path_features(matrix, kind)
    monkeypatch.setattr(adjacency_list, "MIN_GATHER_LIMIT", 40)
    CACHE.resize(0 if is_gathered else 10**8)
    for (source, target), counts in zip(pairs, paths.count_paths(*pairs.T.copy()).T, strict=True):
        assert_counts_match_dense_products(counts, matrix, kind, source, target)


def test_common_neighbors_of_hubs_are_exact():
    densities = np.r_[[0.9] * 3, [0.003] * 897]
    upper = np.triu(np.random.default_rng(0).random((900, 900)) < densities[:, None], 1)
    matrix = upper | upper.T
    pairs = np.array([(0, 1), (0, 500), (500, 0), (500, 600)])
    paths = build_path_features(matrix, "undirected")
    actual = paths.count_paths(*pairs.T.copy())[columns.COMMON_NEIGHBORS]
    assert actual.tolist() == [(matrix[u] & matrix[v]).sum() for u, v in pairs]


@pytest.mark.parametrize("kind", KINDS)
def test_non_edges_are_drawn_at_their_stated_rates(kind):
    matrix, _ = make_overlapping_communities(kind, n=160)
    paths = build_path_features(matrix, kind)
    mean_degree = matrix.sum(axis=1).mean()
    sampler = NonEdgeSampler(paths.adjacency, paths.kind, matrix.shape[1], mean_degree, 400)
    draw_counts = np.zeros(matrix.shape)
    np.add.at(draw_counts, sampler.draw_pairs(np.arange(160), np.random.default_rng(0)), 1)
    is_pair = ~np.eye(*matrix.shape, dtype=bool) | (kind == "bipartite")
    sources, targets = np.argwhere(is_pair & ~matrix).T.copy()
    rates = sampler.compute_rates(paths.count_paths(sources, targets))
    dispersion = np.mean((draw_counts[sources, targets] - rates) ** 2 / rates)
    assert dispersion == pytest.approx(1, abs=0.06)
