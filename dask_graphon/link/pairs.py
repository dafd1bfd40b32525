"""Batches of node pairs, and their encoding as one integer for each pair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dask_graphon.kinds import GraphKind

_TARGET_BITS = 32


class NodePairs(NamedTuple):
    """Two integer arrays of equal length, with the source and the target of each pair."""

    sources: np.ndarray
    targets: np.ndarray

    def select(self, selection: np.ndarray) -> NodePairs:
        """Return the pairs that an index array or a boolean mask selects."""
        return NodePairs(self.sources[selection], self.targets[selection])


def concatenate_pairs(batches: Sequence[NodePairs]) -> NodePairs:
    sources = np.concatenate([batch.sources for batch in batches], dtype=np.int64)
    targets = np.concatenate([batch.targets for batch in batches], dtype=np.int64)
    return NodePairs(sources, targets)


def encode_pair_keys(kind: GraphKind, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return a key for each pair of node indices. Both orders of an undirected pair have one key.

    Models store these keys, so the encoding is part of the format.
    """
    high_indices = sources
    low_indices = targets
    if kind is GraphKind.UNDIRECTED:
        high_indices = np.minimum(sources, targets)
        low_indices = np.maximum(sources, targets)
    keys: np.ndarray = high_indices << _TARGET_BITS | low_indices
    return keys


def decode_pair_keys(keys: np.ndarray) -> NodePairs:
    sources, targets = np.divmod(keys, 1 << _TARGET_BITS)
    return NodePairs(sources, targets)
