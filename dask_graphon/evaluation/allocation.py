"""Ranking of targets by resource allocation, which follows the paths through a hub only once."""

import numpy as np

from dask_graphon.evaluation.sparse_scores import (
    SparseScores,
    compute_weighted_sum,
    select_top_of_sum,
)
from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.kernels.adjacency import DEGREE, DIRECTION_BITS

MIN_HUB_DEGREE = 1024
_MAX_HUBS_PER_STEP = 16
_MAX_CACHED_ENTRIES = 1 << 21
_MAX_BATCH_ENTRIES = 1 << 21


class AllocationRanker:
    """Finds the top targets of one source at a time.

    A source's scores are a short vector for the paths that avoid hubs, plus a multiple of a
    cached vector for each hub that its paths reach.
    """

    def __init__(self, adjacency: AdjacencyList, step_count: int, seed: int) -> None:
        self._adjacency = adjacency
        self._step_count = step_count  # after the step from a source to its neighbors
        self._seed = seed
        self._hub_scores: dict[int, SparseScores] = {}
        self._hub_top_targets: dict[tuple[object, ...], np.ndarray] = {}

    def select_top(self, source: int, count: int) -> np.ndarray:
        """Return up to `count` targets that paths from `source` reach, best first."""
        entries, _ = self._adjacency.read_lists(np.array([source]))
        neighbors = entries >> DIRECTION_BITS
        scores = SparseScores.from_entries(neighbors, np.ones(len(neighbors)), self._seed)
        hub_weights: dict[int, float] = {}
        for remaining_steps in range(self._step_count, 0, -1):
            hub_offsets = self._find_hub_offsets(scores.indices)
            for offset in hub_offsets:
                hub = int(scores.indices[offset])
                hub_weights[hub] = float(scores.values[offset])
                self._cache_hub_scores(hub, remaining_steps)
            other_nodes = np.delete(scores.indices, hub_offsets)
            scores = self._propagate_values(other_nodes, np.delete(scores.values, hub_offsets))
        if hub_weights:
            scores = self._add_hub_scores(scores, hub_weights, count)
            self._evict_unused_hubs(hub_weights)
        targets: np.ndarray = scores.select_top(count) - self._adjacency.target_offset
        return targets

    def _find_hub_offsets(self, nodes: np.ndarray) -> np.ndarray:
        """Return the sorted offsets of the largest hubs in `nodes`."""
        degrees = self._adjacency.nodes.take(nodes)[:, DEGREE]
        offsets = np.flatnonzero(degrees >= MIN_HUB_DEGREE)
        order = np.argsort(-degrees[offsets], kind="stable")
        return np.sort(offsets[order[:_MAX_HUBS_PER_STEP]])

    def _add_hub_scores(
        self, scores: SparseScores, hub_weights: dict[int, float], count: int
    ) -> SparseScores:
        """Return the total scores of all targets that can be among the best `count`."""
        terms = [(weight, self._hub_scores[hub]) for hub, weight in hub_weights.items()]
        depth = 1 << count.bit_length()  # rounded up, so that more sources reuse the result
        key = (depth, *hub_weights.items())
        if key not in self._hub_top_targets:
            self._hub_top_targets[key] = select_top_of_sum(terms, depth, self._seed)
        candidates = np.concatenate([scores.indices, self._hub_top_targets[key]])
        return compute_weighted_sum([(1.0, scores), *terms], candidates, self._seed)

    def _cache_hub_scores(self, hub: int, step_count: int) -> None:
        if hub in self._hub_scores:
            return
        scores = SparseScores(np.array([hub]), np.ones(1), self._seed)
        for _ in range(step_count):
            scores = self._propagate_values(scores.indices, scores.values)
        self._hub_scores[hub] = scores

    def _evict_unused_hubs(self, hub_weights: dict[int, float]) -> None:
        """If the cache is too large, keep only the hubs of the current source."""
        entry_count = sum(len(scores.indices) for scores in self._hub_scores.values())
        if entry_count > _MAX_CACHED_ENTRIES:
            self._hub_scores = {hub: self._hub_scores[hub] for hub in hub_weights}

    def _propagate_values(self, nodes: np.ndarray, values: np.ndarray) -> SparseScores:
        """Divide each node's value equally among its neighbors, and return their totals."""
        degrees = self._adjacency.nodes.take(nodes)[:, DEGREE]
        values_per_neighbor = values / np.maximum(degrees, 1)
        batch_starts = np.flatnonzero(np.diff(degrees.cumsum() // _MAX_BATCH_ENTRIES)) + 1
        node_batches = np.split(nodes, batch_starts)
        value_batches = np.split(values_per_neighbor, batch_starts)
        total = SparseScores(np.zeros(0, np.int64), np.zeros(0), self._seed)
        for batch_nodes, batch_values in zip(node_batches, value_batches, strict=True):
            entries, row_indices = self._adjacency.read_lists(batch_nodes)
            total = SparseScores.from_entries(
                np.concatenate([total.indices, entries >> DIRECTION_BITS]),
                np.concatenate([total.values, batch_values[row_indices]]),
                self._seed,
            )
        return total
