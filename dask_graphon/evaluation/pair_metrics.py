"""The link metrics that come from a sample of scored pairs: AUC, log loss and calibration."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

# The first bin starts at 0. Each of the others is one decade.
_BIN_BOUNDS = np.r_[0, 10.0 ** np.arange(-9, 1)]
_MIN_PREDICTED_EDGES = 0.5  # a bin with fewer, and no observed edge, is not reported
_MIN_NON_EDGE_PROBABILITY = 1e-9
_MIN_TEST_PROBABILITY = 1e-12
_MAX_TEST_PROBABILITY = 0.999

type CalibrationTable = list[dict[str, float]]


class PairRole(IntEnum):
    """The reason that a pair is in the sample."""

    TEST_EDGE = 0
    UNIFORM_NON_EDGE = 1  # for the AUC and the average precision
    IMPORTANCE_NON_EDGE = 2  # from `NonEdgeSampler`, for sums over all non-edges


@dataclass(frozen=True)
class PairSample:
    """Sampled pairs. Each method takes an array with a score or a probability for each pair."""

    roles: np.ndarray  # `PairRole` values
    importance_weights: np.ndarray  # how many non-edges an IMPORTANCE_NON_EDGE represents
    training_edge_count: int  # of the sampled sources

    @property
    def is_test_edge(self) -> np.ndarray:
        return self._has_role(PairRole.TEST_EDGE)

    @property
    def test_edge_count(self) -> int:
        return int(self.is_test_edge.sum())

    def compute_auc_metrics(self, scores: np.ndarray) -> dict[str, float | None]:
        """Compare the test edges with the uniform non-edges, weighted to be equally many."""
        is_included = ~self._has_role(PairRole.IMPORTANCE_NON_EDGE)
        is_edge = self.is_test_edge[is_included]
        if is_edge.all():
            return {"auc": None, "average_precision": None}
        scores = scores[is_included]
        weights = np.where(is_edge, 1, is_edge.sum() / (~is_edge).sum())
        precision = average_precision_score(is_edge, scores, sample_weight=weights)
        return {"auc": float(roc_auc_score(is_edge, scores)), "average_precision": float(precision)}

    def compute_log_loss(self, probabilities: np.ndarray) -> float:
        """Estimate the loss over all pairs that are not training edges, in nats per test edge."""
        test_probabilities = self._compute_test_probabilities(probabilities)
        is_non_edge = self._has_role(PairRole.IMPORTANCE_NON_EDGE)
        non_edge_terms = np.log1p(-test_probabilities[is_non_edge])
        non_edge_sum = self.importance_weights[is_non_edge] @ non_edge_terms
        edge_sum = np.log(test_probabilities[self.is_test_edge]).sum()
        return float(-(edge_sum + non_edge_sum) / self.test_edge_count)

    def compute_calibration(self, probabilities: np.ndarray) -> CalibrationTable:
        """Return the predicted and the observed number of test edges in each decade."""
        is_non_edge = self._has_role(PairRole.IMPORTANCE_NON_EDGE)
        weights = np.select([self.is_test_edge, is_non_edge], [1, self.importance_weights], 0)
        expected_counts = weights * self._compute_test_probabilities(probabilities)
        return tabulate_calibration(probabilities, expected_counts, self.is_test_edge)

    def _has_role(self, role: PairRole) -> np.ndarray:
        has_role: np.ndarray = self.roles == role
        return has_role

    def _compute_test_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Convert P(training edge) to P(test edge | not a training edge)."""
        test_ratio = self.test_edge_count / max(self.training_edge_count, 1)
        non_edge_probabilities = np.maximum(1 - probabilities, _MIN_NON_EDGE_PROBABILITY)
        test_probabilities: np.ndarray = test_ratio * probabilities / non_edge_probabilities
        return test_probabilities.clip(_MIN_TEST_PROBABILITY, _MAX_TEST_PROBABILITY)


def tabulate_calibration(
    probabilities: np.ndarray, expected_counts: np.ndarray, is_edge: np.ndarray
) -> CalibrationTable:
    """Return the sum of `expected_counts`, and the edge count, by decade of `probabilities`."""
    bin_count = len(_BIN_BOUNDS) - 1
    inner_bounds = _BIN_BOUNDS[1:-1]
    bin_indices = np.searchsorted(inner_bounds, probabilities, side="right")
    predicted_counts = np.bincount(bin_indices, expected_counts, bin_count)
    observed_counts = np.bincount(bin_indices[is_edge], minlength=bin_count)
    is_reported = (predicted_counts >= _MIN_PREDICTED_EDGES) | (observed_counts > 0)
    return [
        {
            "from": float(_BIN_BOUNDS[index]),
            "to": float(_BIN_BOUNDS[index + 1]),
            "predicted": float(predicted_counts[index]),
            "found": int(observed_counts[index]),
        }
        for index in np.flatnonzero(is_reported)
    ]
