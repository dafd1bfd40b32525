"""The random-matrix model of sampling noise, whose singular values fill an interval: the bulk."""

from typing import NamedTuple

import numpy as np

from dask_graphon.linalg.spectrum import OPPOSITE_SIDE, SEARCHED_SIDE, OperatorStatistics

_MIN_UNEXPLAINED_LEVERAGE = 0.05
_SPARSITY_CORRECTION = 0.7
_NORMALIZED_OVERSHOOT = 0.005  # relative to the width of the bulk
_MIN_TOTAL_ENERGY = 1e-30


class BulkEdges(NamedTuple):
    """The smallest and the largest singular value of the noise: scalars, or one for each pair."""

    lower: np.ndarray
    upper: np.ndarray


def compute_bulk_edges(deviations: np.ndarray) -> BulkEdges:
    """Return the edges for noise with these standard deviations, whose first axis is the side."""
    searched = deviations[SEARCHED_SIDE]
    opposite = deviations[OPPOSITE_SIDE]
    return BulkEdges(abs(searched - opposite), searched + opposite)


def estimate_bulk_edges(
    statistics: OperatorStatistics,
    variances: np.ndarray,
    sparsity: np.ndarray,
    leverages: np.ndarray,
) -> BulkEdges:
    """Return the edges of a graph's noise, given the variance that the kept components leave."""
    if statistics.is_two_sided:
        # Each component absorbs one node's noise, which is a large fraction of a small side's.
        variances = variances / np.maximum(1 - leverages, _MIN_UNEXPLAINED_LEVERAGE)
    deviations = np.sqrt(np.maximum(variances, 0))
    if statistics.is_normalized:
        # The bulk ends slightly sooner in sparse rows, which the scaling has made more uniform.
        deviations = deviations / (1 + _SPARSITY_CORRECTION * sparsity)
    return compute_bulk_edges(deviations)


def compute_noise_thresholds(statistics: OperatorStatistics, edges: BulkEdges) -> np.ndarray:
    """Return the magnitudes that noise with these `edges` is very unlikely to exceed."""
    # A sparse graph overshoots the edge, unless it is scaled by degrees.
    if statistics.is_normalized:
        overshoot = _NORMALIZED_OVERSHOOT * (edges.upper - edges.lower)
    else:
        overshoot = edges.upper / statistics.mean_degree
    thresholds: np.ndarray = edges.upper * (1 + _compute_edge_fluctuation(statistics)) + overshoot
    return thresholds


def estimate_typical_threshold(statistics: OperatorStatistics, kept_values: np.ndarray) -> float:
    """Return the noise threshold of a typical vector, after removing these eigenvalues."""
    total_energy = max(statistics.total_energy, _MIN_TOTAL_ENERGY)
    unexplained_fraction = 1 - kept_values @ kept_values / total_energy
    # The degree term of a normalized matrix is one more component.
    rank = len(kept_values) + 1 if statistics.is_normalized else len(kept_values)
    leverages = rank / np.array(statistics.sizes)
    variances = statistics.energy * unexplained_fraction
    edges = estimate_bulk_edges(statistics, variances, statistics.sparsity, leverages)
    return float(compute_noise_thresholds(statistics, edges))


def _compute_edge_fluctuation(statistics: OperatorStatistics) -> float:
    """Return four Tracy-Widom units, relative to the upper edge. It matters in small graphs."""
    if not statistics.is_two_sided:
        return float(2 * statistics.sizes[SEARCHED_SIDE] ** (-2 / 3))
    searched_root, opposite_root = np.sqrt(statistics.sizes)
    reciprocal_sum = 1 / searched_root + 1 / opposite_root
    return float(2 * np.cbrt(reciprocal_sum) / (searched_root + opposite_root))
