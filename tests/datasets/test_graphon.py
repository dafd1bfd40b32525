"""The sampler for arbitrary graphons."""

import numpy as np
import pytest

import dask_graphon as dg
from dask_graphon.cli.main import main


@pytest.mark.parametrize(
    ("graphon", "eigenvalues"),
    [
        (dg.Graphon.minimum(1500), (2 / (np.pi * np.array([1, 3]))) ** 2),
        (dg.Graphon.distance(1500), [0.5, -2 / np.pi**2, -2 / np.pi**2]),
        (dg.Graphon.fourier([0.5, 0, -0.4], 1500), [0.5, -0.2, -0.2]),
        (dg.Graphon.blocks([[0.2, 0.8], [0.8, 0.2]], 1500), [0.5, -0.3]),
    ],
)
def test_sample_has_the_eigenvalues_of_the_graphon_operator(graphon, eigenvalues):
    model = dg.USVT("universal", max_rank=len(eigenvalues), rho=0.5).fit(graphon.edges())
    np.testing.assert_allclose(model.eigenvalues_ / 1500, eigenvalues, atol=0.004)


def test_two_dimensional_function_is_sampled_at_its_probabilities(tmp_path, open_cluster_client):
    node_count = 700
    graphon = dg.Graphon(
        lambda x, y: np.exp(-5 * np.linalg.norm(x - y, axis=1)), node_count, rho=0.5, dimensions=2
    )
    edges = graphon.edges()
    adjacency = np.zeros((node_count, node_count))
    np.add.at(adjacency, tuple(edges.T), 1)
    assert np.count_nonzero(adjacency) == len(edges)

    pairs = np.column_stack(np.triu_indices(node_count, 1))
    probabilities = graphon.probability(pairs)
    for decile in np.array_split(np.argsort(probabilities), 10):
        edge_count = adjacency[*pairs[decile].T].sum()
        expected_count = probabilities[decile].sum()
        assert abs(edge_count - expected_count) < 4 * np.sqrt(expected_count)

    model = dg.USVT().fit(edges)
    expected_error = np.mean((model.predict_proba(pairs) - probabilities) ** 2)
    assert graphon.mean_squared_error(model) == pytest.approx(expected_error, rel=0.05)
    with open_cluster_client():
        assert graphon.write(tmp_path / "edges") == len(edges)


@pytest.mark.parametrize(
    ("function", "message"), [(lambda x, y: x, "symmetric"), (lambda x, y: x + y, "from 0 to 1")]
)
def test_invalid_function_is_rejected(function, message):
    with pytest.raises(ValueError, match=message):
        dg.Graphon(function, 10)


LABEL_DISTRIBUTIONS = ({"+": 0.9, "-": 0.1}, {"+": 0.3, "-": 0.7})  # within and between blocks


def test_labeled_blocks_have_the_requested_edge_and_label_frequencies():
    graphon = dg.Graphon.labelled_blocks(3000, 90, 3, 3, 1, *LABEL_DISTRIBUTIONS)
    table = graphon.table()
    blocks = (graphon.positions * 3).astype(int)
    is_within_block = blocks[table.src] == blocks[table.dst]
    within_labels = table.label[is_within_block]
    between_labels = table.label[~is_within_block]
    assert len(within_labels) == pytest.approx(1500 * 90 / 4, rel=0.02)
    assert len(between_labels) == pytest.approx(1500 * 90 / 6, rel=0.02)
    assert (within_labels == "+").mean() == pytest.approx(0.9, abs=0.01)
    assert (between_labels == "+").mean() == pytest.approx(0.3, abs=0.01)


def test_impossibility_threshold_matches_its_formula():
    expected = 3 * 4 / (abs(2.7 - 0.3) + abs(0.3 - 0.7))
    assert dg.impossibility_threshold(3, 3, 1, *LABEL_DISTRIBUTIONS) == pytest.approx(expected)


def test_sample_command_reaches_the_requested_mean_degree(tmp_path):
    output = tmp_path / "edges"
    options = ["--graphon", "minimum", "--nodes", "2000", "--degree", "30", "--quiet"]
    assert main(["sample", str(output), *options]) == 0
    assert dg.read_edges(output).n_edges == pytest.approx(30_000, rel=0.03)


def test_mean_squared_error_rejects_a_label_model():
    model = dg.LabelPredictor().fit(dg.read_edges([(0, 1, "a"), (1, 2, "b")], label=2))
    with pytest.raises(dg.GraphonError, match="labels"):
        dg.Graphon.minimum(3).mean_squared_error(model)
