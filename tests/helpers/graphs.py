"""Random graphs of each kind, with known probabilities."""

import numpy as np

from dask_graphon.ingest import tile_writer
from tests.helpers.reference import mirror_upper_triangle, sample_graph, sample_two_sided_graph

KINDS = ["undirected", "directed", "bipartite"]

WRITE_BLOCK = tile_writer._write_block

# A pair within a group is a training edge or a test edge if its uniform draw is below these.
_TRAINING_BOUND = 0.72
_TEST_BOUND = 0.8


def sample_graph_of_kind(kind, name="communities", degree=25, n=240, seed=0):
    """Return the probabilities and an adjacency matrix. A bipartite graph has `n // 2` targets."""
    if kind == "undirected":
        return sample_graph(name, n, degree, seed)
    is_directed = kind == "directed"
    target_count = n if is_directed else n // 2
    return sample_two_sided_graph(name, (n, target_count), degree, seed, is_directed)


def sample_adjacency(kind, name="communities", degree=25, node_count=240):
    """Return only the adjacency matrix of `sample_graph_of_kind`."""
    _, adjacency = sample_graph_of_kind(kind, name, degree, node_count)
    return adjacency


def add_random_weights(adjacency, kind, distribution="exponential", *parameters):
    """Return `adjacency` times weights drawn by the NumPy generator's `distribution` method."""
    draw_weights = getattr(np.random.default_rng(1), distribution)
    weights = draw_weights(*parameters, size=adjacency.shape)
    if kind == "undirected":
        weights = mirror_upper_triangle(weights)
    return adjacency * weights


def compute_squared_error(estimate, expected):
    return ((estimate - expected) ** 2).sum()


def compute_relative_error(estimate, expected):
    """Return the Frobenius norm of the error, divided by that of `expected`."""
    return np.linalg.norm(estimate - expected) / np.linalg.norm(expected)


def make_overlapping_communities(kind, n=700, seed=0):
    """Return the training and the test matrix of a graph with many small, dense groups."""
    rng = np.random.default_rng(seed)
    group_count = n // 2
    membership_probability = 3 / n * 2  # 3 groups for each node, on average
    source_memberships = rng.random((n, group_count)) < membership_probability
    target_memberships = source_memberships
    if kind == "bipartite":
        target_memberships = rng.random((n - 100, group_count)) < membership_probability
    draws = rng.random((n, len(target_memberships)))
    if kind == "undirected":
        draws = mirror_upper_triangle(draws)
    has_common_group = source_memberships.astype(float) @ target_memberships.T > 0
    if kind != "bipartite":
        np.fill_diagonal(has_common_group, False)
    is_training = draws < _TRAINING_BOUND
    is_test = ~is_training & (draws < _TEST_BOUND)
    return has_common_group & is_training, has_common_group & is_test
