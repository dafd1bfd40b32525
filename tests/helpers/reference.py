"""Reference implementations in dense NumPy, and graphs whose probabilities are known."""

import numpy as np
import scipy.sparse as sp

import dask_graphon as dg
from dask_graphon.kinds import Side

GRAPHONS = ["flat", "blocks", "communities", "disassortative", "min", "product", "distance", "hubs"]
TRUE_RANKS = {
    "flat": 1,
    "blocks": 4,
    "communities": 4,
    "disassortative": 4,
    "product": 1,
    "hubs": 4,
}

_SMOOTH_GRAPHONS = {
    "flat": lambda x, y: np.ones_like(x * y),
    "min": np.minimum,
    "product": np.multiply,
    "distance": lambda x, y: abs(x - y),
}
_BLOCK_COUNT = 4
_PARETO_SHAPE = 1.5
_MAX_HUB_WEIGHT = 40
_MAX_TRUNCATION_RANK = 16


def compute_graphon(name, source_count, rng, target_count=None):
    """Return a graphon's unscaled values at random positions, symmetric if no `target_count`."""

    def draw_for_both_sides(draw):
        source_values = draw(source_count)
        target_values = source_values if target_count is None else draw(target_count)
        return source_values[:, None], target_values

    source_positions, target_positions = draw_for_both_sides(rng.random)
    if name in _SMOOTH_GRAPHONS:
        return _SMOOTH_GRAPHONS[name](source_positions, target_positions)

    source_blocks, target_blocks = draw_for_both_sides(
        lambda size: rng.integers(_BLOCK_COUNT, size=size)
    )
    if name == "blocks":
        block_rates = rng.random((_BLOCK_COUNT, _BLOCK_COUNT))
        if target_count is None:
            block_rates = mirror_upper_triangle(block_rates)
        return block_rates[source_blocks, target_blocks]

    is_within_block = source_blocks == target_blocks
    if name == "disassortative":
        return 1 - np.where(is_within_block, 0.9, 0)
    rates = 0.3 + np.where(is_within_block, 2.8, 0)
    if name == "hubs":
        source_weights = _compute_hub_weights(source_positions)
        target_weights = _compute_hub_weights(target_positions)
        return source_weights * target_weights * rates
    return rates


def _compute_hub_weights(positions):
    return np.minimum((1 - positions) ** (-1 / _PARETO_SHAPE), _MAX_HUB_WEIGHT)


def mirror_upper_triangle(matrix):
    """Return the symmetric matrix that has the upper triangle of `matrix`."""
    return np.triu(matrix) + np.triu(matrix, 1).T


def sample_graph(name, n, degree, seed=0):
    """Return the probabilities of an undirected graph, and an adjacency matrix drawn from them."""
    rng = np.random.default_rng(seed)
    rates = compute_graphon(name, n, rng)
    probabilities = np.clip(rates * degree / rates.sum(axis=1).mean(), 0, 1)
    np.fill_diagonal(probabilities, 0)
    upper_triangle = np.triu(rng.random((n, n)) < probabilities, 1)
    return probabilities, (upper_triangle | upper_triangle.T).astype(float)


def sample_two_sided_graph(name, shape, degree, seed=0, directed=False):
    """Return the probabilities and an adjacency matrix of a directed or bipartite graph.

    Sources and targets have independent latent positions. `degree` is the larger side's mean.
    """
    rng = np.random.default_rng(seed)
    source_count, target_count = shape
    rates = compute_graphon(name, source_count, rng, target_count)
    probabilities = np.clip(rates * degree * max(shape) / rates.sum(), 0, 1)
    if directed:
        np.fill_diagonal(probabilities, 0)
    return probabilities, (rng.random(shape) < probabilities).astype(float)


def read_matrix(adjacency, **options):
    """Return the graph of a dense adjacency matrix. `options` are passed to `read_edges`."""
    return dg.read_edges(sp.csr_array(adjacency), **options)


