"""The targets that a batch of query nodes may link to, in the form that the walk kernel takes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.adjacency_list import AdjacencyList, Neighborhood
from dask_graphon.graph.csr_rows import CsrRows
from dask_graphon.kinds import Side
from dask_graphon.search.exact import ExactSearch


def get_first_node_number(adjacency: AdjacencyList, side: Side) -> int:
    """Return the number in the adjacency lists of the node with index 0 on `side`."""
    return 0 if side is Side.SOURCE else adjacency.target_offset


class WalkFilter(NamedTuple):
    """The arguments of `kernels.walks.propagate_walks` that restrict its selection."""

    eligible: np.ndarray
    excluded_offsets: np.ndarray
    excluded: np.ndarray

    @classmethod
    def allow_all(cls, row_count: int) -> WalkFilter:
        return cls(np.zeros(0, bool), np.zeros(row_count + 1, np.int64), np.zeros(0, np.int64))


@dataclass(frozen=True)
class TargetFilter:
    """The effect of `candidates=` and `exclude=` on one batch of query nodes."""

    numbers: range  # the targets' node numbers in the adjacency lists
    candidates: np.ndarray | None  # the sorted indices of the eligible targets, or None for all
    excluded: CsrRows  # the indices of each query node's excluded targets

    @classmethod
    def read(cls, search: ExactSearch, adjacency: AdjacencyList) -> TargetFilter:
        index = search.index
        first_number = get_first_node_number(adjacency, search.query_side.opposite)
        numbers = range(first_number, first_number + len(index.nodes))
        candidates = None if index.candidates is None else index.candidates.read_all()
        return cls(numbers, candidates, search.read_excluded_targets())

    def count_excluded(self) -> np.ndarray:
        """Return the number of candidates that are excluded for each query node."""
        if self.candidates is None:
            return np.diff(self.excluded.indptr)
        is_candidate = np.isin(self.excluded.indices, self.candidates)
        rows = self.excluded.row_indices[is_candidate]
        return np.bincount(rows, minlength=self.excluded.row_count)

    def localize(self, neighborhood: Neighborhood, rows: np.ndarray) -> WalkFilter:
        """Return the filter for the query nodes at `rows`, in the numbering of `neighborhood`."""
        starts = self.excluded.indptr[rows]
        lengths = self.excluded.indptr[rows + 1] - starts
        offsets = np.r_[0, lengths.cumsum()]
        entry_indices = np.repeat(starts - offsets[:-1], lengths) + np.arange(lengths.sum())
        global_numbers = self.excluded.indices[entry_indices].astype(np.int64) + self.numbers.start
        local_numbers = neighborhood.to_local(global_numbers).clip(max=len(neighborhood.nodes) - 1)
        is_member = neighborhood.to_global(local_numbers) == global_numbers
        local_offsets = np.r_[0, is_member.cumsum()][offsets]
        eligible = self._mark_eligible_nodes(neighborhood)
        return WalkFilter(eligible, local_offsets, local_numbers[is_member])

    def _mark_eligible_nodes(self, neighborhood: Neighborhood) -> np.ndarray:
        eligible = np.zeros(len(neighborhood.nodes), bool)
        start, stop = neighborhood.to_local(np.array([self.numbers.start, self.numbers.stop]))
        if self.candidates is None:
            eligible[start:stop] = True
        elif neighborhood.global_numbers is None:
            eligible[self.candidates + self.numbers.start] = True
        else:
            indices = neighborhood.global_numbers[start:stop] - self.numbers.start
            nearest = np.searchsorted(self.candidates, indices).clip(max=len(self.candidates) - 1)
            eligible[start:stop] = self.candidates[nearest] == indices
        return eligible
