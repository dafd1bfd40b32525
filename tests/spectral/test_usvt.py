"""The accuracy, rank selection and parameters of USVT on undirected graphs."""

import networkx as nx
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import dask_graphon as dg
from dask_graphon.linalg import solver
from tests.helpers.graphs import compute_relative_error, compute_squared_error
from tests.helpers.reference import (
    GRAPHONS,
    clip_estimate,
    compute_best_truncation_error,
    read_matrix,
    sample_graph,
)


def compute_dense_usvt(adjacency, threshold, shrinkage, rho):
    """Return the estimate and its rank, from a full singular value decomposition."""
    left_vectors, singular_values, right_vectors = np.linalg.svd(adjacency)
    is_kept = singular_values >= threshold
    kept_values = singular_values[is_kept]
    if shrinkage == "soft":
        kept_values -= threshold
    estimate = (left_vectors[:, is_kept] * kept_values) @ right_vectors[is_kept] / rho
    return clip_estimate(estimate), len(kept_values)


@pytest.mark.parametrize("shrinkage", ["hard", "soft"])
@pytest.mark.parametrize(
    ("name", "degree", "rho"),
    [
        ("flat", 12, 0.02),
        ("blocks", 60, 0.2),
        ("disassortative", 90, 0.2),
        ("hubs", 15, 0.04),
        ("min", 200, 1),
    ],
)
def test_paper_settings_match_a_dense_decomposition(name, degree, rho, shrinkage):
    node_count = 600
    _, adjacency = sample_graph(name, node_count, degree)
    threshold = 2.01 * np.sqrt(node_count * rho)
    expected, expected_rank = compute_dense_usvt(adjacency, threshold, shrinkage, rho)
    model = dg.USVT(threshold="universal", shrinkage=shrinkage, normalize=False, rho=rho)
    model.fit(read_matrix(adjacency))
    assert model.rank_ == expected_rank
    assert not model.rank_capped_
    assert model.converged_
    assert compute_relative_error(model.probability_matrix().compute(), expected) < 0.005


def test_threshold_inside_the_noise_finds_all_eigenvalues_across_many_tiles(tiny_tiles):
    _, adjacency = sample_graph("hubs", 500, 10)
    graph = read_matrix(adjacency)
    assert len(graph.matrices.source.blocks) > 4
    assert len(graph.matrices.source.column_groups) > 2
    model = dg.USVT(threshold=5.0, shrinkage="hard").fit(graph)
    assert model.rank_ > 32
    eigenvalues = np.linalg.eigvalsh(adjacency)
    expected = eigenvalues[abs(eigenvalues) >= 5]
    np.testing.assert_allclose(np.sort(model.eigenvalues_), expected, rtol=1e-4)


@pytest.mark.parametrize("degree", [8, 30, 60, 300])
@pytest.mark.parametrize("name", GRAPHONS)
def test_default_is_no_worse_than_truncation_at_the_best_rank(name, degree):
    probabilities, adjacency = sample_graph(name, 800, degree, seed=degree)
    baseline_error = compute_best_truncation_error(probabilities, adjacency)
    estimate = dg.USVT().fit(read_matrix(adjacency)).probability_matrix().compute()
    assert compute_squared_error(estimate, probabilities) <= baseline_error


@pytest.mark.parametrize(
    ("node_count", "degree"), [(50, 8), (500, 3), (500, 480), (2000, 12), (50_000, 8)]
)
def test_flat_graph_has_rank_one(node_count, degree):
    model = dg.USVT().fit(dg.BlockModel(node_count, degree, blocks=1, seed=node_count).edges())
    assert model.rank_ == 1
    assert not model.rank_capped_


@pytest.mark.parametrize("block_count", [2, 16, 25, 45])
def test_selected_rank_equals_the_block_count(block_count):
    model = dg.USVT().fit(dg.BlockModel(6000, 40, block_count).edges())
    assert model.rank_ == block_count
    assert not model.rank_capped_
    assert model.converged_


def test_weak_communities_in_a_large_graph_are_detected():
    edges = dg.BlockModel(100_000, 20, blocks=2, mixing=0.6).edges()
    assert dg.USVT().fit(edges).rank_ == 2


@pytest.mark.parametrize(
    ("max_rank", "is_capped"), [(1, True), (5, True), (11, True), (12, False), (10**6, False)]
)
def test_rank_capped_reports_whether_max_rank_removed_components(max_rank, is_capped):
    block_count = 12
    model = dg.USVT(max_rank=max_rank).fit(dg.BlockModel(3000, 40, block_count).edges())
    assert model.rank_ == min(max_rank, block_count)
    assert model.rank_capped_ == is_capped


