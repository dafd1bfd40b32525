"""Writing the tiles of the matrix, and of its transpose if it is not symmetric."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import msgspec
import numpy as np

from dask_graphon.graph.tiled_matrix import Tile, TiledMatrix
from dask_graphon.ingest.bucketing import Buckets, get_first_block
from dask_graphon.ingest.entries import Bucket, Entries, KeyLayout, StoredEntries
from dask_graphon.ingest.entry_merge import (
    Allocator,
    Reduction,
    merge_buckets,
    merge_buckets_incrementally,
)
from dask_graphon.ingest.resume import get_block_checkpoint_name
from dask_graphon.ingest.summary import EdgeValues
from dask_graphon.ingest.tile_layout import get_entry_bytes
from dask_graphon.kernels.duplicates import merge_directions
from dask_graphon.kernels.edges import decode_tile_keys, select_majority_labels
from dask_graphon.kinds import BySide, Side
from dask_graphon.runtime.buffer_pool import BufferPool
from dask_graphon.runtime.checkpoints import Checkpoints
from dask_graphon.runtime.context import ExecutionContext

# An incremental merge reads a quarter of what fits in memory, because it also holds its results.
_BATCHES_IN_MEMORY = 4


@dataclass(frozen=True)
class TileStatistics:
    """The statistics of one matrix. The counts are of entries, and an edge has two of those."""

    block_entry_counts: list[int]
    max_tile_bytes: int
    label_code_counts: list[int]  # Code 0 means no label.
    conflict_count: int  # entries that were listed with several labels
    asymmetric_count: int  # entries that differ from their reverse, if directions were compared


class _BlockStatistics(msgspec.Struct):
    """The same statistics for one row block. They are its checkpoint."""

    label_code_counts: list[int]
    entry_count: int = 0
    max_tile_bytes: int = 0
    conflict_count: int = 0
    asymmetric_count: int = 0


@dataclass(frozen=True)
class _BlockTask:
    matrix: TiledMatrix
    block: int
    entry_bounds: np.ndarray  # (partitions, 2): the block's start and stop in each one's entries


def write_tiles(
    context: ExecutionContext, buckets: Buckets, matrices: BySide[TiledMatrix], values: EdgeValues
) -> BySide[TileStatistics]:
    """Sort each row block, merge its repeated entries, and store its tiles."""
    entry_bytes = get_entry_bytes(has_values=values.is_weighted or bool(values.classes))
    max_entries = context.plan.task_bytes // entry_bytes
    # With a common capacity, every block can reuse the buffers of an earlier one.
    allocate = partial(BufferPool().allocate, capacity=min(buckets.max_block_entries, max_entries))
    tasks = []
    for side, matrix in matrices.items():
        for block in matrix.blocks:
            index = get_first_block(matrices, side) + block
            tasks.append(_BlockTask(matrix, block, buckets.block_offsets[:, index : index + 2]))
    write_block = partial(
        _write_block, buckets.partitions, max_entries, allocate, values, context.checkpoints
    )
    results = context.map_tasks(write_block, tasks)

    def summarize_matrix(side: Side) -> TileStatistics:
        start = get_first_block(matrices, side)
        return _combine_statistics(results[start : start + len(matrices[side].blocks)])

    return BySide.build(matrices.sides, summarize_matrix)


def _combine_statistics(blocks: list[_BlockStatistics]) -> TileStatistics:
    return TileStatistics(
        block_entry_counts=[block.entry_count for block in blocks],
        max_tile_bytes=max(block.max_tile_bytes for block in blocks),
        label_code_counts=np.sum([block.label_code_counts for block in blocks], axis=0).tolist(),
        conflict_count=sum(block.conflict_count for block in blocks),
        asymmetric_count=sum(block.asymmetric_count for block in blocks),
    )


def _write_block(
    partitions: list[StoredEntries],
    max_entries: int,
    allocate: Allocator,
    values: EdgeValues,
    checkpoints: Checkpoints,
    task: _BlockTask,
) -> _BlockStatistics:
    """Write the tiles of one row block, unless an earlier run of the job did."""
    checkpoint_name = get_block_checkpoint_name(task.matrix.side, task.block)
    saved_statistics = checkpoints.load(checkpoint_name, _BlockStatistics)
    if saved_statistics is not None:
        return saved_statistics
    buckets = [
        Bucket(entries, start, stop)
        for entries, (start, stop) in zip(partitions, task.entry_bounds.tolist(), strict=True)
    ]
    writer = _BlockWriter(task.matrix, task.block, values)
    for column_group, entries in enumerate(writer.merge_tiles(buckets, max_entries, allocate)):
        writer.write_tile(column_group, entries)
    checkpoints.save(checkpoint_name, writer.statistics)
    return writer.statistics


class _BlockWriter:
    """Converts the entries of one row block to tiles, and accumulates their statistics."""

    def __init__(self, matrix: TiledMatrix, block: int, values: EdgeValues) -> None:
        self.statistics = _BlockStatistics(label_code_counts=[0] * (matrix.class_count + 1))
        self._matrix = matrix
        self._block = block
        self._values = values
        self._layout = KeyLayout.for_block(matrix, block, values.compare_directions)

    def merge_tiles(
        self, buckets: list[Bucket], max_entries: int, allocate: Allocator
    ) -> Iterator[Entries]:
        """Yield the sorted, distinct entries of each column group."""
        reduction: Reduction = "count" if self._matrix.class_count else self._values.reduction
        key_bits = self._layout.total_bits
        key_ranges = map(self._layout.get_key_range, self._matrix.column_groups)
        if sum(map(len, buckets)) <= max_entries:
            entries = merge_buckets(buckets, key_bits, reduction, allocate)
            # Writing a tile overwrites its keys, so every bound is searched for first.
            starts = np.searchsorted(entries.keys, [key_range.start for key_range in key_ranges])
            for start, stop in pairwise([*starts, len(entries)]):
                yield entries[start:stop]
            return
        # The block has a hub, or an edge with very many repeats. A tile's distinct keys still fit.
        batch_size = max_entries // _BATCHES_IN_MEMORY
        for key_range in key_ranges:
            yield merge_buckets_incrementally(buckets, key_range, key_bits, reduction, batch_size)

    def write_tile(self, column_group: int, entries: Entries) -> None:
        """Store a tile's `entries`, which are overwritten."""
        if self._matrix.class_count:
            entries = self._select_labels(entries)
        elif self._values.weight_unit is not None:
            entries = self._convert_weights(entries, self._values.weight_unit)
        tile = self._decode_tile(entries)
        self._matrix.write_tile(self._block, column_group, tile)
        tile_bytes = sum(array.nbytes for array in tile if array is not None)
        self.statistics.entry_count += len(entries)
        self.statistics.max_tile_bytes = max(self.statistics.max_tile_bytes, tile_bytes)

    def _select_labels(self, entries: Entries) -> Entries:
        """Return one entry for each pair, whose value is the code of its most frequent label."""
        assert entries.values is not None
        labels = np.empty(len(entries), np.uint8)
        pair_count, conflict_count = select_majority_labels(
            entries.keys, entries.values, self._layout.tag_bits, labels
        )
        self.statistics.conflict_count += conflict_count
        for code, count in enumerate(np.bincount(labels[:pair_count]).tolist()):
            self.statistics.label_code_counts[code] += count
        return Entries(entries.keys, labels)[:pair_count]

    def _convert_weights(self, entries: Entries, weight_unit: float) -> Entries:
        """Return one entry for each pair, whose value is its weight divided by `weight_unit`."""
        weights = entries.values
        assert weights is not None
        pair_count = len(entries)
        if self._values.compare_directions:
            pair_count, asymmetric_count = merge_directions(entries.keys, weights, weight_unit)
            self.statistics.asymmetric_count += asymmetric_count
        # The unit is 2 ** (exponent - 1). It may be too small for float32, so this cannot divide.
        _, exponent = math.frexp(weight_unit)
        return Entries(entries.keys[:pair_count], np.ldexp(weights[:pair_count], 1 - exponent))

    def _decode_tile(self, entries: Entries) -> Tile:
        row_bounds = self._matrix.row_bounds
        max_row_count = row_bounds[self._block + 1] - row_bounds[self._block]
        rows = np.empty((max_row_count, 2), np.uint32)
        indices = np.empty(len(entries), np.uint32)
        row_count = decode_tile_keys(
            entries.keys, self._layout.row_bits, self._layout.column_bits, rows, indices
        )
        # The tile stays in the cache, where a view would keep the unused rows in memory.
        rows.resize((row_count, 2), refcheck=False)
        return Tile(rows, indices, entries.values)
