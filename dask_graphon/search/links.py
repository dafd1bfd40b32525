"""The interface of link searches, and the links that they return."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np


class Links(NamedTuple):
    """Pairs of node indices, with scores that are not yet converted to probabilities."""

    query_indices: np.ndarray
    target_indices: np.ndarray
    scores: np.ndarray

    @classmethod
    def create_empty(cls) -> Links:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))

    @property
    def row_count(self) -> int:
        return len(self.scores)

    def select(self, rows: np.ndarray) -> Links:
        """Return the links at `rows`, which is a mask or an array of indices."""
        return Links(self.query_indices[rows], self.target_indices[rows], self.scores[rows])

    def compute_ranks(self) -> np.ndarray:
        """Number each query node's links from 1. The links must be grouped by query node."""
        group_starts = np.flatnonzero(np.diff(self.query_indices, prepend=-1))
        group_sizes = np.diff(group_starts, append=self.row_count)
        return np.arange(1, self.row_count + 1) - np.repeat(group_starts, group_sizes)


class LinkSearch(Protocol):
    """Finds the links of one batch of query nodes. Each task of an export runs one search."""

    @property
    def query_nodes(self) -> range | np.ndarray:
        """The sorted indices of the query nodes."""

    def find_top_links(self, k: int) -> Links:
        """Return each query node's `k` best links, sorted by node and then by decreasing score."""

    def find_best_links(self, count: int, threshold: float) -> Links:
        """Return the batch's `count` best links that score above `threshold`, in any order."""

    def find_links_above(self, min_score: float, max_rows: int) -> Iterator[Links]:
        """Yield the links that score at least `min_score`, in chunks of bounded size."""


def concatenate_links(chunks: Iterable[Links]) -> Links:
    columns = zip(Links.create_empty(), *chunks, strict=True)
    return Links(*(np.concatenate(column) for column in columns))


def select_top_links(chunks: Iterable[Links], count: int | None = None) -> Links:
    """Return the `count` best links, or all of them, sorted by decreasing score."""
    links = concatenate_links(chunks)
    order = np.lexsort((links.target_indices, links.query_indices, -links.scores))
    return links.select(order[:count])


def get_entry_threshold(top_links: Links, count: int, default: float) -> float:
    """Return the score to exceed to enter `top_links`, or `default` if they are not yet `count`."""
    return float(top_links.scores[-1]) if top_links.row_count == count else default
