"""Choosing the row blocks and column groups of the matrix, and of its transpose."""

import math

import numpy as np

from dask_graphon.ingest.id_merge import EndpointSample, NodeNumbering
from dask_graphon.ingest.partitions import EncodedPartition
from dask_graphon.kinds import BySide, GraphKind, Side
from dask_graphon.runtime.memory_plan import MemoryPlan
from dask_graphon.storage.manifest import TileLayout

# The cost of a row block is its number of entries, plus `_ROW_COST` for each row.
_ROW_COST = 32
_MIN_BLOCK_COST = 1 << 19
_MAX_BLOCK_COST = 1 << 22  # It is exceeded if there would be more than `_MAX_BLOCK_COUNT` blocks.
_MAX_BLOCK_COUNT = 4096
_PREFERRED_BLOCK_COUNT = 16  # in the matrix and its transpose together
_TASK_MEMORY_FRACTION = 0.8  # The sizes of the blocks are estimated from a sample.

# A vector panel's rows for 2 ** 18 columns fill about half of a server's last-level cache.
_MIN_GROUP_BITS = 18
_MAX_GROUP_BITS = 20
# With fewer entries, the overhead of each row exceeds what a narrow column group saves.
_MIN_ENTRIES_PER_TILE_ROW = 6

_ENTRY_BYTES = 24
_VALUED_ENTRY_BYTES = 36


def get_entry_bytes(has_values: bool) -> int:
    """Return the memory that is needed to sort one entry and put it in a tile."""
    return _VALUED_ENTRY_BYTES if has_values else _ENTRY_BYTES


def choose_tile_layouts(
    plan: MemoryPlan,
    kind: GraphKind,
    numberings: BySide[NodeNumbering],
    partitions: list[EncodedPartition],
) -> BySide[TileLayout]:
    """Return layouts whose row blocks have about equal cost. They have no entry counts yet.

    Only the column groups affect the rounding of a product, and they do not depend on `plan`.
    """
    matrix_count = len(kind.sides)
    entry_count = 2 * sum(partition.row_count for partition in partitions) // matrix_count
    entry_bytes = get_entry_bytes(has_values=partitions[0].values is not None)
    max_block_entries = _TASK_MEMORY_FRACTION * plan.task_bytes / entry_bytes

    def choose_layout(side: Side) -> TileLayout:
        row_count = numberings[side].node_count
        total_cost = entry_count + _ROW_COST * row_count
        block_count = _choose_block_count(total_cost, max_block_entries, matrix_count)
        sample = numberings[side].endpoint_sample
        if kind is GraphKind.DIRECTED:
            sample = _select_endpoints(sample, side)
        column_count = numberings[side.opposite].node_count
        return TileLayout(
            row_bounds=_choose_row_bounds(row_count, total_cost, block_count, sample),
            group_bits=_choose_group_bits(row_count, column_count, entry_count),
            block_entry_counts=[],
            max_tile_bytes=0,
        )

    return BySide.build(kind.sides, choose_layout)


def _select_endpoints(sample: EndpointSample, side: Side) -> EndpointSample:
    mask = sample.is_target if side is Side.TARGET else ~sample.is_target
    return EndpointSample(sample.node_indices[mask], sample.weights[mask], sample.is_target[mask])


def _choose_block_count(total_cost: int, max_block_entries: float, matrix_count: int) -> int:
    max_cost = min(max(_MAX_BLOCK_COST, total_cost / _MAX_BLOCK_COUNT), max_block_entries)
    preferred_cost = total_cost * matrix_count / _PREFERRED_BLOCK_COUNT
    block_cost = min(max(preferred_cost, _MIN_BLOCK_COST), max_cost)
    block_count = math.ceil(total_cost / block_cost)
    if block_count == 1:
        return 1
    return block_count + block_count % 2  # An even number divides better among threads.


def _choose_row_bounds(
    row_count: int, total_cost: int, block_count: int, sample: EndpointSample
) -> list[int]:
    """Interpolate the cumulative cost between the sampled rows, and divide it equally."""
    sampled_rows, sample_indices = np.unique(sample.node_indices, return_inverse=True)
    entry_counts = np.bincount(sample_indices, sample.weights)
    costs_after = np.cumsum(entry_counts) + _ROW_COST * (sampled_rows + 1)
    costs_before = costs_after - entry_counts - _ROW_COST / 2
    costs = np.r_[0, np.column_stack([costs_before, costs_after]).ravel(), total_cost]
    rows = np.r_[0, np.column_stack([sampled_rows, sampled_rows + 1]).ravel(), row_count]
    cost_bounds = np.arange(1, block_count) * total_cost / block_count
    inner_bounds = np.interp(cost_bounds, costs, rows).round()
    row_bounds: list[int] = np.unique([0, *inner_bounds, row_count]).astype(int).tolist()
    return row_bounds


def _choose_group_bits(row_count: int, column_count: int, entry_count: int) -> int:
    group_count = max(1, entry_count / row_count / _MIN_ENTRIES_PER_TILE_ROW)
    group_bits = math.ceil(math.log2(column_count / group_count))
    return min(max(group_bits, _MIN_GROUP_BITS), _MAX_GROUP_BITS)
