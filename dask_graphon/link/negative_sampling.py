"""Sampling of non-edges for training and evaluation, at rates that are known exactly.

A uniform sample of a large graph's non-edges contains none that resembles an edge. So each source
also draws targets in proportion to their degree, and by random walks of one, two and three steps.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.kernels import path_features as columns
from dask_graphon.kernels.adjacency import (
    DEGREE,
    DIRECTION_BITS,
    MAX_SAMPLED_NEIGHBORS,
    OUT,
    OUT_DEGREE,
    START,
)
from dask_graphon.kinds import GraphKind
from dask_graphon.link.pairs import NodePairs, concatenate_pairs

_MAX_WALK_STEPS = 3


class _Mixture(NamedTuple):
    """The weight of each method of drawing a target."""

    uniform: float
    by_degree: float
    one_step: float
    two_steps: float
    three_steps: float


_MIXTURES = {
    GraphKind.UNDIRECTED: _Mixture(
        uniform=0.25, by_degree=0.2, one_step=0, two_steps=0.3, three_steps=0.25
    ),
    GraphKind.DIRECTED: _Mixture(
        uniform=0.2, by_degree=0.2, one_step=0.05, two_steps=0.3, three_steps=0.25
    ),
    GraphKind.BIPARTITE: _Mixture(
        uniform=0.2, by_degree=0.25, one_step=0, two_steps=0, three_steps=0.55
    ),
}


@dataclass(frozen=True)
class NonEdgeSampler:
    """Draws targets for given sources, and computes the rate at which a pair is drawn."""

    adjacency: AdjacencyList
    kind: GraphKind
    target_count: int
    mean_degree: float  # of the sources
    draws_per_edge: float  # the approximate number of draws for each edge of a source
    max_draws: float = np.inf  # a hub's rates are scaled down to about this many draws

    def read_edges(self, sources: np.ndarray) -> NodePairs:
        """Return every edge from `sources`, as node indices."""
        entries, row_indices = self.adjacency.read_lists(sources)
        is_outgoing = entries & OUT > 0
        target_numbers = (entries[is_outgoing] >> DIRECTION_BITS).astype(np.int64)
        targets = target_numbers - self.adjacency.target_offset
        return NodePairs(sources[row_indices[is_outgoing]], targets)

    def draw_pairs(self, sources: np.ndarray, rng: np.random.Generator) -> NodePairs:
        """Return random pairs of node indices, with repeats. The caller must drop any edges."""
        mixture = self._scale_mixture()
        degrees, out_degrees = self.adjacency.nodes.take(sources)[:, [DEGREE, OUT_DEGREE]].T
        rate_scales = self._compute_rate_scales(degrees)

        def repeat_sources(rates: np.ndarray | float) -> np.ndarray:
            return np.repeat(sources, rng.poisson(rates * rate_scales))

        uniform_rate = mixture.uniform * self.mean_degree
        by_degree_rates = mixture.by_degree * (out_degrees + 1) * self._entries_per_out_entry
        batches = [
            self._draw_uniformly(repeat_sources(uniform_rate), rng),
            self._draw_by_degree(repeat_sources(by_degree_rates), rng),
            self._draw_by_walks(repeat_sources(mixture.one_step * degrees), 1, rng),
            self._draw_by_walks(repeat_sources(mixture.two_steps * degrees), 2, rng),
            self._draw_by_walks(repeat_sources(mixture.three_steps * degrees), 3, rng),
        ]
        # The batches hold the adjacency list's node numbers, which are distinct across sides.
        pairs = concatenate_pairs(batches)
        pairs = pairs.select(pairs.sources != pairs.targets)
        return NodePairs(pairs.sources, pairs.targets - self.adjacency.target_offset)

    def compute_rates(self, counts: np.ndarray) -> np.ndarray:
        """Return the expected number of draws of each pair, as if it were not an edge.

        `counts` is the result of `PathFeatures.count_paths` for the pairs.
        """
        mixture = self._scale_mixture()
        source_degrees = counts[columns.SOURCE_DEGREE]
        max_degrees = np.maximum(source_degrees, counts[columns.TARGET_DEGREE])
        has_exact_counts = max_degrees <= MAX_SAMPLED_NEIGHBORS
        three_step_sums = np.where(has_exact_counts, counts[columns.THREE_STEP_ALLOCATION], 0)
        by_degree_rates = (
            mixture.by_degree
            * (counts[columns.SOURCE_OUT_DEGREE] + 1.0)
            * counts[columns.TARGET_IN_DEGREE]
            * self._entries_per_out_entry
            / self._entry_count
        )
        rates: np.ndarray = self._compute_rate_scales(source_degrees) * (
            mixture.uniform * self.mean_degree / self.target_count
            + by_degree_rates
            + mixture.one_step * counts[columns.REVERSED]
            + mixture.two_steps * counts[columns.RESOURCE_ALLOCATION]
            + mixture.three_steps * three_step_sums
        )
        return rates

    @property
    def _entry_count(self) -> int:
        return self.adjacency.entries.shape[0]

    @property
    def _entries_per_out_entry(self) -> float:
        """The inverse of the fraction of the entries that are the target of an edge."""
        source_count = self.adjacency.target_offset or self.target_count
        return self._entry_count / (self.mean_degree * source_count)

    def _scale_mixture(self) -> _Mixture:
        """Return each method's number of draws for each edge of a source."""
        return _Mixture._make(self.draws_per_edge * weight for weight in _MIXTURES[self.kind])

    def _compute_rate_scales(self, degrees: np.ndarray) -> np.ndarray:
        """Return the factors that limit sources of these degrees to about `max_draws` draws."""
        scales: np.ndarray = np.minimum(
            self.max_draws / self.draws_per_edge / np.maximum(degrees, 1), 1
        )
        return scales

    def _draw_uniformly(self, sources: np.ndarray, rng: np.random.Generator) -> NodePairs:
        targets = rng.integers(self.target_count, size=len(sources))
        return NodePairs(sources, self.adjacency.target_offset + targets)

    def _draw_by_degree(self, sources: np.ndarray, rng: np.random.Generator) -> NodePairs:
        """Draw a random entry for each source, and keep it if it is the target of an edge."""
        entries = self.adjacency.entries.take(rng.integers(self._entry_count, size=len(sources)))
        return NodePairs(sources, entries >> DIRECTION_BITS).select(entries & OUT > 0)

    def _draw_by_walks(
        self, sources: np.ndarray, step_count: int, rng: np.random.Generator
    ) -> NodePairs:
        """Return the first and the last node of a random walk from each source."""
        visited_nodes = [sources]
        current_nodes = sources
        for _ in range(step_count):
            starts, degrees = self.adjacency.nodes.take(current_nodes)[:, [START, DEGREE]].T
            entries = self.adjacency.entries.take(starts + rng.integers(degrees))
            current_nodes = (entries >> DIRECTION_BITS).astype(np.int64)
            visited_nodes.append(current_nodes)
        pairs = NodePairs(sources, current_nodes)
        if step_count < _MAX_WALK_STEPS:
            return pairs
        return pairs.select(self._is_counted_exactly(*visited_nodes))

    def _is_counted_exactly(
        self, sources: np.ndarray, middles: np.ndarray, lasts: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Return whether each three-step walk is a path that `count_paths` counts without sampling.

        The rates of other walks are unknown.
        """
        nodes = self.adjacency.nodes
        is_counted: np.ndarray = (lasts != sources) & (middles != targets)
        for endpoints in (sources, targets):
            is_counted &= nodes.take(endpoints)[:, DEGREE] <= MAX_SAMPLED_NEIGHBORS
        for intermediates in (middles, lasts):
            degrees = nodes.take(intermediates)[:, DEGREE]
            is_counted &= degrees <= self.adjacency.max_intermediate_degree
        return is_counted
