"""Shrinkage: the weight that a kept component receives in the estimate."""

from collections.abc import Callable

import numpy as np

from dask_graphon.linalg.spectrum import OPPOSITE_SIDE, SEARCHED_SIDE, Selection

# Near the noise floor, the correction divides by a cosine that is itself mostly noise.
_MAX_UNSCALING_CORRECTION = 1.25
_MIN_VARIANCE = 1e-30

type NoiseEdge = np.ndarray | float  # the largest or the smallest singular value of the noise
type Shrinkage = Callable[[np.ndarray, NoiseEdge, NoiseEdge], np.ndarray]


def _shrink_optimally(magnitudes: np.ndarray, upper: NoiseEdge, lower: NoiseEdge) -> np.ndarray:
    squared_excess = np.maximum(magnitudes**2 - upper**2, 0)
    weights: np.ndarray = np.sqrt(squared_excess * (1 - (lower / magnitudes) ** 2))
    return weights


def _shrink_hard(magnitudes: np.ndarray, upper: NoiseEdge, lower: NoiseEdge) -> np.ndarray:
    return magnitudes


def _shrink_soft(magnitudes: np.ndarray, upper: NoiseEdge, lower: NoiseEdge) -> np.ndarray:
    weights: np.ndarray = np.maximum(magnitudes - upper, 0)
    return weights


SHRINKAGES: dict[str, Shrinkage] = {
    "optimal": _shrink_optimally,
    "hard": _shrink_hard,
    "soft": _shrink_soft,
}


def shrink_eigenvalues(selection: Selection, columns: np.ndarray, shrinkage: str) -> np.ndarray:
    """Return the weight of each of `columns` in the estimate, with the sign of its eigenvalue."""
    values = selection.values[columns]
    upper = selection.upper_edges[columns]
    lower = selection.lower_edges[columns]
    weights: np.ndarray = np.sign(values) * SHRINKAGES[shrinkage](abs(values), upper, lower)
    return weights


def correct_for_unscaling(
    weights: np.ndarray, selection: Selection, columns: np.ndarray, unscaled_variances: np.ndarray
) -> np.ndarray:
    """Convert optimal `weights` for the scaled matrix into optimal weights for the probabilities.

    Undoing the scaling emphasizes hubs, whose rows are the least noisy. `unscaled_variances` has
    the noise variance in each side's vectors after that. Before it, the variance was that of the
    rows that the vectors occupy on the opposite side.
    """
    magnitudes = abs(selection.values[columns])
    upper = abs(selection.upper_edges[columns])
    lower = abs(selection.lower_edges[columns])
    scaled_variances = np.maximum(np.flipud(selection.variances)[:, columns], _MIN_VARIANCE)
    is_noisier_side = scaled_variances >= np.flipud(scaled_variances)
    edge_variances = np.where(is_noisier_side, upper + lower, upper - lower) ** 2 / 4
    weighted_magnitudes = abs(weights) * magnitudes
    squared_true_values = (magnitudes**2 - (upper**2 + lower**2) / 2 + weighted_magnitudes) / 2
    # These are the cosines between the computed vectors and the true ones.
    squared_cosines = weighted_magnitudes / (squared_true_values + edge_variances)
    variance_ratios = np.minimum(unscaled_variances / scaled_variances, 1)
    gains = (1 - (1 - squared_cosines) * variance_ratios) / squared_cosines
    corrections = np.minimum(gains[SEARCHED_SIDE] * gains[OPPOSITE_SIDE], _MAX_UNSCALING_CORRECTION)
    corrected_weights: np.ndarray = weights * corrections
    return corrected_weights
