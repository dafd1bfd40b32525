"""Stores of every released format still open. The stored fixtures are never regenerated."""

from itertools import combinations

import numpy as np
import pytest

import dask_graphon as dg
from tests.helpers.paths import STORES_DIRECTORY
from tests.helpers.reference import list_both_directions, read_stored_edges, read_stored_matrix

FORMAT_1_DIRECTORY = STORES_DIRECTORY / "format-1"
FORMAT_2_DIRECTORY = STORES_DIRECTORY / "format-2"


def make_bridged_cliques():
    """Return the edges of two cliques of 12 nodes and of a bridge, without the edge (0, 1)."""
    edges = [*combinations(range(12), 2), *combinations(range(12, 24), 2), (0, 23)]
    edges.remove((0, 1))
    return edges


def make_ring_lattice():
    """Return the edges from each of 70 nodes to the next three, without the edge (0, 1)."""
    edges = {(node, (node + offset) % 70) for node in range(70) for offset in (1, 2, 3)}
    return edges - {(0, 1)}


def list_best_pairs(model, link_count):
    links = model.best_links(link_count).compute()
    return links[["src", "dst"]].values.tolist()


def test_format_1_graph_has_all_its_integer_edges():
    graph = dg.open_graph(FORMAT_1_DIRECTORY / "graph")
    edges = [(3 * source - 5, 3 * target - 5) for source, target in make_bridged_cliques()]
    assert read_stored_edges(graph) == list_both_directions(edges)


def test_format_1_model_has_all_its_string_edges():
    graph = dg.open_graph(FORMAT_1_DIRECTORY / "model")
    edges = [(f"é{source}", f"é{target}") for source, target in make_bridged_cliques()]
    assert read_stored_edges(graph) == list_both_directions(edges)


def test_format_1_model_predicts_the_missing_edge():
    model = dg.load(FORMAT_1_DIRECTORY / "model")
    assert model.rank_ == 2
    assert model.probability("é2", "é3") > 0.9
    assert model.probability("é2", "é14") < 0.1
    assert list_best_pairs(model, 1) == [["é0", "é1"]]


def test_format_2_link_model_has_all_its_edges():
    graph = dg.open_graph(FORMAT_2_DIRECTORY / "links")
    assert set(read_stored_matrix(graph)) == make_ring_lattice()


def test_format_2_link_model_predicts_the_missing_edge():
    model = dg.load(FORMAT_2_DIRECTORY / "links")
    assert model.uses_paths_
    assert model.probability(5, 6) > 0.5
    assert model.probability(0, 30) < 0.05
    assert list_best_pairs(model, 1) == [[0, 1]]


@pytest.mark.parametrize("store_name", ["labels", "paper"])
def test_format_2_label_model_predicts_labels(store_name):
    model = dg.load(FORMAT_2_DIRECTORY / store_name)
    assert model.predict([("u0", 0), ("u0", 1)]).tolist() == ["like", "hate"]


def test_format_2_weighted_model_folds_in_a_new_node():
    model = dg.load(FORMAT_2_DIRECTORY / "weighted")
    new_edges = [(99, target, 8 if target % 2 == 0 else 2) for target in range(30)]
    weights = model.new_nodes(new_edges).predict_proba([(0, 2), (0, 1), (99, 2)])
    np.testing.assert_allclose(weights, [8, 2, 8], rtol=0.1)
