"""Numerical encodings of labels and of distributions over labels."""

from collections.abc import Sequence

import numpy as np

from dask_graphon.graph.graph import Graph
from dask_graphon.label.counts import compute_label_frequencies
from dask_graphon.storage.manifest import Label

_MAX_LABEL_GROUPS = 6
_MIN_VALUE_RANGE = 1e-300


def has_text_labels(classes: Sequence[Label]) -> bool:
    """Return whether the labels are text. Otherwise they are all numbers or booleans."""
    return any(isinstance(label, str) for label in classes)


def choose_contrasts(graph: Graph, max_count: int, seed: int) -> np.ndarray:
    """Return up to `max_count` contrasts: rows that assign a number to each label.

    They are uncorrelated, with mean 0 and variance 1. For numeric labels the first is derived from
    the value and the second from its distance to the mean. The others are random.
    """
    frequencies = compute_label_frequencies(graph)
    class_count = len(graph.classes)
    basis = np.random.default_rng(seed).normal(size=(class_count, class_count))
    if not has_text_labels(graph.classes):
        values = np.array(graph.classes, float)
        deviations = abs(values - frequencies @ values)
        basis[:, 1:3] = np.column_stack([values, deviations])[:, : class_count - 1]
    basis[:, 0] = 1  # columns that are orthogonal to a constant have mean 0
    weights = np.sqrt(frequencies)[:, None]
    contrasts: np.ndarray = (np.linalg.qr(basis * weights).Q / weights).T
    return contrasts[1 : 1 + max_count]


class LabelEncoder:
    """Converts labels and their distributions to a few features, however many classes there are."""

    def __init__(self, classes: Sequence[Label], frequencies: np.ndarray) -> None:
        self._codes = np.arange(1, len(classes) + 1)
        self._group_indicators = _group_labels(classes, frequencies)
        self._scaled_values = _scale_label_values(classes)

    def encode_one_hot(self, codes: np.ndarray) -> np.ndarray:
        """Return (classes, pairs) indicators. The code 0 gives a column of zeros."""
        indicators: np.ndarray = codes == self._codes[:, None]
        return indicators.astype(float)

    def encode_labels(self, codes: np.ndarray) -> list[np.ndarray]:
        """Return an indicator for each group of labels and, for numeric labels, the value."""
        one_hot = self.encode_one_hot(codes)
        return [*self._group_indicators @ one_hot, *self._scaled_values @ one_hot]

    def encode_distributions(self, distributions: np.ndarray) -> list[np.ndarray]:
        """Return each group's centered log probability and, for numeric labels, the mean."""
        log_probabilities = np.log(self._group_indicators @ distributions)
        centered = log_probabilities - log_probabilities.mean(axis=0)
        if len(centered) == 2:  # one row is the negative of the other
            centered = centered[1:]
        return [*centered, *self._scaled_values @ distributions]


def _group_labels(classes: Sequence[Label], frequencies: np.ndarray) -> np.ndarray:
    """Return (groups, classes) indicators that merge adjacent numbers, or rare text labels."""
    if len(classes) <= _MAX_LABEL_GROUPS:
        group_indices = np.arange(len(classes))
    elif has_text_labels(classes):
        frequency_ranks = np.argsort(np.argsort(-frequencies))
        group_indices = frequency_ranks.clip(max=_MAX_LABEL_GROUPS - 1)
    else:
        widths = np.sqrt(frequencies)
        midpoints = (widths.cumsum() - widths / 2) / widths.sum()
        group_indices = (midpoints * _MAX_LABEL_GROUPS).astype(int)
    indicators: np.ndarray = np.unique(group_indices)[:, None] == group_indices
    return indicators.astype(float)


def _scale_label_values(classes: Sequence[Label]) -> np.ndarray:
    """Return one row of the labels scaled to [0, 1], or no rows if they are text."""
    if has_text_labels(classes):
        return np.zeros((0, len(classes)))
    values = np.array([classes], float)
    scaled_values: np.ndarray = (values - values.min()) / max(np.ptp(values), _MIN_VALUE_RANGE)
    return scaled_values
