"""`LabelPredictor(method="paper")`."""

import numpy as np
import pytest

import dask_graphon as dg
from tests.helpers.graphs import KINDS
from tests.helpers.labeled_graphs import sample_labeled_graph

NODE_COUNT = 90
RANK = 2
EPS = 0.6
LABEL_WEIGHTS = {-1: -1, 0.5: 0.2, 1: 1}


def build_label_matrices(edges, kind):
    """Return a dense adjacency matrix for each label."""
    class_indices = edges.label.map({label: index for index, label in enumerate(LABEL_WEIGHTS)})
    matrices = np.zeros((len(LABEL_WEIGHTS), NODE_COUNT, NODE_COUNT))
    matrices[class_indices, edges.src, edges.dst] = 1
    return symmetrize(matrices) * 2 if kind == "undirected" else matrices


def symmetrize(matrices):
    return (matrices + matrices.mT) / 2


def compute_dense_embedding(matrices):
    weighted_matrix = np.tensordot(list(LABEL_WEIGHTS.values()), matrices, 1)
    vectors, values, _ = np.linalg.svd(weighted_matrix)
    return np.sqrt(NODE_COUNT) * vectors[:, :RANK] * values[:RANK] / values[0]


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_match_a_dense_evaluation_of_the_formulas(tiny_tiles, kind):
    edges = sample_labeled_graph(kind, tuple(LABEL_WEIGHTS), NODE_COUNT).edges
    matrices = build_label_matrices(edges, kind)
    embedding = compute_dense_embedding(matrices)
    distances = np.linalg.norm(embedding[:, None] - embedding, axis=2)
    kernel = np.clip(2 - distances / EPS, 0, 1)
    edge_weights = kernel @ matrices.sum(axis=0)
    expected_labels = kernel @ matrices / (EPS + edge_weights)
    frequencies = matrices.sum(axis=(1, 2)) / matrices.sum()
    expected_labels += frequencies[:, None, None] * (1 - expected_labels.sum(axis=0))
    expected_edges = edge_weights / (EPS + kernel.sum(axis=1, keepdims=True))
    if kind == "undirected":
        expected_labels = symmetrize(expected_labels)
        expected_edges = symmetrize(expected_edges)
    pairs = np.argwhere(~np.eye(NODE_COUNT, dtype=bool))

    model = dg.LabelPredictor("paper", rank=RANK, eps=EPS, label_weights=LABEL_WEIGHTS)
    model.fit(dg.read_edges(edges, kind=kind, label="label"))

    np.testing.assert_allclose(abs(model.embedding_.compute()), abs(embedding), atol=5e-3)
    np.testing.assert_allclose(
        model.predict_proba(pairs), expected_labels[:, *pairs.T].T, atol=3e-3
    )
    np.testing.assert_allclose(model.edge_probability(pairs), expected_edges[*pairs.T], atol=3e-3)
    assert model.label_structure_


def test_graph_without_labels_gives_only_edge_probabilities():
    block_model = dg.BlockModel(600, 100, blocks=2)
    model = dg.LabelPredictor("paper", rank=2).fit(block_model.edges())
    pairs = np.argwhere(np.tri(600, k=-1))
    correlation = np.corrcoef(model.edge_probability(pairs), block_model.probability(pairs))[0, 1]
    assert correlation > 0.8
    with pytest.raises(ValueError, match="no labels"):
        model.predict(pairs)


@pytest.mark.parametrize(
    ("label_weights", "message"),
    [
        ([1, 2], "must be a dict"),
        ({"a": 1, "b": [1, 2]}, "must be a dict"),
        ({"a": 1}, "no weight for the label 'b'"),
        ({"a": 1, "b": "heavy"}, r"label_weights\['b'\]"),
        ({"a": 0, "b": 0}, "non-zero value"),
    ],
)
def test_invalid_label_weights_are_rejected(label_weights, message):
    with pytest.raises(ValueError, match=message):
        dg.LabelPredictor("paper", label_weights=label_weights).fit([(1, 2), (2, 3)], ["a", "b"])
