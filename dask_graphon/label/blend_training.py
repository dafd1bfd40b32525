"""Training the network of `method="blend"` on held-out edges."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dask_graphon.graph.holdout import split_edge_folds
from dask_graphon.kinds import BySide, GraphKind
from dask_graphon.label.counts import compute_label_rates
from dask_graphon.label.edge_sample import LabeledEdges
from dask_graphon.label.features import BlendFeatures, PairFeatures
from dask_graphon.learning.mlp import Network, compute_log_probabilities, train_network
from dask_graphon.runtime.context import ExecutionContext

_SMOOTHING_CANDIDATES = 2.0 ** np.arange(-1, 11)
_BATCH_PAIRS = 1 << 13
_MIN_BATCH_COUNT = 2

_VALIDATION_FRACTION = 0.15
_VALIDATION_SEED = 1
_MIN_VALIDATION_EXAMPLES = 5
_EXAMPLES_PER_STEP = 60
_MIN_STEPS = 100
_MAX_STEPS = 1500
_LOGIT_SCALE_CANDIDATES = (0.0, 0.25, 0.5, 0.7, 0.85, 1.0)
_MIN_DEGREE_QUANTILE = 0.002
_MIN_GAIN_STANDARD_ERRORS = 2.5


@dataclass(frozen=True)
class LabelExamples:
    features: PairFeatures
    classes: np.ndarray
    is_validation: np.ndarray


@dataclass(frozen=True)
class TrainingResult:
    network: Network
    logit_scale: float  # the weight of the network's output
    min_label_counts: list[float]  # nearly all training sources, and targets, had this many labels
    label_gain: float  # in mean log likelihood, over the global frequencies
    is_significant: bool


def choose_smoothing(features: BlendFeatures, edges: LabeledEdges) -> BySide[float]:
    """Return each side's number of prior edges that best predicts a label that is left out."""
    columns = np.arange(len(edges))

    def choose_for_side(counts: np.ndarray) -> float:
        log_likelihoods = []
        for candidate in _SMOOTHING_CANDIDATES:
            rates = compute_label_rates(counts, features.frequencies, candidate)
            log_likelihoods.append(np.log(rates[edges.classes, columns]).sum())
        return float(_SMOOTHING_CANDIDATES[np.argmax(log_likelihoods)])

    smoothing = features.count_other_labels(edges.get_pairs()).map(choose_for_side)
    if features.graph.kind is GraphKind.UNDIRECTED:
        return BySide.share(float(np.sqrt(smoothing.source * smoothing.target)))
    return smoothing


def compute_examples(
    context: ExecutionContext,
    features: BlendFeatures,
    smoothing: BySide[float],
    edges: LabeledEdges,
) -> list[LabelExamples]:
    """Return batches with one example for each of `edges`."""
    batches = edges.split(len(edges) // _BATCH_PAIRS + _MIN_BATCH_COUNT)
    task = partial(_compute_example_batch, features, smoothing)
    return context.map_tasks(task, [batch for batch in batches if len(batch)])


def _compute_example_batch(
    features: BlendFeatures, smoothing: BySide[float], edges: LabeledEdges
) -> LabelExamples:
    pairs = edges.get_pairs()
    (validation_fold,) = split_edge_folds(
        1, unordered=True, seed=_VALIDATION_SEED, fold_fraction=_VALIDATION_FRACTION
    )
    return LabelExamples(
        features.compute_features(pairs, smoothing),
        edges.classes.astype(np.int64),
        validation_fold.contains_pairs(pairs.source, pairs.target),
    )


def train_label_network(
    batches: list[LabelExamples], frequencies: np.ndarray, seed: int
) -> TrainingResult | None:
    """Return the trained network, or None if there are too few examples.

    The validation examples choose the weight of the network's output, and test whether the result
    is better than the global `frequencies`.
    """
    examples = _concatenate_examples(batches)
    is_training = ~examples.is_validation
    if examples.is_validation.sum() < _MIN_VALIDATION_EXAMPLES or not is_training.any():
        return None
    features = examples.features
    step_count = int(np.clip(len(examples.classes) // _EXAMPLES_PER_STEP, _MIN_STEPS, _MAX_STEPS))
    network = train_network(
        features.values[:, is_training],
        examples.classes[is_training],
        features.prior_logits[:, is_training],
        step_count,
        seed,
    )
    gains_by_scale = _compute_validation_gains(network, examples, frequencies)
    logit_scale = max(gains_by_scale, key=lambda scale: gains_by_scale[scale].mean())
    gains = gains_by_scale[logit_scale]
    min_gain = _MIN_GAIN_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    min_degrees = np.quantile(features.labeled_degrees, _MIN_DEGREE_QUANTILE, axis=1)
    return TrainingResult(
        network=network,
        logit_scale=logit_scale,
        min_label_counts=np.floor(min_degrees).tolist(),
        label_gain=float(gains.mean()),
        is_significant=bool(gains.mean() > min_gain),
    )


def _compute_validation_gains(
    network: Network, examples: LabelExamples, frequencies: np.ndarray
) -> dict[float, np.ndarray]:
    """Return, for each logit scale, each example's log likelihood ratio against `frequencies`."""
    outputs = network(examples.features.values[:, examples.is_validation])
    prior_logits = examples.features.prior_logits[:, examples.is_validation]
    classes = examples.classes[examples.is_validation]
    columns = np.arange(len(classes))
    gains_by_scale = {}
    for scale in _LOGIT_SCALE_CANDIDATES:
        log_probabilities = compute_log_probabilities(prior_logits + scale * outputs)
        gains_by_scale[scale] = log_probabilities[classes, columns] - np.log(frequencies[classes])
    return gains_by_scale


def _concatenate_examples(batches: list[LabelExamples]) -> LabelExamples:
    features = PairFeatures(
        np.hstack([batch.features.values for batch in batches]),
        np.hstack([batch.features.prior_logits for batch in batches]),
        np.hstack([batch.features.labeled_degrees for batch in batches]),
    )
    classes = np.hstack([batch.classes for batch in batches])
    return LabelExamples(features, classes, np.hstack([batch.is_validation for batch in batches]))