def clip_estimate(estimate, loops=False, ceiling=1):
    """Return `estimate` clipped to [0, `ceiling`], with a zero diagonal unless `loops` is true."""
    estimate = np.clip(estimate, 0, ceiling)
    if not loops:
        np.fill_diagonal(estimate, 0)
    return estimate


def truncate_svd(matrix, rank):
    """Return the best approximation of `matrix` that has the given rank."""
    left_vectors, singular_values, right_vectors = np.linalg.svd(matrix, full_matrices=False)
    return (left_vectors[:, :rank] * singular_values[:rank]) @ right_vectors[:rank]


def compute_best_truncation_error(probabilities, adjacency):
    """Return the lowest squared error of a truncated eigendecomposition, over the small ranks."""
    eigenvalues, eigenvectors = np.linalg.eigh(adjacency)
    order = np.argsort(-abs(eigenvalues))
    errors = []
    for rank in range(1, _MAX_TRUNCATION_RANK + 1):
        vectors = eigenvectors[:, order[:rank]]
        estimate = clip_estimate((vectors * eigenvalues[order[:rank]]) @ vectors.T)
        errors.append(((estimate - probabilities) ** 2).sum())
    return min(errors)


def compute_dense_scores(model):
    """Return the low-rank score of every pair, from the model's public embeddings."""
    source_factors = model.embedding_.compute().astype(float)
    target_factors = getattr(model, "target_embedding_", model.embedding_).compute()
    return (source_factors * np.sign(model.eigenvalues_)) @ target_factors.T


def compute_dense_probabilities(model):
    """Return the documented link function applied to the score of every pair."""
    summary = model.summary()
    shifted_scores = compute_dense_scores(model) - summary["link"]["shift"]
    tail_width = summary["link"]["tail_width"]
    tail_values = tail_width**2 / (2 * tail_width - np.minimum(shifted_scores, tail_width))
    values = np.where(shifted_scores >= tail_width, shifted_scores, tail_values)
    max_value = np.inf if summary["weighted"] else 1
    return clip_estimate(values, loops=summary["kind"] == "bipartite", ceiling=max_value)


def read_stored_entries(graph, side=Side.SOURCE):
    """Yield `((row id, column id), weight)` for each entry of the matrix whose rows are `side`."""
    matrix = graph.matrices[side]
    row_ids = graph.indexes[side].numpy.tolist()
    column_ids = graph.indexes[side.opposite].numpy.tolist()
    for block in matrix.blocks:
        for column_group in matrix.column_groups:
            tile = matrix.read_stored_tile(block, column_group)
            row_offsets, entry_counts = tile.rows.T
            rows = np.repeat(row_offsets, entry_counts) + matrix.row_bounds[block]
            columns = tile.indices + matrix.get_column_range(column_group).start
            weights = 1 if tile.values is None else tile.values
            for row, column, weight in np.broadcast(rows, columns, weights):
                yield (row_ids[row], column_ids[column]), weight * graph.weight_unit


def read_stored_edges(graph):
    """Return the sorted id pairs of the stored entries."""
    return sorted(pair for pair, _ in read_stored_entries(graph))


def read_stored_matrix(graph, side=Side.SOURCE):
    """Return the weight of each stored id pair, and assert that no pair is stored twice."""
    entries = list(read_stored_entries(graph, side))
    weights_by_pair = dict(entries)
    assert len(weights_by_pair) == len(entries)
    return weights_by_pair


def read_stored_labels(graph):
    """Return the label of each stored id pair, or None for an unlabeled edge."""
    labels_by_code = [None, *graph.classes]
    return {pair: labels_by_code[int(code)] for pair, code in read_stored_matrix(graph).items()}


def list_both_directions(pairs):
    """Return the sorted entries that an undirected graph stores for `pairs`."""
    edges = {(source, target) for source, target in pairs if source != target}
    return sorted(edges | {(target, source) for source, target in edges})
