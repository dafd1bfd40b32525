"""Conversion of each partition's edges to matrix entries, which are grouped by row block.

Row blocks are numbered across both matrices here: those of the transpose follow the others.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.ingest.entries import KeyLayout, StoredEntries
from dask_graphon.ingest.id_merge import ChunkCodes, IdRanges, NodeNumbering
from dask_graphon.ingest.partitions import EncodedPartition
from dask_graphon.ingest.summary import EdgeValues
from dask_graphon.kernels.edges import NODE_INDEX_BITS, bucket_edges, count_entries
from dask_graphon.kinds import BySide, Side
from dask_graphon.runtime.array_store import ArrayStore, StoredArray
from dask_graphon.runtime.context import ExecutionContext


@dataclass(frozen=True)
class Buckets:
    """The entries of each partition, in the order of their row blocks."""

    partitions: list[StoredEntries]
    block_offsets: np.ndarray  # (partitions, blocks + 1): the bounds of the blocks in the entries

    @property
    def entry_count(self) -> int:
        return int(self.block_offsets[:, -1].sum())

    @property
    def max_block_entries(self) -> int:
        return int(np.diff(self.block_offsets).sum(axis=0).max())


@dataclass(frozen=True)
class _PartitionEdges:
    chunks: BySide[ChunkCodes]
    values: StoredArray | None  # as in `EncodedPartition`
    label_codes: np.ndarray | None  # the class code of each of the partition's labels

    def read_codes(self) -> BySide[np.ndarray]:
        if self.chunks.is_shared:
            source_codes, target_codes = np.split(self.chunks.source.codes[:], 2)
            return BySide(source_codes, target_codes)
        return self.chunks.map(lambda chunk: chunk.codes[:])

    def read_weights(self) -> np.ndarray | None:
        if self.values is None or self.label_codes is not None:
            return None
        return self.values[:]

    def read_labels(self) -> np.ndarray | None:
        if self.values is None or self.label_codes is None:
            return None
        labels: np.ndarray = self.label_codes[self.values[:]]
        return labels


class _TaskInput:
    """Passes edges to a task without keeping them alive until the whole task graph is done."""

    def __init__(self, edges: _PartitionEdges) -> None:
        self._edges = edges

    def take_edges(self) -> _PartitionEdges:
        edges = self._edges
        # Codes are in memory only if tasks run in this process, where no task runs twice.
        if isinstance(edges.chunks.source.codes, np.ndarray):
            del self._edges
        return edges


def get_first_block(matrices: BySide[TiledMatrix], side: Side) -> int:
    """Return the number of the first row block of `side` among the blocks of both matrices."""
    return 0 if side is Side.SOURCE else len(matrices.source.blocks)


def bucket_partitions(
    context: ExecutionContext,
    store: ArrayStore,
    numberings: BySide[NodeNumbering],
    partitions: list[EncodedPartition],
    label_codes: list[np.ndarray] | None,
    matrices: BySide[TiledMatrix],
    values: EdgeValues,
) -> Buckets:
    """Put the entries of `partitions` into `store`.

    This empties `partitions` and the chunks of `numberings`, so that the entries can reuse the
    memory of the codes.
    """

    def create_task_input(index: int) -> _TaskInput:
        chunks = numberings.map(lambda numbering: numbering.chunks[index])
        partition_codes = None if label_codes is None else label_codes[index]
        return _TaskInput(_PartitionEdges(chunks, partitions[index].values, partition_codes))

    task_inputs = [create_task_input(index) for index in range(len(partitions))]
    partitions.clear()
    for numbering in numberings.values():
        numbering.chunks.clear()
    id_ranges = numberings.map(lambda numbering: numbering.ranges)
    block_layouts = _build_block_layouts(matrices, values.compare_directions)
    bucket_partition = partial(_bucket_partition, store, id_ranges, matrices, block_layouts)
    results = context.map_tasks(bucket_partition, task_inputs)
    block_offsets = np.array([offsets for _, offsets in results])
    return Buckets([entries for entries, _ in results], block_offsets)


def _build_block_layouts(matrices: BySide[TiledMatrix], compare_directions: bool) -> np.ndarray:
    """Return the `block_layouts` parameter of `bucket_edges`."""
    rows = []
    for matrix in matrices.values():
        for block in matrix.blocks:
            layout = KeyLayout.for_block(matrix, block, compare_directions)
            first_row = matrix.row_bounds[block]
            rows.append((first_row, layout.row_bits, layout.column_bits, layout.tag_bits))
    return np.array(rows)


def _bucket_partition(
    store: ArrayStore,
    id_ranges: BySide[IdRanges],
    matrices: BySide[TiledMatrix],
    block_layouts: np.ndarray,
    task_input: _TaskInput,
) -> tuple[StoredEntries, np.ndarray]:
    """Return a partition's entries, and the bounds of the row blocks in them."""
    edges = task_input.take_edges()
    locations = _locate_nodes(id_ranges, edges.chunks, matrices)
    codes = edges.read_codes()
    has_one_id_space = id_ranges.is_shared
    endpoints = (codes.source, codes.target, locations.source, locations.target, has_one_id_space)

    block_offsets = np.zeros(len(block_layouts) + 1, np.int64)
    count_entries(*endpoints, block_offsets[1:])
    np.cumsum(block_offsets, out=block_offsets)
    entry_count = block_offsets[-1]

    weights = edges.read_weights()
    labels = edges.read_labels()
    keys = np.empty(entry_count, np.int64)
    entry_weights = np.empty(0 if weights is None else entry_count, np.float32)
    write_offsets = block_offsets.copy()
    bucket_edges(*endpoints, weights, labels, block_layouts, write_offsets, keys, entry_weights)
    stored_keys = store.put(keys)
    stored_weights = None if weights is None else store.put(entry_weights)
    return StoredEntries(stored_keys, stored_weights), block_offsets


def _locate_nodes(
    id_ranges: BySide[IdRanges], chunks: BySide[ChunkCodes], matrices: BySide[TiledMatrix]
) -> BySide[np.ndarray]:
    """Return each id's row block and node index in each matrix, packed into one integer."""
    node_indices = BySide.build(
        id_ranges.sides, lambda side: id_ranges[side].read_node_indices(chunks[side])
    )

    def pack_locations(side: Side) -> np.ndarray:
        matrix = matrices[side]
        block_id_counts = np.diff(np.searchsorted(node_indices[side], matrix.row_bounds))
        blocks = np.add(matrix.blocks, get_first_block(matrices, side))
        locations: np.ndarray = np.repeat(blocks << NODE_INDEX_BITS, block_id_counts)
        locations |= node_indices[side]
        return locations

    return BySide.build(matrices.sides, pack_locations)
