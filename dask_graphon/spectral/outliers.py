"""A cap on the few edge weights that are large enough to dominate the spectrum."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dask_graphon.graph.graph import Graph
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kinds import BySide, GraphKind
from dask_graphon.runtime.context import ExecutionContext

_EXPONENTS = np.arange(-148, 129)  # of positive float32 values, as `np.frexp` defines them
# An outlier exceeds these multiples of the root mean square and of the norm of the other weights.
_MIN_RMS_RATIO = 1000
_MIN_NORM_RATIO = 4
# More outliers than both limits allow are a part of the distribution, and are not capped.
_MAX_OUTLIER_FRACTION = 0.001
_MAX_OUTLIER_COUNT = 10
# Beyond this multiple of their norm, the other weights are lost to rounding, so more are capped.
_EXTREME_NORM_RATIO = 10_000
_MAX_EXTREME_FRACTION = 0.05
_BATCH_SIZE = 1 << 20  # in entries


@dataclass(frozen=True)
class CappedWeights:
    matrices: BySide[TiledMatrix]
    unit: float  # the weight that a value of 1 stands for; if any is capped, also the cap
    outlier_count: int = 0


def cap_outlier_weights(context: ExecutionContext, graph: Graph) -> CappedWeights:
    """Return the graph's matrices, with outliers lowered to the power of two above the rest."""
    unchanged = CappedWeights(graph.matrices, graph.weight_unit)
    if not graph.weighted:
        return unchanged
    matrix = graph.matrices.source
    block_histograms = context.map_tasks(partial(_compute_histogram, matrix), matrix.blocks)
    histogram = np.sum(block_histograms, axis=0)
    if graph.kind is GraphKind.UNDIRECTED:  # each edge is stored twice
        histogram /= 2
    bin_counts, bin_square_sums = histogram
    is_occupied = bin_counts > 0
    exponents = _EXPONENTS[is_occupied]
    cumulative_counts = bin_counts[is_occupied].cumsum()
    cumulative_square_sums = bin_square_sums[is_occupied].cumsum()
    for index in range(len(exponents) - 1):
        inlier_count = cumulative_counts[index]
        outlier_count = cumulative_counts[-1] - inlier_count
        min_outlier = math.ldexp(0.5, int(exponents[index + 1]))
        norm_ratio = min_outlier / math.sqrt(cumulative_square_sums[index])
        if _are_outliers(outlier_count, inlier_count, norm_ratio):
            cap = math.ldexp(1, int(exponents[index]))
            matrices = graph.matrices.map(partial(replace, value_cap=cap))
            return CappedWeights(matrices, cap * graph.weight_unit, round(outlier_count))
    return unchanged


def _are_outliers(outlier_count: float, inlier_count: float, norm_ratio: float) -> bool:
    """Return whether to cap. `norm_ratio` is the smallest outlier over the norm of the inliers."""
    if norm_ratio <= max(_MIN_NORM_RATIO, _MIN_RMS_RATIO / math.sqrt(inlier_count)):
        return False
    is_extreme = norm_ratio > _EXTREME_NORM_RATIO
    max_fraction = _MAX_EXTREME_FRACTION if is_extreme else _MAX_OUTLIER_FRACTION
    max_count = max(_MAX_OUTLIER_COUNT, max_fraction * (outlier_count + inlier_count))
    return outlier_count <= min(max_count, inlier_count)


def _compute_histogram(matrix: TiledMatrix, block: int) -> np.ndarray:
    """Return the count and the sum of squares of the positive values with each binary exponent."""
    histogram = np.zeros((2, len(_EXPONENTS)))
    counts, square_sums = histogram
    for group in matrix.column_groups:
        values = np.asarray(matrix.read_tile(block, group).values)
        for start in range(0, len(values), _BATCH_SIZE):
            batch = values[start : start + _BATCH_SIZE]
            batch = batch[batch > 0]
            _, exponents = np.frexp(batch)
            bins = exponents - _EXPONENTS.min()
            counts += np.bincount(bins, minlength=len(_EXPONENTS))
            square_sums += np.bincount(bins, np.square(batch, dtype=float), len(_EXPONENTS))
    return histogram
