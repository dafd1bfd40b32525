"""Grouping of vectors into cones around shared axes, in the layout that the search kernels scan."""

import math

import numpy as np

from dask_graphon.kernels.search import LEAF_SIZE, Cones

# Multiplying a row of `Cones.limits` by these signs turns its one lower bound into an upper bound,
# so that a maximum merges rows. Multiplying again restores it.
LIMIT_SIGNS = np.array([1, -1, 1, 1], np.float32)
MAX_NORM_COLUMN = 3  # of `Cones.limits`

_ASSIGNMENT_BATCH_ROWS = 4096
_KMEANS_ITERATIONS = 5
_MIN_CENTROID_NORM = 1e-3  # a shorter sum of unit vectors has no reliable direction


def compute_row_norms(vectors: np.ndarray) -> np.ndarray:
    norms: np.ndarray = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=float))
    return norms


def find_axes(directions: np.ndarray, axis_count: int) -> np.ndarray:
    """Return the centroids of spherical k-means on the unit vectors `directions`."""
    axes = np.empty((axis_count, directions.shape[1]), np.float32)
    max_cosines = np.full(len(directions), -1.0)
    # The initial axes are far apart, so that each community gets one.
    for cone in range(axis_count):
        axes[cone] = directions[max_cosines.argmin()]
        max_cosines = np.maximum(max_cosines, directions @ axes[cone])
    for _ in range(_KMEANS_ITERATIONS):
        is_member = _find_nearest_axes(directions, axes) == np.arange(axis_count)[:, None]
        sums = is_member.astype(np.float32) @ directions
        norms = np.linalg.norm(sums, axis=1, keepdims=True)
        np.divide(sums, norms, out=axes, where=norms > _MIN_CENTROID_NORM)
    return axes


def group_rows_by_cone(vectors: np.ndarray, axes: np.ndarray) -> list[np.ndarray]:
    """Return, for each axis, the indices of the rows nearest to it, by decreasing norm."""
    row_cones = _find_nearest_axes(vectors, axes).astype(np.uint8)
    # Ties are shuffled, so that the search does not favor low ids.
    shuffled_rows = np.random.default_rng(0).permutation(len(vectors))
    rows_by_norm = shuffled_rows[np.argsort(-compute_row_norms(vectors)[shuffled_rows])]
    rows_by_cone = rows_by_norm[np.argsort(row_cones[rows_by_norm], kind="stable")]
    cone_stops = np.cumsum(np.bincount(row_cones, minlength=len(axes)))
    return np.split(rows_by_cone, cone_stops[:-1])


def build_cones(
    vectors: np.ndarray, node_indices: np.ndarray, axes: np.ndarray, cone_rows: list[np.ndarray]
) -> Cones:
    """Pack the `vectors` at `cone_rows`, which are sorted by decreasing norm, into leaves."""
    rank = vectors.shape[1]
    leaf_counts = [math.ceil(len(rows) / LEAF_SIZE) for rows in cone_rows]
    first_leaf = np.cumsum([0, *leaf_counts])
    leaf_count = sum(leaf_counts)
    leaves = np.zeros((leaf_count, rank, LEAF_SIZE), np.float32)
    targets = np.full((leaf_count, LEAF_SIZE), -1)
    limits = np.empty((leaf_count, len(LIMIT_SIGNS)), np.float32)
    for cone, (axis, rows) in enumerate(zip(axes.astype(float), cone_rows, strict=True)):
        if len(rows) == 0:
            continue
        cone_leaves = slice(first_leaf[cone], first_leaf[cone + 1])
        targets[cone_leaves].reshape(-1)[: len(rows)] = node_indices[rows]
        padded_vectors = vectors[np.pad(rows, (0, -len(rows) % LEAF_SIZE), mode="edge")]
        leaves[cone_leaves] = padded_vectors.reshape(-1, LEAF_SIZE, rank).transpose(0, 2, 1)
        limits[cone_leaves] = _compute_leaf_limits(padded_vectors, axis)
    return Cones(first_leaf, limits, leaves, targets)


def _compute_leaf_limits(vectors: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return the rows of `Cones.limits` for one cone, whose `vectors` fill whole leaves."""
    axials = np.einsum("ij,j->i", vectors, axis / np.linalg.norm(axis))
    norms = compute_row_norms(vectors)
    radials = np.sqrt(np.maximum(norms**2 - axials**2, 0))
    leaf_maxima = np.column_stack(
        [values.reshape(-1, LEAF_SIZE).max(axis=1) for values in (axials, -axials, radials, norms)]
    )
    suffix_maxima = np.maximum.accumulate(leaf_maxima[::-1])[::-1]
    limits: np.ndarray = suffix_maxima * LIMIT_SIGNS
    return limits


def _find_nearest_axes(vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    starts = range(0, len(vectors), _ASSIGNMENT_BATCH_ROWS)
    batches = (vectors[start : start + _ASSIGNMENT_BATCH_ROWS] for start in starts)
    return np.concatenate([(batch @ axes.T).argmax(axis=1) for batch in batches])
