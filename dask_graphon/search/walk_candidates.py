"""Link candidates from short walks in the graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.kernels.adjacency import IN, OUT
from dask_graphon.kernels.walks import propagate_walks
from dask_graphon.kinds import Side
from dask_graphon.search.target_filter import TargetFilter, WalkFilter, get_first_node_number

_MIN_WALK_LENGTH = 2
_MAX_WALK_LENGTH = 7
_NO_DIRECTIONS = 0


class _Frontier(NamedTuple):
    """The nodes that the walks of some query nodes have reached with the most weight."""

    query_rows: np.ndarray  # (queries,) indices in the batch of query nodes
    numbers: np.ndarray  # (queries, width) node numbers, with -1 in unused slots
    weights: np.ndarray  # (queries, width)

    @classmethod
    def create_initial(cls, query_count: int) -> _Frontier:
        """Return a frontier without columns, which stands for each query node's neighbors."""
        shape = (query_count, 0)
        return cls(np.arange(query_count), np.zeros(shape, np.int64), np.zeros(shape, np.float32))

    def select(self, mask: np.ndarray) -> _Frontier:
        return _Frontier(self.query_rows[mask], self.numbers[mask], self.weights[mask])


@dataclass(frozen=True)
class WalkCandidateFinder:
    """Finds the targets that walks from a batch of query nodes reach with the most weight."""

    adjacency: AdjacencyList
    query_side: Side
    query_indices: np.ndarray
    is_bipartite: bool
    include_known: bool
    # The filter restricts where the walks end, but not the nodes that they go through.
    target_filter: TargetFilter | None

    def find_candidates(self, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield pairs for each walk length, as rows of `query_indices` and target indices.

        Walks have two and three steps, and more while they reach fewer than `width` targets.
        """
        first_target_number = get_first_node_number(self.adjacency, self.query_side.opposite)
        frontier = _Frontier.create_initial(len(self.query_indices))
        for length in range(_MIN_WALK_LENGTH, _MAX_WALK_LENGTH + 1):
            is_shortest = length == _MIN_WALK_LENGTH
            step_width = 2 * width if is_shortest or self.is_bipartite else width
            previous_frontier = frontier
            frontier = self._extend_walks(previous_frontier, step_width, None)
            if self.is_bipartite and length % 2 == 0:
                continue  # these walks end on the query nodes' own side
            targets = frontier.numbers
            if self.target_filter is not None:
                filtered = self._extend_walks(previous_frontier, step_width, self.target_filter)
                targets = filtered.numbers
            is_target = targets >= 0
            frontier_rows, _ = np.nonzero(is_target)
            yield frontier.query_rows[frontier_rows], targets[is_target] - first_target_number
            if not is_shortest:
                needs_more_targets = ~is_target.all(axis=1)
                can_continue = (frontier.numbers >= 0).any(axis=1)
                frontier = frontier.select(needs_more_targets & can_continue)
            if len(frontier.query_rows) == 0:
                return

    @property
    def _excluded_directions(self) -> int:
        """The direction bits of the adjacency entries that are a query node's known links."""
        if self.include_known:
            return _NO_DIRECTIONS
        return OUT if self.query_side is Side.SOURCE else IN

    def _extend_walks(
        self, frontier: _Frontier, width: int, target_filter: TargetFilter | None
    ) -> _Frontier:
        """Return the `width` nodes that one more step reaches with the most weight."""
        first_query_number = get_first_node_number(self.adjacency, self.query_side)
        query_numbers = self.query_indices[frontier.query_rows] + first_query_number
        top_numbers = np.empty((len(query_numbers), width), np.int64)
        top_weights = np.empty(top_numbers.shape, np.float32)
        is_initial = frontier.numbers.shape[1] == 0
        listed = np.column_stack([query_numbers, frontier.numbers])
        expanded = query_numbers if is_initial else None
        for rows, neighborhood in self.adjacency.iterate_neighborhoods(listed, expanded):
            if target_filter is None:
                walk_filter = WalkFilter.allow_all(rows.stop - rows.start)
            else:
                walk_filter = target_filter.localize(neighborhood, frontier.query_rows[rows])
            propagate_walks(
                neighborhood.to_local(query_numbers[rows]),
                neighborhood.to_local(frontier.numbers[rows]),
                frontier.weights[rows],
                neighborhood.nodes,
                neighborhood.entries,
                neighborhood.inverse_sqrt_degrees,
                self.adjacency.max_intermediate_degree,
                self._excluded_directions,
                walk_filter.eligible,
                walk_filter.excluded_offsets,
                walk_filter.excluded,
                np.zeros(len(neighborhood.nodes), np.float32),
                top_numbers[rows],
                top_weights[rows],
            )
            top_numbers[rows] = neighborhood.to_global(top_numbers[rows])
        return _Frontier(frontier.query_rows, top_numbers, top_weights)