def test_negative_eigenvalues_keep_their_sign():
    probabilities, adjacency = sample_graph("disassortative", 600, 100)
    model = dg.USVT().fit(read_matrix(adjacency))
    assert np.sign(model.eigenvalues_).tolist() == [1, -1, -1, -1]
    estimate = model.probability_matrix().compute()
    assert np.corrcoef(estimate.ravel(), probabilities.ravel())[0, 1] > 0.9


def test_eigenvalue_with_multiplicity_above_the_solver_block_size_is_fully_recovered():
    cliques = nx.caveman_graph(50, 20)
    fixed_threshold_model = dg.USVT(threshold=5, shrinkage="hard").fit(cliques)
    np.testing.assert_allclose(fixed_threshold_model.eigenvalues_, np.full(50, 19), rtol=1e-5)
    default_model = dg.USVT().fit(cliques)
    assert default_model.rank_ == 50
    estimate = default_model.probability_matrix().compute()
    np.testing.assert_allclose(estimate, nx.to_numpy_array(cliques), atol=0.02)


def test_eigenvalue_repeated_with_both_signs_beyond_max_rank_converges():
    graph = nx.disjoint_union_all([nx.complete_bipartite_graph(6, 6)] * 100)
    model = dg.USVT(threshold=2, shrinkage="hard", max_rank=20).fit(graph)
    assert model.rank_capped_
    assert model.converged_
    np.testing.assert_allclose(abs(model.eigenvalues_), np.full(20, 6), rtol=1e-5)


def test_very_sparse_graph_is_no_worse_than_its_degree_product():
    probabilities, adjacency = sample_graph("hubs", 1500, 2.5)
    degrees = adjacency.sum(axis=1)
    degree_product = clip_estimate(np.outer(degrees, degrees) / degrees.sum())
    baseline_error = compute_squared_error(degree_product, probabilities)
    estimate = dg.USVT().fit(read_matrix(adjacency)).probability_matrix().compute()
    assert compute_squared_error(estimate, probabilities) <= baseline_error


def test_default_estimate_is_divided_by_rho():
    graph = dg.read_edges(dg.BlockModel(500, 20, 2).edges())
    unscaled = dg.USVT(rho=1).fit(graph).probability_matrix().compute()
    scaled = dg.USVT(rho=0.5).fit(graph).probability_matrix().compute()
    np.testing.assert_allclose(scaled, 2 * unscaled, atol=1e-6)


@pytest.mark.parametrize("node_count", [2, 3, 17, 100])
def test_complete_graph_has_probability_one_and_no_missing_links(node_count):
    model = dg.USVT().fit(nx.complete_graph(node_count))
    expected = 1 - np.eye(node_count)
    np.testing.assert_allclose(model.probability_matrix().compute(), expected, atol=1e-5)
    assert model.rank_ == 1
    assert model.top_links().compute().empty


def test_leaves_of_a_star_link_only_to_its_center():
    model = dg.USVT().fit(nx.star_graph(2000))
    assert model.probability(0, 7) > 0.5
    assert model.probability(6, 7) < 0.01


def test_threshold_above_all_eigenvalues_gives_rank_zero():
    model = dg.USVT(threshold="universal").fit(nx.path_graph(30))
    assert model.rank_ == 0
    assert model.embedding_.compute().shape == (30, 0)
    assert model.top_links(2).compute().probability.tolist() == [0] * 60


def test_reaching_the_pass_limit_warns(monkeypatch):
    monkeypatch.setattr(solver, "MAX_PASSES", 3)
    with pytest.warns(ConvergenceWarning):
        model = dg.USVT(threshold=1.9).fit(nx.path_graph(500))
    assert not model.converged_


def test_embedding_is_independent_of_row_order_and_memory():
    edges = dg.BlockModel(40_000, 20, 5, exponent=2.5).edges()
    expected = dg.USVT().fit(edges).embedding_.compute()
    actual = dg.USVT(memory="600MB").fit(edges[::-1, ::-1]).embedding_.compute()
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize(
    "parameters",
    [
        {"threshold": "best"},
        {"threshold": -1},
        {"threshold": float("nan")},
        {"threshold": None},
        {"shrinkage": "firm"},
        {"rho": 0},
        {"rho": 1.5},
        {"rho": "high"},
        {"max_rank": 0},
        {"max_rank": 2.5},
        {"memory": "lots"},
        {"random_state": -1},
        {"normalize": "yes"},
        {"normalize": True, "threshold": 3},
    ],
)
def test_invalid_parameter_is_named_before_the_input_is_read(parameters):
    invalid_name = next(iter(parameters))
    with pytest.raises(ValueError, match=invalid_name):
        dg.USVT(**parameters).fit("no/such/file.parquet")
