"""An order of the nodes in which those with similar embeddings are adjacent."""

from functools import partial

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import cdist

from dask_graphon.analysis.clustering import fit_centroids, sample_rows
from dask_graphon.graph.row_partitioning import split_row_batches, split_row_ranges
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import NodeFactors

_SAMPLED_ROWS = 6000
_MAX_CENTROIDS = 48
_KMEANS_ITERATIONS = 5
_MIN_SAVING = 1e-9
_OFFSET_DIVISOR = 10  # keeps a node's position close to that of its centroid


def order_nodes(context: ExecutionContext, nodes: NodeFactors) -> np.ndarray:
    """Return node indices, ordered along a short path through k-means centroids."""
    sample = sample_rows(nodes, _SAMPLED_ROWS)
    column_scales = _compute_column_scales(sample)
    points = _compute_points(sample, column_scales)
    centroid_count = min(_MAX_CENTROIDS, len(np.unique(points, axis=0)))
    centroids = fit_centroids(points, centroid_count, seed=0, max_iterations=_KMEANS_ITERATIONS)
    if len(centroids) == 1:
        return np.arange(len(nodes))
    path = centroids[_find_short_path(centroids)]
    if abs(path[0, 0]) > abs(path[-1, 0]):  # the path should lead from low degrees to high ones
        path = path[::-1]
    compute_positions = partial(_compute_path_positions, nodes, column_scales, path)
    positions = context.map_tasks(compute_positions, split_row_ranges(len(nodes)))
    return np.argsort(np.concatenate(positions), kind="stable")


def _compute_column_scales(sample: np.ndarray) -> np.ndarray:
    """With these scales, nodes are as far apart as their rows of the estimate, up to a factor."""
    column_norms = np.linalg.norm(sample.astype(float), axis=0)  # large weights overflow float32
    mean_row_norm = np.linalg.norm(sample * column_norms, axis=1).mean()
    scales: np.ndarray = (column_norms / (mean_row_norm or 1)).astype(np.float32)
    return scales


def _compute_points(rows: np.ndarray, column_scales: np.ndarray) -> np.ndarray:
    """Scale the columns, and shorten long rows so that hubs do not take all of the centroids."""
    scaled_rows = rows * column_scales
    norms = np.linalg.norm(scaled_rows, axis=1, keepdims=True)
    points: np.ndarray = scaled_rows / (norms + np.float32(2))
    return points


def _find_short_path(points: np.ndarray) -> np.ndarray:
    """Start from the order of a dendrogram's leaves, and improve it by 2-opt moves."""
    # A dummy point at distance 0 from all the others turns the open path into a tour.
    dummy_index = len(points)
    distances = np.pad(cdist(points, points), (0, 1))
    leaves = leaves_list(linkage(points, "average", optimal_ordering=True))
    tour = np.r_[dummy_index, leaves, dummy_index]
    while True:
        starts = tour[:-1]
        ends = tour[1:]
        lengths = distances[starts, ends]
        new_lengths = distances[np.ix_(starts, starts)] + distances[np.ix_(ends, ends)]
        savings = np.triu(lengths[:, None] + lengths - new_lengths, 1)
        first, last = np.unravel_index(savings.argmax(), savings.shape)
        if savings[first, last] < _MIN_SAVING:
            return np.asarray(tour[1:-1])
        tour[first + 1 : last + 1] = tour[last:first:-1].copy()


def _compute_path_positions(
    nodes: NodeFactors, column_scales: np.ndarray, path: np.ndarray, row_range: slice
) -> np.ndarray:
    """Return the index of each node's nearest centroid, plus its offset along the path there."""
    tangents = np.gradient(path, axis=0)
    half_squared_norms = (path**2).sum(axis=1) / 2
    positions = []
    for rows in split_row_batches(row_range, 16 * (path.shape[1] + len(path))):
        points = _compute_points(nodes.factors[rows], column_scales)
        nearest = (points @ path.T - half_squared_norms).argmax(axis=1)
        offsets = np.einsum("ij,ij->i", points - path[nearest], tangents[nearest]).astype(float)
        positions.append(nearest + offsets / _OFFSET_DIVISOR)
    return np.concatenate(positions)
