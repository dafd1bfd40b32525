"""The correction of a network's log odds for the difference between held-out and final fits.

The network learns from factors that were fitted without a fold of the edges, but it is used with
those of the whole graph. Where the spectrum is degenerate, as in a lattice, the two differ enough
to move the scores of all unobserved pairs.
"""

from functools import partial

import numpy as np

from dask_graphon.learning.logistic import evaluate_offsets, fit_logistic_regression
from dask_graphon.learning.mlp import Network
from dask_graphon.link.fallback import compute_significant_gain
from dask_graphon.link.pairs import decode_pair_keys
from dask_graphon.link.scorer import PathFeatureScorer
from dask_graphon.link.training_set import TrainingSet
from dask_graphon.runtime.context import ExecutionContext

_MAX_EXAMPLES = 40_000
_TASK_COUNT = 4
_MIN_GAIN_PER_EDGE = 0.01  # in nats
_MIN_SLOPE = 0.1


def recalibrate_network(
    context: ExecutionContext, scorer: PathFeatureScorer, network: Network, examples: TrainingSet
) -> Network:
    """Return `network` with the affine change of its output that best fits `scorer`'s scores."""
    example_count = len(examples.is_edge)
    sample = examples.select(np.arange(0, example_count, example_count // _MAX_EXAMPLES + 1))
    scores = _score_examples(context, scorer, network, sample)
    offsets = scores + sample.offsets
    fit = fit_logistic_regression(scores[None], sample.is_edge, offsets)
    intercept, slope_change = fit.coefficients
    slope = 1 + slope_change
    # A steeper slope would only exploit that edges and non-edges were scored by different fits.
    if not _MIN_SLOPE <= slope <= 1:
        no_features = np.empty((0, len(scores)))
        fit = fit_logistic_regression(no_features, sample.is_edge, offsets)
        (intercept,) = fit.coefficients
        slope = 1.0
    gain = compute_significant_gain(fit, evaluate_offsets(sample.is_edge, offsets), sample)
    if gain < _MIN_GAIN_PER_EDGE * np.count_nonzero(sample.is_edge):
        return network
    return network.transform_outputs(slope, intercept)


def _score_examples(
    context: ExecutionContext, scorer: PathFeatureScorer, network: Network, examples: TrainingSet
) -> np.ndarray:
    """Return the held-out scores of edges, and the scores that queries will give to non-edges."""
    (held_out_scores,) = network(examples.features)
    scores: np.ndarray = held_out_scores.astype(float)
    for masks_reverse in (False, True):
        indices = np.flatnonzero(~examples.is_edge & (examples.is_masked_copy == masks_reverse))
        if not len(indices):
            continue
        indices = indices[np.argsort(examples.pair_keys[indices], kind="stable")]
        batches = np.array_split(examples.pair_keys[indices], min(_TASK_COUNT, len(indices)))
        task = partial(_score_pair_keys, scorer, masks_reverse)
        scores[indices] = np.concatenate(context.map_tasks(task, batches))
    return scores


def _score_pair_keys(
    scorer: PathFeatureScorer, masks_reverse: bool, pair_keys: np.ndarray
) -> np.ndarray:
    sources, targets = decode_pair_keys(pair_keys)
    if masks_reverse:
        return scorer.score_without_either_edge(sources, targets)
    return scorer.score_pairs(sources, targets)
