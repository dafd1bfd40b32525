"""The accuracy of USVT on directed, bipartite and weighted graphs."""

import numpy as np
import pandas as pd
import pytest

import dask_graphon as dg
from dask_graphon.spectral import operator
from tests.helpers.graphs import (
    KINDS,
    add_random_weights,
    compute_relative_error,
    compute_squared_error,
    sample_adjacency,
    sample_graph_of_kind,
)
from tests.helpers.reference import (
    TRUE_RANKS,
    clip_estimate,
    compute_dense_scores,
    read_matrix,
    sample_two_sided_graph,
    truncate_svd,
)


@pytest.mark.parametrize("name", TRUE_RANKS)
@pytest.mark.parametrize(
    ("kind", "shape", "degree"),
    [("directed", (500, 500), 30), ("bipartite", (900, 300), 12), ("bipartite", (20, 20_000), 3)],
)
def test_error_is_no_higher_than_svd_at_the_true_rank(name, kind, shape, degree):
    expected, adjacency = sample_two_sided_graph(name, shape, degree, directed=kind == "directed")
    estimate = dg.USVT().fit(read_matrix(adjacency, kind=kind)).probability_matrix().compute()
    baseline = clip_estimate(truncate_svd(adjacency, TRUE_RANKS[name]), loops=kind == "bipartite")
    assert compute_squared_error(estimate, expected) <= compute_squared_error(baseline, expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("unit", [1e-20, 1, 1e15])
def test_expected_weights_are_accurate_in_any_unit(kind, unit):
    mean_weight = 20
    expected, adjacency = sample_graph_of_kind(kind, degree=40, n=400)
    weights = add_random_weights(adjacency, kind)
    model = dg.USVT().fit(read_matrix(mean_weight * unit * weights, kind=kind, weight="weight"))
    estimate = model.probability_matrix().compute().astype(float) / unit
    assert model.rank_ == 4
    assert estimate.max() > 1
    assert estimate.min() >= 0
    baseline = clip_estimate(truncate_svd(weights, 4), loops=kind == "bipartite", ceiling=np.inf)
    baseline_error = compute_squared_error(baseline, expected)
    assert compute_squared_error(estimate / mean_weight, expected) <= baseline_error


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "distribution", [None, ("exponential",), ("lognormal", 0, 1.5), ("pareto", 1.5)]
)
@pytest.mark.parametrize("degree", [5, 100])
def test_graph_without_structure_has_rank_one(kind, distribution, degree):
    adjacency = sample_adjacency(kind, "flat", degree, node_count=600)
    if distribution is None:
        graph = read_matrix(adjacency, kind=kind)
    else:
        graph = read_matrix(add_random_weights(adjacency, kind, *distribution), kind=kind, weight=2)
    assert dg.USVT().fit(graph).rank_ == 1


@pytest.mark.parametrize("is_transposed", [False, True])
def test_unbalanced_bipartite_graph_with_skewed_degrees_has_rank_one(is_transposed):
    rng = np.random.default_rng(0)
    draws = rng.random((30, 30_000))
    item_popularities = 0.25 / np.arange(1, 31) ** 0.7
    user_activities = rng.lognormal(0, 0.3, 30_000)
    adjacency = draws < np.outer(item_popularities, user_activities)
    graph = read_matrix(adjacency.T if is_transposed else adjacency, kind="bipartite")
    assert dg.USVT().fit(graph).rank_ == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weight_column", [None, 2])
def test_fixed_threshold_matches_a_dense_svd(tiny_tiles, kind, weight_column):
    matrix = sample_adjacency(kind)
    if weight_column is not None:
        matrix = 5 * add_random_weights(matrix, kind, "uniform")
    singular_values = np.linalg.svd(matrix, compute_uv=False)
    model = dg.USVT(threshold=singular_values[3:5].mean(), shrinkage="hard")
    model.fit(read_matrix(matrix, kind=kind, weight=weight_column))
    np.testing.assert_allclose(abs(model.eigenvalues_), singular_values[:4], rtol=1e-4)
    error = np.linalg.norm(compute_dense_scores(model) - truncate_svd(matrix, 4))
    assert error < 2e-3 * singular_values.max()


@pytest.mark.parametrize("kind", KINDS)
def test_half_precision_passes_preserve_accuracy(monkeypatch, kind):
    graph = read_matrix(sample_adjacency(kind, node_count=700), kind=kind)
    expected = compute_dense_scores(dg.USVT().fit(graph))
    monkeypatch.setattr(operator, "MIN_PACKED_ROWS", 1)
    actual = compute_dense_scores(dg.USVT().fit(graph))
    # An error of 0 would mean that half precision was not used.
    assert 0 < compute_relative_error(actual, expected) < 2e-3


