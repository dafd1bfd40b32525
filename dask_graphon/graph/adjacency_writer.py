"""Writing adjacency lists in parallel.

Each range of nodes has its own chunks of the entry array. They have capacity for a separate entry
for each direction of each edge, and are padded with 0.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from dask_graphon.graph.adjacency_layout import NODE_TABLE_WIDTH, ListBatch
from dask_graphon.graph.row_partitioning import ROW_ALIGNMENT, divide_rounding_up, split_row_ranges
from dask_graphon.kinds import BySide
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.manifest import ArrayName
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup

_MAX_CHUNK_ENTRIES = 1 << 16
_BATCH_ENTRIES = 1 << 20
_DEGREE_BINS = np.unique(np.geomspace(16, 1 << 14, 41).astype(int))  # the bins' upper bounds
# The budget of two-step paths over the whole graph is the larger of these two.
_MAX_PATHS_PER_ENTRY = 100
_MIN_PATH_BUDGET = 4 * 10**8


class ListSource(Protocol):
    """The lists that `write_lists` stores."""

    @property
    def node_count(self) -> int: ...

    def count_edges(self, node_range: slice) -> BySide[np.ndarray]:
        """Return each node's number of edges as a source, and as a target."""

    def build_lists(self, node_range: slice) -> ListBatch:
        """Return the nodes' sorted lists."""


@dataclass(frozen=True)
class _OutputArrays:
    nodes: ZarrArray
    entries: ZarrArray
    labels: ZarrArray | None


class _OutputRange(NamedTuple):
    """The part of the output that one task writes."""

    nodes: slice
    entries: slice


def write_lists(
    context: ExecutionContext, source: ListSource, group: ZarrGroup, has_labels: bool = False
) -> np.ndarray:
    """Store the lists. Return the cumulative count of two-step paths through each degree bin."""
    node_ranges = split_row_ranges(source.node_count)
    max_entry_counts = np.array(context.map_tasks(partial(_count_entries, source), node_ranges))
    chunk_size = int(min(_MAX_CHUNK_ENTRIES, max(max_entry_counts.max(), 1)))
    capacities = divide_rounding_up(max_entry_counts, chunk_size) * chunk_size
    entry_bounds = np.cumsum([0, *capacities]).tolist()

    node_shape = (source.node_count, NODE_TABLE_WIDTH)
    node_chunk_rows = min(ROW_ALIGNMENT, source.node_count)
    entry_shape = (entry_bounds[-1],)
    nodes = group.create(ArrayName.ADJACENCY_NODES.value, node_shape, np.int64, node_chunk_rows)
    entries = group.create(ArrayName.ADJACENCY_ENTRIES.value, entry_shape, np.uint32, chunk_size)
    labels = None
    if has_labels:
        labels = group.create(ArrayName.ADJACENCY_LABELS.value, entry_shape, np.uint8, chunk_size)

    output_ranges = [
        _OutputRange(node_range, slice(start, stop))
        for node_range, (start, stop) in zip(node_ranges, pairwise(entry_bounds), strict=True)
    ]
    task = partial(_write_range, source, _OutputArrays(nodes, entries, labels))
    return np.cumsum(np.sum(context.map_tasks(task, output_ranges), axis=0))


def choose_max_intermediate_degree(cumulative_path_counts: np.ndarray, edge_count: int) -> int:
    """Return the largest degree bound that keeps the result of `write_lists` within the budget."""
    entry_count = 2 * edge_count
    path_budget = max(_MIN_PATH_BUDGET, _MAX_PATHS_PER_ENTRY * entry_count)
    is_within_budget = cumulative_path_counts[: len(_DEGREE_BINS)] <= path_budget
    last_bin = max(int(np.count_nonzero(is_within_budget)) - 1, 0)
    return int(_DEGREE_BINS[last_bin])


def _count_entries(source: ListSource, node_range: slice) -> int:
    return sum(int(counts.sum()) for counts in source.count_edges(node_range).values())


def _write_range(source: ListSource, arrays: _OutputArrays, output: _OutputRange) -> np.ndarray:
    """Write one range of lists. Return the number of two-step paths through each degree bin."""
    edge_counts = source.count_edges(output.nodes)
    entry_writer = _ChunkWriter(arrays.entries, output.entries)
    label_writer = None if arrays.labels is None else _ChunkWriter(arrays.labels, output.entries)
    batch_degrees = []
    for node_batch in _split_node_batches(output.nodes, edge_counts):
        lists = source.build_lists(node_batch)
        batch_degrees.append(lists.lengths)
        entry_writer.append(lists.entries)
        if label_writer is not None and lists.label_codes is not None:
            label_writer.append(lists.label_codes)
    entry_writer.finish()
    if label_writer is not None:
        label_writer.finish()

    degrees = np.concatenate(batch_degrees)
    starts = output.entries.start + degrees.cumsum() - degrees
    node_table = np.column_stack([starts, degrees, edge_counts.source, edge_counts.target])
    arrays.nodes.write(output.nodes.start, node_table)
    bin_indices = np.searchsorted(_DEGREE_BINS, degrees)
    return np.bincount(bin_indices, degrees.astype(float) ** 2, len(_DEGREE_BINS) + 1)


def _split_node_batches(node_range: slice, edge_counts: BySide[np.ndarray]) -> list[slice]:
    """Return consecutive batches of nodes, each with about _BATCH_ENTRIES entries."""
    cumulative_counts = np.sum(edge_counts.values(), axis=0).cumsum()
    thresholds = np.arange(_BATCH_ENTRIES, cumulative_counts[-1], _BATCH_ENTRIES)
    inner_bounds = np.searchsorted(cumulative_counts, thresholds)
    bounds = np.unique([0, *inner_bounds, len(cumulative_counts)]) + node_range.start
    return [slice(start, stop) for start, stop in pairwise(bounds)]


class _ChunkWriter:
    """Fills a range of an array in order, and buffers values until they make a whole chunk."""

    def __init__(self, array: ZarrArray, output_range: slice) -> None:
        self._array = array
        self._offset = output_range.start
        self._stop = output_range.stop
        self._buffer = np.zeros(0, array.dtype)

    def append(self, values: np.ndarray) -> None:
        self._buffer = np.concatenate([self._buffer, values])
        write_count = len(self._buffer) - len(self._buffer) % self._array.chunk_rows
        self._array.write(self._offset, self._buffer[:write_count])
        self._offset += write_count
        self._buffer = self._buffer[write_count:]

    def finish(self) -> None:
        """Write the buffered values, and pad the rest of the range with 0."""
        padding = self._stop - self._offset - len(self._buffer)
        self._array.write(self._offset, np.pad(self._buffer, (0, padding)))
