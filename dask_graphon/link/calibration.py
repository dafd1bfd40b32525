"""The curve from a low-rank score to a probability, corrected on held-out edges.

An *estimate* is a score after USVT's link function, without the upper limit of 1.
"""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

from dask_graphon.learning.logistic import evaluate_offsets, fit_logistic_regression
from dask_graphon.link.fallback import compute_significant_gain
from dask_graphon.link.low_rank_features import recover_low_rank_scores
from dask_graphon.link.training_set import TrainingSet
from dask_graphon.spectral.scorer import LowRankScorer

_MIN_ESTIMATE = 1e-30  # keeps logarithms finite
_MAX_UNVERIFIED_PROBABILITY = 0.98  # only held-out edges can justify a higher one
_LOWER_TAIL_SHRINKAGE = 0.5

# The curve's points form a geometric sequence of estimates.
_GRID_START_DENSITY_FRACTION = 1e-4
_GRID_STOP = 4.0
_GRID_RATIO = 1.1

_CENTRAL_KNOT_QUANTILES = np.array([0.25, 0.5, 0.75])
_TAIL_EDGE_COUNTS = 8 * 4.0 ** np.arange(12)  # the number of edges beyond each knot of a tail
_TAIL_DIVISOR = 6  # a tail has fewer than the total number of edges divided by this


def fit_calibration_curve(
    low_rank: LowRankScorer, examples: TrainingSet | None
) -> list[list[float]]:
    """Return the scores and the probabilities of an increasing, piecewise linear curve.

    The curve is USVT's link function, corrected where `examples` contradict it.
    """
    grid = _build_grid(low_rank.factors.density)
    logits = _compute_base_logits(grid)
    if examples is not None:
        logits = _fit_logits(low_rank, examples, grid)
    probabilities = expit(isotonic_regression(logits).x)
    return [low_rank.link.invert(grid).tolist(), probabilities.tolist()]


def _build_grid(density: float) -> np.ndarray:
    start = _GRID_START_DENSITY_FRACTION * density
    exponents = np.arange(np.log(_GRID_STOP / start) / np.log(_GRID_RATIO))
    return np.union1d(start * _GRID_RATIO**exponents, [_MAX_UNVERIFIED_PROBABILITY])


def _fit_logits(low_rank: LowRankScorer, examples: TrainingSet, grid: np.ndarray) -> np.ndarray:
    """Return the log odds at `grid`, corrected by a linear spline in the log of the estimate."""
    scores = recover_low_rank_scores(examples.features, low_rank.factors.density)
    estimates = low_rank.link.without_ceiling().apply(scores).clip(_MIN_ESTIMATE)
    log_knots = np.log(_choose_knots(estimates, examples))

    base_offsets = _compute_base_logits(estimates) + examples.offsets
    base_fit = evaluate_offsets(examples.is_edge, base_offsets)
    prior_offsets = _compute_prior_logits(estimates, log_knots) + examples.offsets
    basis = _compute_spline_basis(estimates, log_knots)
    fit = fit_logistic_regression(basis, examples.is_edge, prior_offsets)
    if compute_significant_gain(fit, base_fit, examples) <= 0:
        return _compute_base_logits(grid)
    intercept = fit.coefficients[0]
    corrections = fit.coefficients[1:] @ _compute_spline_basis(grid, log_knots)
    logits: np.ndarray = _compute_prior_logits(grid, log_knots) + intercept + corrections
    return logits


def _compute_base_logits(estimates: np.ndarray) -> np.ndarray:
    logits: np.ndarray = logit(estimates.clip(_MIN_ESTIMATE, _MAX_UNVERIFIED_PROBABILITY))
    return logits


def _compute_prior_logits(estimates: np.ndarray, log_knots: np.ndarray) -> np.ndarray:
    """Return the base log odds, flattened below the first knot, where differences are noise."""
    distances = np.maximum(log_knots.min() - np.log(estimates), 0)
    logits: np.ndarray = _compute_base_logits(estimates) + _LOWER_TAIL_SHRINKAGE * distances
    return logits


def _compute_spline_basis(estimates: np.ndarray, log_knots: np.ndarray) -> np.ndarray:
    """Return a row for each interval between knots, which rises from 0 to 1 over that interval."""
    starts = log_knots[:-1, None]
    widths = np.diff(log_knots)[:, None]
    basis: np.ndarray = ((np.log(estimates) - starts) / widths).clip(0, 1)
    return basis


def _choose_knots(estimates: np.ndarray, examples: TrainingSet) -> np.ndarray:
    """Return quantiles of `estimates` that are densest in both tails.

    An example's weight is the mean of its observed and its expected number of edges.
    """
    represented_pair_counts = np.where(examples.is_edge, 1, np.exp(examples.offsets))
    expected_counts = represented_pair_counts * estimates.clip(max=1)
    edge_counts = np.where(examples.is_edge, 1 + expected_counts, expected_counts) / 2
    order = np.argsort(estimates)
    cumulative_counts = edge_counts[order].cumsum()
    total_count = cumulative_counts[-1]
    tail_counts = _TAIL_EDGE_COUNTS[total_count / _TAIL_DIVISOR > _TAIL_EDGE_COUNTS]
    central_counts = _CENTRAL_KNOT_QUANTILES * total_count
    knot_counts = np.r_[tail_counts, central_counts, total_count - tail_counts]
    return np.unique(estimates[order][np.searchsorted(cumulative_counts, knot_counts)])
