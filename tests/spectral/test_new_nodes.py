"""Fold-in: the factors and links of nodes that were not in the fitted graph."""

import numpy as np
import pandas as pd
import pytest

import dask_graphon as dg
from tests.helpers.graphs import (
    KINDS,
    add_random_weights,
    compute_relative_error,
    compute_squared_error,
    sample_adjacency,
    sample_graph_of_kind,
)
from tests.helpers.reference import compute_dense_scores, read_matrix


def list_edges(matrix, row_ids, is_weighted=False):
    """Return the non-zero entries of `matrix` as edges from `row_ids` to column indices."""
    entries = np.argwhere(matrix).tolist()
    if is_weighted:
        return [(row_ids[row], column, matrix[row, column]) for row, column in entries]
    return [(row_ids[row], column) for row, column in entries]


def reverse_edges(edges):
    return [(target, source, *values) for source, target, *values in edges]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("threshold", ["auto", "universal"])
def test_copy_of_a_node_gets_the_same_embedding(tiny_tiles, kind, is_weighted, threshold):
    matrix = sample_adjacency(kind, "hubs", degree=40)
    if is_weighted:
        matrix = add_random_weights(3 * matrix, kind, "uniform")
    graph = read_matrix(matrix, kind=kind, weight=2 if is_weighted else None)
    model = dg.USVT(threshold).fit(graph)
    copy_count = 40
    new_ids = list(range(1000, 1000 + copy_count))

    new_sources = model.new_nodes(list_edges(matrix[:copy_count], new_ids, is_weighted))
    assert new_sources.nodes_.tolist() == new_ids
    expected = model.embedding_[:copy_count].compute()
    assert compute_relative_error(new_sources.embedding_.compute(), expected) < 0.02

    if kind != "undirected":
        incoming_edges = reverse_edges(list_edges(matrix.T[:copy_count], new_ids, is_weighted))
        new_targets = model.new_nodes(incoming_edges)
        expected = model.target_embedding_[:copy_count].compute()
        assert compute_relative_error(new_targets.target_embedding_.compute(), expected) < 0.02


def test_new_nodes_are_estimated_almost_as_well_as_by_a_full_fit():
    probabilities, adjacency = sample_graph_of_kind("undirected", n=900, degree=60)
    known_count = 800
    new_ids = range(known_count, len(adjacency))
    edges = list_edges(adjacency[known_count:], new_ids)
    edges[1::2] = reverse_edges(edges[1::2])  # a new node may be in either column
    model = dg.USVT().fit(read_matrix(adjacency[:known_count, :known_count]))
    pairs = np.array([(source, target) for source in new_ids for target in range(known_count)])
    estimate = model.new_nodes(edges).predict_proba(pairs).reshape(len(new_ids), known_count)

    expected = probabilities[known_count:, :known_count]
    full_scores = compute_dense_scores(dg.USVT().fit(read_matrix(adjacency)))
    full_error = compute_squared_error(full_scores[known_count:, :known_count].clip(0, 1), expected)
    assert compute_squared_error(estimate, expected) < 1.25 * full_error


@pytest.mark.parametrize("kind", KINDS)
def test_top_links_of_new_nodes_match_their_probabilities(tiny_tiles, kind):
    adjacency = sample_adjacency(kind)
    new_ids = ["new-a", "new-b", "new-c"]
    new_rows = adjacency[: len(new_ids)]
    model = dg.USVT().fit(read_matrix(adjacency, kind=kind))
    new_nodes = model.new_nodes(list_edges(new_rows, new_ids))
    links = new_nodes.top_links(5).compute()
    for new_id, row in zip(new_ids, new_rows, strict=True):
        node_links = links[links.src == new_id]
        assert not row[node_links.dst.astype(int)].any()
        assert node_links["rank"].tolist() == [1, 2, 3, 4, 5]
        non_edges = [(new_id, target) for target in np.flatnonzero(row == 0)]
        expected = -np.sort(-new_nodes.predict_proba(non_edges))[:5]
        np.testing.assert_allclose(node_links.probability, expected, rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_pair_queries_distinguish_known_new_and_unknown_ids(tiny_tiles, kind):
    adjacency = sample_adjacency(kind)
    model = dg.USVT().fit(read_matrix(adjacency, kind=kind))
    new_nodes = model.new_nodes(list_edges(adjacency[:3], ["new-a", "new-b", "new-c"]))
    assert new_nodes.probability(3, 4) == model.probability(3, 4)
    probabilities = new_nodes.predict_proba([("new-a", 1), ("new-d", 1)], unknown="nan")
    assert np.isnan(probabilities).tolist() == [False, True]
    with pytest.raises(KeyError, match="new-d"):
        new_nodes.probability("new-d", 1)
    if kind != "bipartite":
        assert new_nodes.probability("new-a", "new-a") == 0
        assert new_nodes.probability("new-a", "new-b") >= 0


def test_new_targets_get_their_top_sources():
    table = pd.DataFrame(np.argwhere(sample_adjacency("bipartite")), columns=["buyer", "product"])
    model = dg.USVT().fit(dg.read_edges(table, kind="bipartite"))
    new_edges = table[table["product"] == 0].assign(product=999)
    new_nodes = model.new_nodes(new_edges[["product", "buyer"]])
    assert new_nodes.target_nodes_.tolist() == [999]
    assert new_nodes.embedding_.shape == (0, model.rank_)
    with pytest.raises(ValueError, match="side='target'"):
        new_nodes.top_links()
    links = new_nodes.top_links(4, side="target").compute()
    expected_links = model.top_links(4, [0], side="target").compute()
    assert set(links.dst) == {999}
    assert links.src.tolist() == expected_links.src.tolist()
    with pytest.raises(ValueError, match="in the model already"):
        model.new_nodes(table)
