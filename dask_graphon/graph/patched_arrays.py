"""Read-only views that combine the base adjacency lists with a patch of changed lists."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from dask_graphon.graph.adjacency_layout import DIRECTION_BITS, NODE_TABLE_WIDTH
from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.graph.node_index import MAX_PAGE_IDS
from dask_graphon.graph.row_partitioning import split_slice
from dask_graphon.kernels.adjacency import START
from dask_graphon.storage.cache import CACHE
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup


@dataclass(frozen=True)
class ShiftedBase:
    """The base lists, in the numbering of the patched graph."""

    adjacency: AdjacencyList
    target_shift: int  # how much the number of each base target has increased

    @property
    def entry_count(self) -> int:
        return self.adjacency.entries.shape[0]

    def get_base_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Return each node's number in the base graph, or -1 for an added node."""
        first_target = self.adjacency.target_offset
        shifted = numbers - self.target_shift
        is_base_target = (shifted >= first_target) & (shifted < self.adjacency.nodes.shape[0])
        conditions = [numbers < first_target, is_base_target]
        base_numbers: np.ndarray = np.select(conditions, [numbers, shifted], -1)
        return base_numbers

    def take_nodes(self, numbers: np.ndarray) -> np.ndarray:
        """Return rows of the base node table. The row of an added node is all 0."""
        base_numbers = self.get_base_numbers(numbers)
        in_base = base_numbers >= 0
        table = np.zeros((len(numbers), NODE_TABLE_WIDTH), np.int64)
        table[in_base] = self.adjacency.nodes.take(base_numbers[in_base])
        return table

    def shift_entries(self, entries: np.ndarray) -> np.ndarray:
        """Renumber `entries` in place, and return them."""
        if self.target_shift:
            is_target = entries >= self.adjacency.target_offset << DIRECTION_BITS
            increment = np.uint32(self.target_shift << DIRECTION_BITS)
            np.add(entries, increment, out=entries, where=is_target)
        return entries

    def take_entries(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return these ranges of the base entries, renumbered."""
        return self.shift_entries(self.adjacency.entries.take_ranges(starts, lengths))

    def has_base_edges(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return whether each pair of node numbers is an edge of the base graph."""
        sources = self.get_base_numbers(sources)
        targets = self.get_base_numbers(targets)
        is_edge = (sources >= 0) & (targets >= 0)
        target_indices = targets[is_edge] - self.adjacency.target_offset
        is_edge[is_edge] = self.adjacency.has_edges(sources[is_edge], target_indices)
        return is_edge


@dataclass(frozen=True)
class _PatchedArray(ABC):
    """A `ListArray` over the base lists and the patch."""

    base: ShiftedBase
    patch: ZarrArray
    shape: tuple[int, ...]

    @property
    def group(self) -> ZarrGroup:
        return self.patch.group

    @property
    def name(self) -> str:
        """The cache key of the combined array, which must differ from that of the patch."""
        return f"patched-{self.patch.name}"

    @property
    def chunk_rows(self) -> int:
        return self.patch.chunk_rows

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.patch.dtype.itemsize

    @property
    def is_cached(self) -> bool:
        return CACHE.contains(self.group.location.path, self.name)

    def read(self, start: int, stop: int, /) -> np.ndarray:
        return self.take(np.arange(start, stop))

    def read_all(self) -> np.ndarray:
        return CACHE.get(self.group.location.path, self.name, self._build_array)

    @abstractmethod
    def take(self, rows: np.ndarray, /) -> np.ndarray: ...

    @abstractmethod
    def _build_array(self) -> np.ndarray: ...


@dataclass(frozen=True)
class PatchedNodes(_PatchedArray):
    """The node table, in which the rows of the patch replace those of the base."""

    patched_numbers: ZarrArray  # the node number of each row of `patch`, in sorted order

    def take(self, numbers: np.ndarray, /) -> np.ndarray:
        patched_numbers = self.patched_numbers.read_all()
        rows = np.searchsorted(patched_numbers, numbers).clip(max=len(patched_numbers) - 1)
        is_patched = patched_numbers[rows] == numbers
        table = self.base.take_nodes(numbers)
        table[is_patched] = self.patch.take(rows[is_patched])
        table[is_patched, START] += self.base.entry_count
        return table

    def _build_array(self) -> np.ndarray:
        table = np.empty(self.shape, np.int64)
        for rows in split_slice(slice(0, len(table)), MAX_PAGE_IDS):
            table[rows] = self.read(rows.start, rows.stop)
        return table


class PatchedEntries(_PatchedArray):
    """The base entries, followed by those of the patch."""

    def take(self, offsets: np.ndarray, /) -> np.ndarray:
        return self.take_ranges(offsets, np.ones(len(offsets), np.int64))

    def take_ranges(self, starts: np.ndarray, lengths: np.ndarray, /) -> np.ndarray:
        in_base = starts < self.base.entry_count
        is_base_entry = np.repeat(in_base, lengths)
        patch_starts = starts[~in_base] - self.base.entry_count
        entries = np.empty(len(is_base_entry), np.uint32)
        entries[is_base_entry] = self.base.take_entries(starts[in_base], lengths[in_base])
        entries[~is_base_entry] = self.patch.take_ranges(patch_starts, lengths[~in_base])
        return entries

    def _build_array(self) -> np.ndarray:
        base_entries = self.base.adjacency.entries
        entries = np.empty(self.shape, np.uint32)
        for chunk in split_slice(slice(0, self.base.entry_count), base_entries.chunk_rows):
            entries[chunk] = self.base.shift_entries(base_entries.read(chunk.start, chunk.stop))
        entries[self.base.entry_count :] = self.patch.read()
        return entries
