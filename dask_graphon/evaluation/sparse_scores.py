"""Sparse score vectors, and the top entries of their weighted sum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

HASH_BITS = 32
_HASH_MULTIPLIERS = (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35)
_HASH_SHIFT = 15
_DEPTH_GROWTH_FACTOR = 8


def hash_indices(indices: np.ndarray, seed: int) -> np.ndarray:
    """Return a distinct pseudorandom 32-bit key for each index, for breaking ties."""
    keys = indices.astype(np.uint32)
    for multiplier in _HASH_MULTIPLIERS:
        keys = (keys + np.uint32((seed + multiplier) % 2**HASH_BITS)) * np.uint32(multiplier)
        keys ^= keys >> _HASH_SHIFT
    return keys


@dataclass(frozen=True)
class SparseScores:
    """Non-negative scores of the nodes in `indices`. All other nodes score 0."""

    indices: np.ndarray  # sorted
    values: np.ndarray
    seed: int  # for breaking ties

    @classmethod
    def from_entries(cls, indices: np.ndarray, values: np.ndarray, seed: int) -> SparseScores:
        """Return the scores with these entries, summing the values of repeated indices."""
        codes, distinct_indices = pd.factorize(indices.astype(np.int64, copy=False), sort=True)
        return cls(distinct_indices, np.bincount(codes, values, len(distinct_indices)), seed)

    @cached_property
    def order(self) -> np.ndarray:
        """The entries' offsets by descending score. Scores that are equal in float32 are ties."""
        keys = hash_indices(self.indices, self.seed)
        return np.lexsort((keys, -self.values.astype(np.float32)))

    def select_top(self, count: int) -> np.ndarray:
        """Return the indices with the `count` highest scores, best first."""
        top_indices: np.ndarray = self.indices[self.order[:count]]
        return top_indices

    def get_values(self, indices: np.ndarray) -> np.ndarray:
        """Return the score of each of `indices`."""
        if not len(self.indices):
            return np.zeros(len(indices))
        offsets = np.searchsorted(self.indices, indices).clip(max=len(self.indices) - 1)
        return np.where(self.indices[offsets] == indices, self.values[offsets], 0)


type WeightedScores = Sequence[tuple[float, SparseScores]]


def compute_weighted_sum(terms: WeightedScores, indices: np.ndarray, seed: int) -> SparseScores:
    """Return the weighted sum of `terms`, restricted to `indices`, which may repeat."""
    indices = np.unique(indices)
    values = np.zeros(len(indices))
    for weight, scores in terms:
        values += weight * scores.get_values(indices)
    return SparseScores(indices, values, seed)


def select_top_of_sum(terms: WeightedScores, count: int, seed: int) -> np.ndarray:
    """Return the `count` best indices of the weighted sum of `terms`.

    This is Fagin's threshold algorithm: it reads only the top `depth` entries of each term, and
    increases `depth` until no unread index can be in the result.
    """
    entry_count = sum(len(scores.indices) for _, scores in terms)
    depth = count
    while depth * len(terms) ** 2 < entry_count:  # beyond this, the full sum is cheaper
        candidates = np.concatenate([scores.select_top(depth) for _, scores in terms])
        total = compute_weighted_sum(terms, candidates, seed)
        top_indices = total.select_top(count)
        last_index = top_indices[-1:]
        last_score = np.float32(total.get_values(last_index).item())
        last_key = hash_indices(last_index, seed).item()
        max_score, min_key = _bound_unread_entries(terms, depth, seed)
        if last_score > max_score or (last_score == max_score and last_key <= min_key):
            return top_indices
        depth *= _DEPTH_GROWTH_FACTOR
    indices = np.concatenate([scores.indices for _, scores in terms])
    values = np.concatenate([weight * scores.values for weight, scores in terms])
    return SparseScores.from_entries(indices, values, seed).select_top(count)


def _bound_unread_entries(terms: WeightedScores, depth: int, seed: int) -> tuple[np.float32, int]:
    """Return the best score and tie-breaking key of an index in no term's top `depth` entries.

    No such index ranks before the sum of each term's first unread entry.
    """
    max_score = 0.0
    min_key = 0
    for weight, scores in terms:
        if depth < len(scores.indices):
            offset = scores.order[depth]
            max_score += weight * scores.values[offset]
            min_key = max(min_key, hash_indices(scores.indices[[offset]], seed).item())
    return np.float32(max_score), min_key
