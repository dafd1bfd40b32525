"""Graphs and tolerances for the tests of searches and queries."""

from itertools import combinations

import numpy as np

FLOAT32_TOLERANCE = {"rtol": 2e-5, "atol": 1e-6}


def make_cliques(node_count, clique_size, kept_fraction=1.0):
    """Return the edges of disjoint cliques, whose nodes have many tied scores."""
    first_nodes = np.arange(0, node_count, clique_size)[:, None, None]
    clique_edges = np.array(list(combinations(range(clique_size), 2)))
    edges = (first_nodes + clique_edges).reshape(-1, 2)
    return edges[np.random.default_rng(0).random(len(edges)) < kept_fraction]
