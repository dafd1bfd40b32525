"""Two link scores that need no model: the product of the degrees, and resource allocation.

Both compute scores from `features`, the output of `PathFeatures`, which has a column for each pair.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dask_graphon.evaluation.allocation import AllocationRanker
from dask_graphon.evaluation.sparse_scores import HASH_BITS, hash_indices
from dask_graphon.graph.csr_rows import CsrRows
from dask_graphon.graph.row_partitioning import split_row_ranges
from dask_graphon.kernels.adjacency import IN_DEGREE
from dask_graphon.kernels.path_features import (
    RESOURCE_ALLOCATION,
    SOURCE_OUT_DEGREE,
    TARGET_IN_DEGREE,
    THREE_STEP_ALLOCATION,
)
from dask_graphon.kinds import GraphKind
from dask_graphon.link.features import PathFeatures

_DEGREE_SMOOTHING = 0.5  # added to each degree, so that no pair has probability 0
_MAX_PROBABILITY = 0.999


@dataclass(frozen=True)
class DegreeProduct:
    """The probabilities of Chung and Lu's model, which are proportional to both degrees."""

    path_features: PathFeatures
    entry_count: int  # of the adjacency matrix
    target_count: int
    seed: int  # for breaking ties

    def score_features(self, features: np.ndarray) -> np.ndarray:
        """Return the probability of each pair."""
        source_degrees = features[SOURCE_OUT_DEGREE] + _DEGREE_SMOOTHING
        target_degrees = features[TARGET_IN_DEGREE] + _DEGREE_SMOOTHING
        probabilities: np.ndarray = source_degrees * target_degrees / self.entry_count
        return probabilities.clip(max=_MAX_PROBABILITY)

    def select_top_targets(self, excluded: CsrRows, k: int) -> list[np.ndarray]:
        """Return the `k` best targets for each row of `excluded`, omitting that row's entries."""
        ranked = _rank_targets(self.target_count, excluded, k, self.seed, self._read_degrees)
        return [_select_allowed_targets(ranked, row, k) for row in excluded.split()]

    def score_targets(self, _sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return values that order one source's targets as `score_features` does."""
        adjacency = self.path_features.adjacency
        return adjacency.nodes.take(targets + adjacency.target_offset)[:, IN_DEGREE]

    def _read_degrees(self, consecutive_targets: np.ndarray) -> np.ndarray:
        adjacency = self.path_features.adjacency
        start = int(consecutive_targets[0]) + adjacency.target_offset
        return adjacency.nodes.read(start, start + len(consecutive_targets))[:, IN_DEGREE]


@dataclass(frozen=True)
class ResourceAllocation:
    """The sum of 1 / degree over common neighbors, ignoring the directions of edges.

    In a bipartite graph, it is the sum over three-step paths of 1 / (the product of the two inner
    nodes' degrees).
    """

    path_features: PathFeatures
    target_count: int
    seed: int  # for breaking ties

    @property
    def _is_bipartite(self) -> bool:
        return self.path_features.kind == GraphKind.BIPARTITE

    def score_features(self, features: np.ndarray) -> np.ndarray:
        """Return the score of each pair. It is not a probability."""
        feature_index = THREE_STEP_ALLOCATION if self._is_bipartite else RESOURCE_ALLOCATION
        scores: np.ndarray = features[feature_index]
        return scores

    def select_top_targets(
        self, sources: np.ndarray, excluded: CsrRows, k: int
    ) -> list[np.ndarray]:
        """Return the `k` best targets of each source, omitting its row of `excluded`."""
        step_count = 2 if self._is_bipartite else 1
        ranker = AllocationRanker(self.path_features.adjacency, step_count, self.seed)
        # Targets that no path reaches tie at 0, and pad a short list in random order.
        shuffled = _rank_targets(self.target_count, excluded, k, self.seed, np.zeros_like)
        top_lists = []
        for source, excluded_targets in zip(sources, excluded.split(), strict=True):
            ranked = ranker.select_top(source, k + len(excluded_targets))
            top_targets = _select_allowed_targets(ranked, excluded_targets, k)
            if len(top_targets) < k:
                unavailable = np.r_[excluded_targets, top_targets]
                padding = _select_allowed_targets(shuffled, unavailable, k - len(top_targets))
                top_targets = np.r_[top_targets, padding]
            top_lists.append(top_targets)
        return top_lists


def _rank_targets(
    target_count: int,
    excluded: CsrRows,
    k: int,
    seed: int,
    get_scores: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return enough targets, by descending integer score, to leave `k` for every source."""
    count = k + int(np.diff(excluded.indptr).max())
    best_targets = np.zeros(0, np.int64)
    best_keys = np.zeros(0, np.int64)
    for row_range in split_row_ranges(target_count):
        targets = np.arange(row_range.start, row_range.stop)
        # The keys sort by descending score, and then by hash.
        range_keys = (-get_scores(targets) << HASH_BITS) | hash_indices(targets, seed)
        keys = np.r_[best_keys, range_keys]
        selected = np.argpartition(keys, min(count, len(keys)) - 1)[:count]
        best_targets = np.r_[best_targets, targets][selected]
        best_keys = keys[selected]
    return best_targets[np.argsort(best_keys)]


def _select_allowed_targets(ranked: np.ndarray, excluded: np.ndarray, k: int) -> np.ndarray:
    """Return the first `k` targets of `ranked` that are not in `excluded`."""
    candidates = ranked[: k + len(excluded)]
    return candidates[~np.isin(candidates, excluded)][:k]
