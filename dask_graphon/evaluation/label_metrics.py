"""Metrics of predicted labels on test edges, for a model and for two baselines.

The baselines are the global label frequencies, and the product of the endpoints' label rates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from dask_graphon.errors import NoEdgesError
from dask_graphon.estimators.base import get_fitted_model
from dask_graphon.estimators.label_predictor import LabelPredictor
from dask_graphon.evaluation.splits import Split
from dask_graphon.graph.row_partitioning import split_batches
from dask_graphon.kinds import Side
from dask_graphon.label.counts import compute_label_rates, iterate_neighbors
from dask_graphon.label.encoding import has_text_labels
from dask_graphon.label.scorer import BaseLabelScorer
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.manifest import Label

# Special class indices of test edges.
_UNLABELED = -2
_UNSEEN = -1  # the label is not in the training graph

_TASK_COUNT = 16
_BASELINE_SMOOTHING = 5  # the per-node baseline adds this many edges at the global frequencies
_MIN_PROBABILITY = 1e-12
_AUC_DECIMALS = 12  # scores that differ only by rounding errors are ties


@dataclass(frozen=True)
class _Predictions:
    """Every array has one element or column for each test edge."""

    source_indices: np.ndarray
    true_classes: np.ndarray
    probabilities: np.ndarray
    per_node_probabilities: np.ndarray


def score_labels(
    context: ExecutionContext, model: LabelPredictor, split: Split, sources: np.ndarray
) -> dict[str, Any]:
    """Return the metrics that `evaluate` reports for the test edges of the nodes `sources`."""
    scorer = get_fitted_model(model).scorer
    classes = split.train.classes
    class_by_code = _map_test_codes(classes, split.test_graph.classes)
    task = partial(_predict_batch, scorer, split.to_handles(), class_by_code)
    source_batches = split_batches(sources, _TASK_COUNT)
    predictions = _concatenate_predictions(context.map_tasks(task, source_batches))
    true_classes = predictions.true_classes
    if (true_classes == _UNSEEN).all():
        raise NoEdgesError(
            "No test edge has a known label and joins nodes that the model knows. "
            "Check the test edges."
        )
    global_probabilities = np.repeat(scorer.frequencies[:, None], len(true_classes), axis=1)
    return {
        "n_sampled_nodes": len(sources),
        "n_tested_nodes": len(np.unique(predictions.source_indices)),
        "n_tested_edges": len(true_classes),
        "n_unseen_labels": int(np.count_nonzero(true_classes == _UNSEEN)),
        **_compute_metrics(classes, true_classes, predictions.probabilities),
        "baselines": {
            "global": _compute_metrics(classes, true_classes, global_probabilities),
            "per_node": _compute_metrics(classes, true_classes, predictions.per_node_probabilities),
        },
    }


def _map_test_codes(classes: Sequence[Label], test_classes: Sequence[Label]) -> np.ndarray:
    """Return the index in `classes` for each label code of the test graph."""
    # One file's labels may be text where the other's are all numbers.
    indices = {key: index for index, label in enumerate(classes) for key in (label, str(label))}
    test_indices = [indices.get(label, indices.get(str(label), _UNSEEN)) for label in test_classes]
    return np.array([_UNLABELED, *test_indices])


def _predict_batch(
    scorer: BaseLabelScorer, split: Split, class_by_code: np.ndarray, sources: np.ndarray
) -> _Predictions:
    test_edges = split.read_test_edges(sources)
    true_classes = class_by_code[test_edges.values.astype(np.int64)]
    is_labeled = true_classes != _UNLABELED
    source_indices = sources[test_edges.row_indices[is_labeled]]
    target_indices = test_edges.indices[is_labeled].astype(np.int64)

    source_rates = _compute_node_rates(scorer, Side.SOURCE, source_indices)
    target_rates = _compute_node_rates(scorer, Side.TARGET, target_indices)
    per_node_scores = source_rates * target_rates / scorer.frequencies[:, None]
    source_ids = scorer.sides.source.index.take(source_indices)
    target_ids = scorer.sides.target.index.take(target_indices)
    return _Predictions(
        source_indices=source_indices,
        true_classes=true_classes[is_labeled],
        probabilities=scorer.predict(source_ids, target_ids, strict=True).T,
        per_node_probabilities=per_node_scores / per_node_scores.sum(axis=0),
    )


def _compute_node_rates(
    scorer: BaseLabelScorer, side: Side, node_indices: np.ndarray
) -> np.ndarray:
    """Return the smoothed (classes, nodes) rates of the labels on the nodes' training edges."""
    distinct_indices, inverse = np.unique(node_indices, return_inverse=True)
    batch_counts = [
        batch.sum_by_code(len(scorer.classes), len(distinct_indices))
        for batch in iterate_neighbors(scorer.adjacency, side, distinct_indices)
    ]
    label_counts = np.sum(batch_counts, axis=0)[1:]
    return compute_label_rates(label_counts, scorer.frequencies, _BASELINE_SMOOTHING)[:, inverse]


def _concatenate_predictions(batches: list[_Predictions]) -> _Predictions:
    return _Predictions(
        np.hstack([batch.source_indices for batch in batches]),
        np.hstack([batch.true_classes for batch in batches]),
        np.hstack([batch.probabilities for batch in batches]),
        np.hstack([batch.per_node_probabilities for batch in batches]),
    )


def _compute_metrics(
    classes: Sequence[Label], true_classes: np.ndarray, probabilities: np.ndarray
) -> dict[str, float | None]:
    """Return the metrics. An unseen label lowers the accuracy, and the other metrics ignore it."""
    accuracy = float(np.mean(probabilities.argmax(axis=0) == true_classes))
    is_seen = true_classes != _UNSEEN
    true_classes = true_classes[is_seen]
    probabilities = probabilities[:, is_seen]
    likelihoods = probabilities[true_classes, np.arange(len(true_classes))]
    return {
        "log_loss": float(-np.log(likelihoods.clip(_MIN_PROBABILITY)).mean()),
        "accuracy": accuracy,
        "auc": _compute_auc(classes, true_classes, probabilities),
        "rmse": _compute_rmse(classes, true_classes, probabilities),
    }


def _compute_auc(
    classes: Sequence[Label], true_classes: np.ndarray, probabilities: np.ndarray
) -> float | None:
    """Return the AUC, or None unless the test edges have both positive and negative classes."""
    is_positive_class = _find_positive_classes(classes)
    if is_positive_class is None:
        return None
    is_positive = is_positive_class[true_classes]
    if is_positive.all() or not is_positive.any():
        return None
    scores = is_positive_class.astype(float) @ probabilities
    return float(roc_auc_score(is_positive, scores.round(_AUC_DECIMALS)))


def _find_positive_classes(classes: Sequence[Label]) -> np.ndarray | None:
    """Return a mask of the positive labels if both signs occur, or of the second of two labels."""
    if not has_text_labels(classes):
        values = np.array(classes, float)
        if values.min() < 0 < values.max():
            return values > 0
    return np.array([False, True]) if len(classes) == 2 else None


def _compute_rmse(
    classes: Sequence[Label], true_classes: np.ndarray, probabilities: np.ndarray
) -> float | None:
    """Return the root mean squared error of the expected label, or None if labels are text."""
    if has_text_labels(classes):
        return None
    values = np.array(classes, float)
    errors = values @ probabilities - values[true_classes]
    return float(np.sqrt(np.mean(errors**2)))
