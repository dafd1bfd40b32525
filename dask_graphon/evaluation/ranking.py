"""Recall, precision and reciprocal rank, averaged over every order of tied targets.

A *top list* is one source's best targets. A *hit* is a target that is a test edge of that source.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.csr_rows import CsrRows

# Measuring the ties at the ends of the top lists ranks about so many pairs, and samples as many.
_MAX_TIE_PAIRS = 1 << 19
_MIN_DEPTH_FACTOR = 4
_MAX_DEPTH = 4096


class TieGroup(NamedTuple):
    """Targets of one source that have the same score."""

    start: int  # the number of targets with a higher score
    size: float  # an estimate, if the group is too large to list
    hit_count: int


def summarize_ranking(
    groups_by_source: list[list[TieGroup]], test_targets: list[np.ndarray], k: int
) -> dict[str, float]:
    """Return the metrics, from each source's groups that contain hits, best first."""
    hit_counts = np.array([_count_expected_hits(groups, k) for groups in groups_by_source])
    reciprocal_ranks = [_compute_reciprocal_rank(groups, k) for groups in groups_by_source]
    test_edge_counts = [len(targets) for targets in test_targets]
    return {
        "recall": float(np.mean(hit_counts / test_edge_counts)),
        "precision": float(np.mean(hit_counts / k)),
        "mrr": float(np.mean(reciprocal_ranks)),
    }


def group_untied_hits(
    top_lists: list[np.ndarray], test_targets: list[np.ndarray]
) -> list[list[TieGroup]]:
    """Return a group for each hit, for top lists whose ties are already in random order."""
    groups_by_source = []
    for top_targets, targets in zip(top_lists, test_targets, strict=True):
        ranks = np.flatnonzero(np.isin(top_targets, targets))
        groups_by_source.append([TieGroup(int(rank), size=1, hit_count=1) for rank in ranks])
    return groups_by_source


def _count_expected_hits(groups: list[TieGroup], k: int) -> float:
    return sum(group.hit_count * _compute_fraction_in_top(group, k) for group in groups)


def _compute_fraction_in_top(group: TieGroup, k: int) -> float:
    return min(max(k - group.start, 0) / group.size, 1)


def _compute_reciprocal_rank(groups: list[TieGroup], k: int) -> float:
    """Return the expected value of 1 / (the rank of the first hit), which is 0 beyond rank `k`."""
    if not groups:
        return 0.0
    first_group = groups[0]
    expected = 0.0
    miss_probability = 1.0
    for offset in range(k - first_group.start):
        hit_probability = min(first_group.hit_count / (first_group.size - offset), 1)
        expected += miss_probability * hit_probability / (first_group.start + offset + 1)
        miss_probability *= 1 - hit_probability
        if hit_probability == 1:
            break
    return expected


@dataclass
class _TopList:
    """One source's listed targets and test targets, with their scores."""

    source: int
    targets: np.ndarray
    scores: np.ndarray
    test_targets: np.ndarray
    test_scores: np.ndarray
    unlisted_tie_count: float = 0.0  # an estimate of the other targets with the lowest score

    def add_tied_targets(self, candidates: np.ndarray, candidate_scores: np.ndarray) -> None:
        """Append the candidates and the test targets that tie with the lowest listed score."""
        tie_score = self.scores.min()
        tied_targets = np.r_[
            candidates[candidate_scores == tie_score],
            self.test_targets[self.test_scores == tie_score],
        ]
        new_targets = np.setdiff1d(tied_targets, self.targets)
        self.targets = np.r_[self.targets, new_targets]
        self.scores = np.r_[self.scores, np.full(len(new_targets), tie_score)]

    def group_hits(self) -> list[TieGroup]:
        """Return the groups that contain hits, best first."""
        _, group_indices, sizes = np.unique(-self.scores, return_inverse=True, return_counts=True)
        starts = sizes.cumsum() - sizes
        is_hit = np.isin(self.targets, self.test_targets)
        hit_counts = np.bincount(group_indices[is_hit], minlength=len(sizes))
        total_sizes = sizes.astype(float)
        total_sizes[-1:] += self.unlisted_tie_count  # a slice, because the list may be empty
        return [
            TieGroup(starts[index], total_sizes[index], hit_counts[index])
            for index in np.flatnonzero(hit_counts)
        ]


@dataclass(frozen=True)
class TiedRanking:
    """A ranking whose top lists break ties arbitrarily. It measures each tie that has a hit."""

    find_top_targets: Callable[[np.ndarray, int], list[np.ndarray]]  # from sorted sources and k
    score_pairs: Callable[[np.ndarray, np.ndarray], np.ndarray]
    read_excluded_targets: Callable[[np.ndarray], CsrRows]
    target_count: int
    seed: int

    def group_hits(
        self, sources: np.ndarray, test_targets: list[np.ndarray], k: int
    ) -> list[list[TieGroup]]:
        """Return each source's groups that contain hits and start in its top `k`, best first."""
        test_scores = self._score_lists(sources, test_targets)
        targets = self.find_top_targets(sources, k)
        scores = self._score_lists(sources, targets)
        top_lists = list(
            map(_TopList, sources, targets, scores, test_targets, test_scores, strict=True)
        )
        # Only a tie at the end of a full list can have members outside the list.
        tied_lists = [
            top_list
            for top_list in top_lists
            if len(top_list.targets) == k and top_list.scores.min() in top_list.test_scores
        ]
        if tied_lists:
            self._complete_ties(tied_lists, k)
        return [top_list.group_hits() for top_list in top_lists]

    def _complete_ties(self, top_lists: list[_TopList], k: int) -> None:
        """Extend each list to the end of its last tie, or estimate that tie's size."""
        depth = max(_MIN_DEPTH_FACTOR * k, min(_MAX_TIE_PAIRS // len(top_lists), _MAX_DEPTH))
        sources = np.array([top_list.source for top_list in top_lists])
        longer_targets = self.find_top_targets(sources, depth)
        longer_scores = self._score_lists(sources, longer_targets)
        truncated_lists = []
        for top_list, targets, scores in zip(top_lists, longer_targets, longer_scores, strict=True):
            if len(scores) == depth and scores[-1] == top_list.scores.min():
                truncated_lists.append(top_list)
            top_list.add_tied_targets(targets, scores)
        if truncated_lists:
            self._estimate_unlisted_ties(truncated_lists, min(depth, self.target_count))

    def _estimate_unlisted_ties(self, top_lists: list[_TopList], sample_size: int) -> None:
        """Set each list's `unlisted_tie_count` from `sample_size` random targets."""
        rng = np.random.default_rng(self.seed)
        sources = np.array([top_list.source for top_list in top_lists])
        excluded_rows = self.read_excluded_targets(sources).split()
        samples = []
        for top_list, excluded_targets in zip(top_lists, excluded_rows, strict=True):
            sample = rng.choice(self.target_count, sample_size, replace=False)
            samples.append(np.setdiff1d(sample, np.r_[top_list.targets, excluded_targets]))
        for top_list, scores in zip(top_lists, self._score_lists(sources, samples), strict=True):
            tie_count = int(np.count_nonzero(scores == top_list.scores.min()))
            top_list.unlisted_tie_count = tie_count * self.target_count / sample_size

    def _score_lists(self, sources: np.ndarray, targets: list[np.ndarray]) -> list[np.ndarray]:
        """Return the scores of each source's targets."""
        lengths = [len(row) for row in targets]
        scores = self.score_pairs(np.repeat(sources, lengths), np.concatenate(targets))
        return np.split(scores, np.cumsum(lengths)[:-1])
