"""The graph as one sorted list of neighbors for each node, for following paths.

`adjacency_layout` describes the node numbers and the entries of the lists.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.adjacency_arrays import EntryArray, ListArray
from dask_graphon.graph.adjacency_layout import DIRECTION_BITS, DIRECTION_MASK, AdjacencyLayout
from dask_graphon.graph.adjacency_writer import choose_max_intermediate_degree, write_lists
from dask_graphon.graph.graph import Graph, GraphHandle
from dask_graphon.kernels.adjacency import DEGREE, MAX_SAMPLED_NEIGHBORS, OUT, START
from dask_graphon.kernels.ranks import rank_by_bitmap
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.cache import CACHE
from dask_graphon.storage.manifest import ArrayName
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup

MIN_GATHER_LIMIT = 1 << 19  # a neighborhood may have so many entries, however small the cache is
_CACHE_BYTES_PER_GATHERED_ENTRY = 100
_MAX_CACHE_FRACTION = 0.55  # for all of the lists; the factors may take another 0.4
_CHUNKS_PER_LISTED_NODE = 4  # an estimate of the chunks that gathering reads for each node


class Neighborhood(NamedTuple):
    """Adjacency lists in memory: all of them, or a subset with local node numbers.

    Local numbers are in the same order as global numbers.
    """

    nodes: np.ndarray
    entries: np.ndarray
    inverse_sqrt_degrees: np.ndarray  # 1 / sqrt(degree) of each node
    global_numbers: np.ndarray | None = None  # the global number of each node, for a subset

    def to_local(self, numbers: np.ndarray) -> np.ndarray:
        """Convert global node numbers to local ones. The value -1 is unchanged."""
        if self.global_numbers is None:
            return numbers
        return np.where(numbers < 0, -1, np.searchsorted(self.global_numbers, numbers))

    def to_global(self, numbers: np.ndarray) -> np.ndarray:
        """Convert local node numbers to global ones. The value -1 is unchanged."""
        if self.global_numbers is None:
            return numbers
        return np.where(numbers < 0, -1, self.global_numbers[numbers])


def _compute_inverse_sqrt_degrees(node_table: np.ndarray) -> np.ndarray:
    result: np.ndarray = np.maximum(node_table[:, DEGREE], 1).astype(np.float32) ** -0.5
    return result


@dataclass(frozen=True)
class AdjacencyList:
    """Stored adjacency lists. Its methods read only the chunks that they need."""

    nodes: ListArray  # a row for each node, with the columns START, DEGREE, N_OUT and N_IN
    entries: EntryArray
    max_intermediate_degree: int  # longer paths go through no node of a higher degree
    target_offset: int  # the node number of the first target
    labels: ZarrArray | None  # the label code of each entry

    @classmethod
    def open(
        cls,
        graph: Graph,
        group: ZarrGroup,
        max_intermediate_degree: int = 0,
        separate_sides: bool = False,
    ) -> AdjacencyList:
        """Open the lists that `write_adjacency_list` wrote with the same `separate_sides`."""
        layout = AdjacencyLayout(graph, separate_sides)
        return cls(
            nodes=group.open(ArrayName.ADJACENCY_NODES.value),
            entries=group.open(ArrayName.ADJACENCY_ENTRIES.value),
            max_intermediate_degree=max_intermediate_degree,
            target_offset=layout.target_offset,
            labels=group.open(ArrayName.ADJACENCY_LABELS.value) if layout.has_labels else None,
        )

    def list_array_names(self) -> list[str]:
        """Return the names of the stored arrays."""
        arrays = (self.nodes, self.entries, self.labels)
        return [array.name for array in arrays if array is not None]

    def read_all(self) -> Neighborhood:
        """Return all of the lists, through the cache."""
        nodes = self.nodes.read_all()
        entries = self.entries.read_all()
        compute = partial(_compute_inverse_sqrt_degrees, nodes)
        path = self.nodes.group.location.path
        return Neighborhood(nodes, entries, CACHE.get(path, "inverse_sqrt_degrees", compute))

    def read_lists(
        self, numbers: np.ndarray, sampled: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the entries of the nodes `numbers`, and for each entry its index in `numbers`.

        If `sampled`, return only the evenly spaced entries along which paths start.
        """
        offsets, row_indices = self.find_entry_offsets(numbers, sampled)
        return self.entries.take(offsets), row_indices

    def find_entry_offsets(
        self, numbers: np.ndarray, sampled: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what `read_lists` does, with each entry's offset in place of the entry."""
        node_table = self.nodes.take(numbers)
        degrees = node_table[:, DEGREE]
        strides = np.ones(len(degrees), np.int64)
        if sampled:  # this division and the next round up
            strides = np.maximum(-(-degrees // MAX_SAMPLED_NEIGHBORS), strides)
        counts = -(-degrees // strides)
        row_indices = np.repeat(np.arange(len(numbers)), counts)
        output_starts = counts.cumsum() - counts
        origins = node_table[:, START] - output_starts * strides
        offsets = origins[row_indices] + np.arange(len(row_indices)) * strides[row_indices]
        return offsets, row_indices

    def read_entry_labels(self, offsets: np.ndarray) -> np.ndarray:
        """Return the label code of the entry at each offset, or 0 if it has no label."""
        if self.labels is None:
            return np.zeros(len(offsets), np.uint8)
        return self.labels.take(offsets)

    def has_edges(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return whether each pair of node indices is an edge."""
        return self._find_edge_offsets(sources, targets) >= 0

    def read_pair_labels(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the label code of each pair of node indices, or 0 if it has no label."""
        offsets = self._find_edge_offsets(sources, targets)
        return np.where(offsets >= 0, self.read_entry_labels(offsets.clip(0)), 0)

    def _find_edge_offsets(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the offset of the entry of each pair of node indices, or -1 if it is no edge."""
        offsets, lengths = self.nodes.take(sources)[:, [START, DEGREE]].T.copy()
        target_numbers = targets + self.target_offset
        # This is a binary search for all of the pairs at once.
        while len(active := np.flatnonzero(lengths > 1)):
            half_lengths = lengths[active] // 2
            lower_offsets = offsets[active]
            middle_offsets = lower_offsets + half_lengths
            middle_numbers = self.entries.take(middle_offsets) >> DIRECTION_BITS
            is_in_upper_half = middle_numbers <= target_numbers[active]
            offsets[active] = np.where(is_in_upper_half, middle_offsets, lower_offsets)
            lengths[active] -= half_lengths
        has_list = lengths > 0
        entries = self.entries.take(np.where(has_list, offsets, 0))  # an empty list has no offset
        is_edge = has_list & (entries >> DIRECTION_BITS == target_numbers) & (entries & OUT > 0)
        return np.where(is_edge, offsets, -1)

    def iterate_neighborhoods(
        self, listed: np.ndarray, expanded: np.ndarray | None = None
    ) -> Iterator[tuple[slice, Neighborhood]]:
        """Split a batch into ranges of rows, and yield each with the lists that it needs.

        `listed` is a 2-D array of node numbers, and may contain -1. A neighborhood has the lists
        of its rows' `listed` nodes, and of the intermediate nodes of the paths that start at its
        rows' `expanded` nodes.
        """
        fits_in_cache = self.nodes.nbytes + self.entries.nbytes <= _MAX_CACHE_FRACTION * CACHE.limit
        if fits_in_cache and (self.is_worth_loading(listed.size) or self.entries.is_cached):
            yield slice(0, len(listed)), self.read_all()
            return
        pending_ranges = [slice(0, len(listed))]
        while pending_ranges:
            rows = pending_ranges.pop()
            max_entries = np.inf  # a single row cannot be split
            if rows.stop - rows.start > 1:
                max_entries = max(CACHE.limit // _CACHE_BYTES_PER_GATHERED_ENTRY, MIN_GATHER_LIMIT)
            expanded_rows = None if expanded is None else expanded[rows]
            neighborhood = self._gather_neighborhood(listed[rows], expanded_rows, max_entries)
            if neighborhood is None:
                middle = (rows.start + rows.stop) // 2
                pending_ranges += [slice(middle, rows.stop), slice(rows.start, middle)]
            else:
                yield rows, neighborhood

    def is_worth_loading(self, listed_count: int) -> bool:
        """Return whether the lists of `listed_count` nodes would touch most chunks anyway."""
        chunk_count = self.entries.shape[0] // self.entries.chunk_rows
        return _CHUNKS_PER_LISTED_NODE * listed_count >= chunk_count

    def _gather_neighborhood(
        self, listed: np.ndarray, expanded: np.ndarray | None, max_entries: float
    ) -> Neighborhood | None:
        """Return the neighborhood, or None if it would have more than `max_entries` entries."""
        numbers = np.unique(listed[listed >= 0])
        if self.nodes.take(numbers)[:, DEGREE].sum() > max_entries:
            return None
        if expanded is not None:
            numbers = np.union1d(numbers, self._find_intermediate_nodes(expanded))
        starts, degrees = self.nodes.take(numbers)[:, [START, DEGREE]].T
        if degrees.sum() > max_entries:
            return None
        entries = self.entries.take_ranges(starts, degrees)
        max_number = self.nodes.shape[0] - 1
        global_numbers, local_numbers = rank_by_bitmap(
            [numbers, (entries >> DIRECTION_BITS).astype(np.int64)], 0, max_number
        )
        local_listed = local_numbers[: len(numbers)]
        local_neighbors = local_numbers[len(numbers) :]
        node_table = self.nodes.take(global_numbers)
        node_table[:, START] = 0
        node_table[local_listed, START] = np.cumsum(degrees) - degrees
        local_entries = local_neighbors << DIRECTION_BITS | entries & DIRECTION_MASK
        inverse_sqrt_degrees = _compute_inverse_sqrt_degrees(node_table)
        return Neighborhood(node_table, local_entries, inverse_sqrt_degrees, global_numbers)

    def _find_intermediate_nodes(self, numbers: np.ndarray) -> np.ndarray:
        """Return the neighbors through which the paths from the nodes `numbers` continue."""
        entries, _ = self.read_lists(np.unique(numbers), sampled=True)
        neighbors: np.ndarray = np.unique(entries >> DIRECTION_BITS).astype(np.int64)
        degrees = self.nodes.take(neighbors)[:, DEGREE]
        return neighbors[degrees <= self.max_intermediate_degree]


def write_adjacency_list(
    context: ExecutionContext, graph: Graph, group: ZarrGroup, separate_sides: bool = False
) -> AdjacencyList:
    """Write the adjacency lists of `graph` to `group`, and open them.

    With `separate_sides`, each node of a directed graph has one list as a source and another as a
    target, and any labels are stored too.
    """
    layout = AdjacencyLayout(GraphHandle(graph.stored), separate_sides)
    path_counts = write_lists(context, layout, group, has_labels=layout.has_labels)
    max_intermediate_degree = choose_max_intermediate_degree(path_counts, graph.n_edges)
    return AdjacencyList.open(graph, group, max_intermediate_degree, separate_sides)
