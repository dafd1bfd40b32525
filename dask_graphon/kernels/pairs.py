"""Low-rank scores of listed node pairs.

Pair `i` consists of the rows `source_factors[source_indices[i]]` and
`target_factors[target_indices[i]]`. The factors are C-contiguous float32 arrays of `rank` columns.
"""

import numpy as np

from dask_graphon.kernels.jit import kernel
from dask_graphon.kernels.link_function import compute_probability
from dask_graphon.kernels.simd import LANES, load, make_zeros, prefetch, sum_lanes, widen_lanes

# Both distances are in pairs.
_SCORE_PREFETCH_DISTANCE = 16
_PRODUCT_PREFETCH_DISTANCE = 2

_compute_probability = kernel(compute_probability)


@kernel
def score_pairs(
    source_factors: np.ndarray,
    source_indices: np.ndarray,
    target_factors: np.ndarray,
    target_indices: np.ndarray,
    signs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each pair's `sum(signs * source_row * target_row)` to `out` (pairs,).

    `signs` is (rank,) float64. Every term is exact, so (u, v) and (v, u) get the same score.
    """
    rank = source_factors.shape[1]
    vectorized_stop = rank - rank % LANES
    for pair in range(len(out)):
        upcoming_pair = min(pair + _SCORE_PREFETCH_DISTANCE, len(out) - 1)
        for column in range(0, rank, LANES):
            prefetch(source_factors, source_indices[upcoming_pair] * rank + column)
            prefetch(target_factors, target_indices[upcoming_pair] * rank + column)
        source = np.uint64(source_indices[pair])
        target = np.uint64(target_indices[pair])
        lane_totals = widen_lanes(make_zeros())
        for column in range(0, vectorized_stop, LANES):
            source_vector = widen_lanes(load(source_factors, source_indices[pair] * rank + column))
            target_vector = widen_lanes(load(target_factors, target_indices[pair] * rank + column))
            lane_totals += source_vector * target_vector * load(signs, column)
        total = sum_lanes(lane_totals)
        for column in range(vectorized_stop, rank):
            total += signs[column] * source_factors[source, column] * target_factors[target, column]
        out[pair] = total


@kernel
def compute_weighted_products(
    source_factors: np.ndarray,
    source_indices: np.ndarray,
    target_factors: np.ndarray,
    target_indices: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Compute each pair's inner products under several weightings of the columns.

    weights: (weightings, rank), padded with zeros to a multiple of LANES columns.
    out: (3, weightings, pairs) output: source with target, source with itself, target with itself.
    """
    rank = source_factors.shape[1]
    padded_rank = weights.shape[1]
    pair_count = len(source_indices)
    padded_rows = np.zeros((2, padded_rank), np.float32)
    for pair in range(pair_count):
        upcoming_pair = min(pair + _PRODUCT_PREFETCH_DISTANCE, pair_count - 1)
        for column in range(0, rank, LANES):
            prefetch(target_factors, target_indices[upcoming_pair] * rank + column)
        source = np.uint64(source_indices[pair])
        target = np.uint64(target_indices[pair])
        for column in range(rank):
            padded_rows[0, column] = source_factors[source, column]
            padded_rows[1, column] = target_factors[target, column]
        for weighting in range(len(weights)):
            products = make_zeros()
            source_squares = make_zeros()
            target_squares = make_zeros()
            for column in range(0, padded_rank, LANES):
                source_vector = load(padded_rows, column)
                target_vector = load(padded_rows, padded_rank + column)
                weight = load(weights, weighting * padded_rank + column)
                products += source_vector * target_vector * weight
                source_squares += source_vector * source_vector * weight
                target_squares += target_vector * target_vector * weight
            out[0, weighting, pair] = sum_lanes(products)
            out[1, weighting, pair] = sum_lanes(source_squares)
            out[2, weighting, pair] = sum_lanes(target_squares)


@kernel
def apply_link_function(
    values: np.ndarray, shift: float, tail_width: float, ceiling: float
) -> None:
    """Replace the scores in the 1-D array `values` by their probabilities, computed in float64."""
    # With a separate output that aliases the input, the compiler would not vectorize this loop.
    for index in range(len(values)):
        values[index] = _compute_probability(np.float64(values[index]), shift, tail_width, ceiling)
