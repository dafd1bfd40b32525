"""`refit`, which reuses a decomposition when the new parameters allow it."""

import pytest

import dask_graphon as dg
from dask_graphon.spectral.operator import GraphOperator
from tests.helpers.graphs import KINDS, add_random_weights, compute_relative_error, sample_adjacency
from tests.helpers.reference import compute_dense_scores, read_matrix


def record_multiplications(monkeypatch):
    """Return a list that grows by one item for each product with the adjacency matrix."""
    calls = []
    original_multiply = GraphOperator.multiply

    def multiply(*args, **kwargs):
        calls.append("multiply")
        return original_multiply(*args, **kwargs)

    monkeypatch.setattr(GraphOperator, "multiply", multiply)
    return calls


def predict_for_new_node(model):
    return model.new_nodes([(-1, 3, 2.0), (-1, 9, 1.0)]).probability(-1, 3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("parameters", "changes", "reads_edges"),
    [
        ({"threshold": 90}, {"threshold": 150, "shrinkage": "soft"}, False),
        ({"threshold": 90, "max_rank": 3}, {"max_rank": 2, "rho": 0.5}, False),
        ({"threshold": 90, "max_rank": 2}, {"max_rank": 3}, True),
        ({"threshold": 200}, {"threshold": 90}, True),
        ({}, {"shrinkage": "hard"}, False),
        ({}, {"threshold": 90}, True),
    ],
)
def test_refit_matches_a_new_fit_and_reads_edges_only_if_required(
    monkeypatch, tmp_path, kind, parameters, changes, reads_edges
):
    matrix = add_random_weights(10 * sample_adjacency(kind, degree=40), kind, "uniform")
    graph = read_matrix(matrix, kind=kind, weight=2)
    dg.USVT(**parameters).fit(graph).save(tmp_path / "model")
    expected = dg.USVT(**parameters | changes).fit(graph)

    multiplications = record_multiplications(monkeypatch)
    model = dg.load(tmp_path / "model").refit(**changes)
    assert bool(multiplications) == reads_edges
    assert model.rank_ == expected.rank_
    assert model.get_params() == expected.get_params()
    expected_scores = compute_dense_scores(expected)
    assert compute_relative_error(compute_dense_scores(model), expected_scores) < 0.01
    expected_weight = predict_for_new_node(expected)
    assert predict_for_new_node(model) == pytest.approx(expected_weight, rel=0.05, abs=0.01)


def test_model_with_only_a_degree_term_can_be_refitted():
    model = dg.USVT().fit(dg.read_edges([(0, 1), (0, 2), (0, 3)], kind="directed"))
    assert model.refit(max_rank=1).probability(0, 1) == pytest.approx(1, abs=1e-4)
