"""The test of whether path features improve on the low-rank estimate for held-out edges."""

import numpy as np

from dask_graphon.learning.logistic import LogisticFit, fit_logistic_regression
from dask_graphon.link.low_rank_features import SCORE_FEATURE
from dask_graphon.link.training_set import TrainingSet

_MAX_EXAMPLES = 100_000
_LATTICE_MARGIN = 0.25  # in nats for each held-out edge
_MIN_PATH_GAIN = 0.02  # in the same unit
# In a denser graph, three-step paths count nearly every edge but the pair's, and so leak the label.
_MAX_DENSITY = 0.3
_HINGE_QUANTILES = np.linspace(0.1, 0.9, 5)
_NOISE_MARGIN = 2.5  # multiplies the square root of the number of added coefficients
_MIN_SQUARED_RESIDUALS = 1e-9
_DEVIATION_SMOOTHING = 1e-6


def should_use_paths(path_gain: float, density: float) -> bool:
    """Return whether to train a network, given the result of `estimate_path_gain`."""
    return path_gain >= _MIN_PATH_GAIN and density <= _MAX_DENSITY


def estimate_path_gain(examples: TrainingSet) -> float:
    """Return what paths add to the log likelihood of a held-out edge, beyond sampling noise.

    In a lattice, the other features carry the same information as the paths. So the result is at
    least what all the features add to the low-rank score alone, minus a wide margin.
    """
    stride = len(examples.is_edge) // _MAX_EXAMPLES + 1
    sample = examples.select(slice(None, None, stride))
    score_only, without_paths, full = _fit_nested_models(sample)
    gain_over_others = compute_significant_gain(full, without_paths, sample)
    gain_over_score = compute_significant_gain(full, score_only, sample)
    edge_count = max(int(np.count_nonzero(sample.is_edge)), 1)
    return max(gain_over_others / edge_count, gain_over_score / edge_count - _LATTICE_MARGIN, 0)


def compute_significant_gain(
    full: LogisticFit, nested: LogisticFit, examples: TrainingSet
) -> float:
    """Return the gain in log likelihood, minus what the added coefficients could gain by noise."""
    added_count = len(full.coefficients) - len(nested.coefficients)
    # A pair that is sampled many times, as in a small or dense graph, inflates the gain from noise.
    residuals = examples.is_edge.astype(float) - nested.probabilities
    _, pair_indices = np.unique(examples.pair_keys, return_inverse=True)
    pair_residuals = np.bincount(pair_indices, residuals)
    squared_residuals = max(residuals @ residuals, _MIN_SQUARED_RESIDUALS)
    inflation = max(pair_residuals @ pair_residuals / squared_residuals, 1)
    noise_gain = inflation * (added_count / 2 + _NOISE_MARGIN * np.sqrt(added_count))
    return float(full.log_likelihood - nested.log_likelihood - noise_gain)


def _fit_nested_models(examples: TrainingSet) -> list[LogisticFit]:
    """Fit the low-rank score, then add the features that are not paths, and then the paths."""
    is_edge = examples.is_edge
    offsets = examples.offsets.astype(float)
    log_odds = np.log((np.count_nonzero(is_edge) + 1) / (np.count_nonzero(~is_edge) + 1))
    offsets += log_odds - offsets.mean()
    groups = _split_feature_groups(examples)
    design = _standardize_rows(np.vstack(groups))

    # Each model starts from the optimum of the one nested in it, so its likelihood is no lower.
    fits = []
    coefficients = np.zeros(1)  # the intercept
    feature_count = 0
    for group in groups:
        feature_count += len(group)
        start = np.pad(coefficients, (0, len(group)))
        fit = fit_logistic_regression(design[:feature_count], is_edge, offsets, start)
        fits.append(fit)
        coefficients = fit.coefficients
    return fits


def _split_feature_groups(examples: TrainingSet) -> list[np.ndarray]:
    """Return the features of the low-rank score, the other features, and the path features."""
    features = examples.features
    scores = features[SCORE_FEATURE]
    # Paths must not gain by merely recalibrating the score, so every model has these hinges.
    knots = np.quantile(scores, _HINGE_QUANTILES)
    hinges = np.maximum(scores - knots[:, None], 0)
    non_path_features = np.delete(features, examples.path_feature_rows, axis=0)
    other_features = non_path_features[SCORE_FEATURE + 1 :]
    return [np.vstack([scores, hinges]), other_features, features[examples.path_feature_rows]]


def _standardize_rows(features: np.ndarray) -> np.ndarray:
    means = features.mean(axis=1, keepdims=True, dtype=float)
    deviations = features.std(axis=1, keepdims=True, dtype=float)
    standardized: np.ndarray = (features - means) / (deviations + _DEVIATION_SMOOTHING)
    return standardized
