"""Adjacency lists with added nodes and edges. Only the lists that change are written.

Added nodes are numbered after the base nodes of their side, so added sources shift the targets of
a bipartite graph. The order of the base nodes is kept, and so their lists stay sorted.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.adjacency_layout import (
    DIRECTION_BITS,
    DIRECTION_MASK,
    DIRECTIONS,
    ENTRY_BITS,
    NODE_TABLE_WIDTH,
    ListBatch,
)
from dask_graphon.graph.adjacency_list import AdjacencyList, write_adjacency_list
from dask_graphon.graph.adjacency_writer import write_lists
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.node_index import MAX_PAGE_IDS, IdLookup
from dask_graphon.graph.patched_arrays import PatchedEntries, PatchedNodes, ShiftedBase
from dask_graphon.graph.row_partitioning import ROW_ALIGNMENT, split_slice
from dask_graphon.kernels.adjacency import DEGREE, IN, IN_DEGREE, OUT, OUT_DEGREE, START
from dask_graphon.kinds import BySide, Side
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.manifest import ArrayName
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup

_MAX_COPIED_ENTRIES_PER_NODE = 64  # a batch with fewer listed nodes gathers only its own lists
_BYTES_PER_PATCHED_NODE = 40
_COUNT_COLUMNS = BySide(OUT_DEGREE, IN_DEGREE)


class _Additions(NamedTuple):
    """The entries missing from the base lists, for consecutive nodes of the patch."""

    base_table: np.ndarray  # the nodes' rows of the base node table
    rows: np.ndarray  # the row in `base_table` of each entry
    entries: np.ndarray

    def count_edges(self, side: Side) -> np.ndarray:
        """Return each node's number of base and added edges, as a source or as a target."""
        rows = self.rows[self.entries & DIRECTIONS[side] > 0]
        added_counts = np.bincount(rows, minlength=len(self.base_table))
        counts: np.ndarray = self.base_table[:, _COUNT_COLUMNS[side]] + added_counts
        return counts


@dataclass(frozen=True)
class _PatchLayout:
    """A `ListSource` of the merged lists of the nodes that have added edges, sorted by number."""

    sides: tuple[Side, ...]
    added: AdjacencyList  # the lists of the added edges, in their own numbering
    base: ShiftedBase
    numbers: ZarrArray  # the number in the patched graph of each node of `added`
    order: ZarrArray  # the permutation that sorts `numbers`

    @property
    def node_count(self) -> int:
        return self.numbers.shape[0]

    def count_edges(self, node_range: slice) -> BySide[np.ndarray]:
        batch_counts = [
            BySide.build(self.sides, self._read_additions(node_batch).count_edges)
            for node_batch in split_slice(node_range, ROW_ALIGNMENT)
        ]
        return BySide.build(
            self.sides, lambda side: np.concatenate([counts[side] for counts in batch_counts])
        )

    def build_lists(self, node_range: slice) -> ListBatch:
        table, added_rows, added_entries = self._read_additions(node_range)
        base_rows = np.repeat(np.arange(len(table)), table[:, DEGREE])
        base_entries = self.base.take_entries(table[:, START], table[:, DEGREE])
        keys = np.concatenate(
            [base_rows << ENTRY_BITS | base_entries, added_rows << ENTRY_BITS | added_entries]
        )
        keys.sort()
        # An added edge may be the reverse of a base edge, and then the two have one entry.
        pair_starts = np.flatnonzero(np.diff(keys >> DIRECTION_BITS, prepend=-1))
        keys = np.bitwise_or.reduceat(keys, pair_starts)
        return ListBatch.from_sorted_keys(keys, len(table))

    def _read_additions(self, node_range: slice) -> _Additions:
        added_numbers = self.order.take(np.arange(node_range.start, node_range.stop))
        numbers = self.numbers.take(added_numbers)
        entries, rows = self.added.read_lists(added_numbers)
        neighbors = self.numbers.take((entries >> DIRECTION_BITS).astype(np.int64))
        directions = (entries & DIRECTION_MASK).astype(np.int64)
        self._clear_base_edges(directions, OUT, numbers[rows], neighbors)
        self._clear_base_edges(directions, IN, neighbors, numbers[rows])
        is_new = directions > 0
        new_entries = (neighbors << DIRECTION_BITS | directions)[is_new]
        return _Additions(self.base.take_nodes(numbers), rows[is_new], new_entries)

    def _clear_base_edges(
        self, directions: np.ndarray, direction: int, sources: np.ndarray, targets: np.ndarray
    ) -> None:
        """Clear the bit `direction` in `directions` for each edge that the base already has."""
        selected = np.flatnonzero(directions & direction)
        in_base = self.base.has_base_edges(sources[selected], targets[selected])
        directions[selected[in_base]] -= direction