def compute_scores_and_new_node_links(matrix, kind):
    model = dg.USVT().fit(read_matrix(matrix, kind=kind, weight=2))
    new_nodes = model.new_nodes([(-1, target, 2.0) for target in range(9)])
    links = new_nodes.top_links(3, candidates=range(50), exclude=[(-1, 20)])
    return compute_dense_scores(model), links.compute()


@pytest.mark.parametrize("kind", KINDS)
def test_cluster_results_match_thread_results(open_cluster_client, monkeypatch, kind):
    monkeypatch.setattr(operator, "MIN_PACKED_ROWS", 1)
    matrix = add_random_weights(sample_adjacency(kind, degree=60, node_count=500), kind)
    expected_scores, expected_links = compute_scores_and_new_node_links(matrix, kind)
    with open_cluster_client():
        scores, links = compute_scores_and_new_node_links(matrix, kind)
    assert compute_relative_error(scores, expected_scores) < 1e-3
    pd.testing.assert_frame_equal(links, expected_links, rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weight_column", [None, "w"])
def test_scores_are_independent_of_row_and_file_order(tiny_tiles, tmp_path, kind, weight_column):
    table = pd.DataFrame(np.argwhere(sample_adjacency(kind)), columns=["src", "dst"])
    table["w"] = np.random.default_rng(0).gamma(4, size=len(table))
    shuffled_table = table.sample(frac=1, random_state=0)
    file_count = 7
    for index in range(file_count):
        shuffled_table[index::file_count].to_parquet(tmp_path / f"{index}.parquet", index=False)

    def fit_scores(source):
        graph = dg.read_edges(source, kind=kind, weight=weight_column)
        return compute_dense_scores(dg.USVT().fit(graph))

    scores = fit_scores(table)
    np.testing.assert_allclose(scores, fit_scores(tmp_path), atol=1e-4 * scores.max())


def test_undirected_probabilities_are_exactly_symmetric():
    adjacency = sample_adjacency("undirected")
    model = dg.USVT().fit(read_matrix(adjacency))
    pairs = np.argwhere(np.ones_like(adjacency))
    assert (model.predict_proba(pairs) == model.predict_proba(pairs[:, ::-1])).all()


@pytest.mark.parametrize("node_count", [300, 3000])
def test_directed_star_equals_its_degree_product(node_count):
    edges = [(0, leaf) for leaf in range(1, node_count)]
    model = dg.USVT().fit(dg.read_edges(edges, kind="directed"))
    assert model.converged_
    assert model.rank_ == 1
    np.testing.assert_allclose(model.predict_proba([(0, 1), (1, 0), (1, 2)]), [1, 0, 0], atol=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_isolated_nodes_sources_and_sinks_have_finite_probabilities(kind):
    source_node = 500
    sink_node = 501
    isolated_node = 999
    edges = [*np.argwhere(sample_adjacency(kind)).tolist(), (source_node, 1), (1, sink_node)]
    nodes = ([isolated_node], [isolated_node]) if kind == "bipartite" else [isolated_node]
    model = dg.USVT().fit(dg.read_edges(edges, kind=kind, nodes=nodes))
    assert isolated_node in model.nodes_
    assert np.isfinite(model.probability_matrix().compute()).all()
    links = model.top_links(3, [source_node, isolated_node]).compute()
    assert len(links) == 6
    assert np.isfinite(links.probability).all()


@pytest.mark.parametrize("shape", [(10, 20), (20, 10), (1, 5), (5, 1), (1, 1), (2, 2)])
@pytest.mark.parametrize("threshold", ["auto", 0])
def test_max_rank_may_exceed_the_size_of_a_bipartite_graph(shape, threshold):
    adjacency = np.random.default_rng(3).random(shape) < 0.6
    model = dg.USVT(threshold, "hard", max_rank=1000).fit(read_matrix(adjacency, kind="bipartite"))
    estimate = model.probability_matrix().compute()
    assert 1 <= model.rank_ <= min(shape)
    assert abs(estimate.mean() - adjacency.mean()) < 0.05
    if threshold == 0:
        assert abs(estimate - adjacency).max() < 1e-3
    assert len(model.top_links(100).compute()) == np.count_nonzero(~adjacency)