class _PatchedAdjacency(AdjacencyList):
    def is_worth_loading(self, listed_count: int) -> bool:
        """Loading copies the base lists, so it must cost no more than the batch itself."""
        return _MAX_COPIED_ENTRIES_PER_NODE * listed_count >= self.entries.shape[0]


def patch_adjacency(
    context: ExecutionContext,
    base: AdjacencyList,
    edges: Graph,
    indexes: BySide[IdLookup],
    node_counts: BySide[int],
) -> AdjacencyList:
    """Return `base` with `edges` added.

    For each side, `indexes` numbers the base ids and then the added ones, and `node_counts`
    counts both.
    """
    task_bytes = _BYTES_PER_PATCHED_NODE * edges.n_nodes
    context = context.require_task_memory(task_bytes, "the nodes of the new edges")
    target_offset = 0 if edges.has_one_id_space else node_counts.source
    numbers = _find_node_indices(context, edges, Side.SOURCE, indexes.source)
    if not edges.has_one_id_space:
        target_indices = _find_node_indices(context, edges, Side.TARGET, indexes.target)
        numbers = np.concatenate([numbers, target_offset + target_indices])
    order = np.argsort(numbers)

    group = context.scratch.create_group("patch")
    shifted_base = ShiftedBase(base, target_offset - base.target_offset)
    sorted_numbers = _write_vector(group, "sorted", numbers[order])
    layout = _PatchLayout(
        sides=edges.sides,
        added=write_adjacency_list(context, edges, context.scratch.create_group("added")),
        base=shifted_base,
        numbers=_write_vector(group, "numbers", numbers),
        order=_write_vector(group, "order", order),
    )
    write_lists(context, layout, group)

    node_patch = group.open(ArrayName.ADJACENCY_NODES.value)
    entry_patch = group.open(ArrayName.ADJACENCY_ENTRIES.value)
    node_shape = (target_offset + node_counts.target, NODE_TABLE_WIDTH)
    entry_shape = (shifted_base.entry_count + entry_patch.shape[0],)
    return _PatchedAdjacency(
        nodes=PatchedNodes(shifted_base, node_patch, node_shape, sorted_numbers),
        entries=PatchedEntries(shifted_base, entry_patch, entry_shape),
        max_intermediate_degree=base.max_intermediate_degree,
        target_offset=target_offset,
        labels=None,
    )


def _write_vector(group: ZarrGroup, name: str, values: np.ndarray) -> ZarrArray:
    array = group.create(name, values.shape, values.dtype, min(MAX_PAGE_IDS, len(values)))
    array.write(0, values)
    return array


def _find_node_indices(
    context: ExecutionContext, edges: Graph, side: Side, index: IdLookup
) -> np.ndarray:
    """Return the index in `index` of each node on one side of `edges`."""
    batches = split_slice(slice(0, len(edges.indexes[side])), MAX_PAGE_IDS)
    task = partial(_find_batch_indices, edges, side, index)
    return np.concatenate(context.map_tasks(task, batches))


def _find_batch_indices(edges: Graph, side: Side, index: IdLookup, batch: slice) -> np.ndarray:
    return index.find_indices(edges.indexes[side].take(np.arange(batch.start, batch.stop)))
