"""How rows are divided among tasks: by row blocks for tiles, and by equal ranges for dense work."""

from collections.abc import Callable, Iterable
from typing import cast

import numpy as np

from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kernels.simd import LANES
from dask_graphon.runtime.context import ExecutionContext, split_by_cost
from dask_graphon.runtime.tall_array import TallArray

ROW_ALIGNMENT = 4096
CHUNK_ROWS = 1024  # dense work processes its rows in chunks that stay in the CPU cache
PANEL_ROW_BYTES = np.dtype(np.float32).itemsize * LANES  # one row of a vector panel

_MIN_TASK_COST = 1 << 19  # in entries multiplied by one vector panel: a millisecond or two
_ROW_COST_PER_TILE = 4  # in the same unit
_MIN_PANELS_PER_TASK = 4  # a task must have memory for one row block of so many vector panels
_MAX_BATCH_BYTES = 1 << 25
_PREFERRED_RANGE_COUNT = 8
_MAX_RANGE_COUNT = 128
_MIN_RANGE_ROWS = 2 * ROW_ALIGNMENT
_PREFERRED_MAX_RANGE_ROWS = 64 * ROW_ALIGNMENT  # exceeded only to keep to _MAX_RANGE_COUNT


def split_row_ranges(row_count: int) -> list[slice]:
    """Return aligned ranges of rows, one for each task of dense work.

    They depend on `row_count` alone, so sums over them round in the same way on any cluster and
    with any memory plan.
    """
    preferred_rows = _get_aligned_range_size(row_count, _PREFERRED_RANGE_COUNT)
    preferred_rows = min(max(preferred_rows, _MIN_RANGE_ROWS), _PREFERRED_MAX_RANGE_ROWS)
    required_rows = _get_aligned_range_size(row_count, _MAX_RANGE_COUNT)
    return split_slice(slice(0, row_count), max(preferred_rows, required_rows))


def _get_aligned_range_size(row_count: int, range_count: int) -> int:
    """Return the smallest multiple of ROW_ALIGNMENT that gives at most `range_count` ranges."""
    return divide_rounding_up(row_count, range_count * ROW_ALIGNMENT) * ROW_ALIGNMENT


def divide_rounding_up[Integers: (int, np.ndarray)](dividend: Integers, divisor: int) -> Integers:
    quotient: Integers = -(-dividend // divisor)
    return quotient


def split_row_batches(row_range: slice, row_bytes: int) -> list[slice]:
    """Return the aligned batches of `row_range` that a task holds in memory one at a time."""
    alignment_units = max(1, _MAX_BATCH_BYTES // (row_bytes * ROW_ALIGNMENT))
    return split_slice(row_range, alignment_units * ROW_ALIGNMENT)


def split_row_chunks(row_batch: slice) -> list[slice]:
    """Return the chunks of `row_batch`, relative to its first row."""
    return split_slice(slice(0, row_batch.stop - row_batch.start), CHUNK_ROWS)


def split_slice(rows: slice, max_length: int) -> list[slice]:
    """Return consecutive slices of `max_length` that cover `rows`. The last may be shorter."""
    starts = range(rows.start, rows.stop, max_length)
    return [slice(start, min(start + max_length, rows.stop)) for start in starts]


def _get_product_overhead_bytes(matrix: TiledMatrix) -> int:
    """Return what a product holds besides its output: one column group of input, and one tile."""
    max_group_columns: int = matrix.get_column_range(0).stop
    return PANEL_ROW_BYTES * max_group_columns + matrix.max_tile_bytes


def _get_min_product_bytes(matrix: TiledMatrix) -> int:
    max_block_rows = int(np.diff(matrix.row_bounds).max())
    output_bytes = _MIN_PANELS_PER_TASK * PANEL_ROW_BYTES * max_block_rows
    return _get_product_overhead_bytes(matrix) + output_bytes


def require_product_memory(
    context: ExecutionContext, matrices: Iterable[TiledMatrix]
) -> ExecutionContext:
    """Return a context whose tasks have the memory to multiply by any of `matrices`."""
    task_bytes = max(map(_get_min_product_bytes, matrices))
    return context.require_task_memory(task_bytes, "this graph's tiles")


def split_row_blocks(
    context: ExecutionContext,
    matrix: TiledMatrix,
    row_bytes: int,
    preferred_task_count: int,
    pass_count: int = 1,
) -> list[range]:
    """Return a range of row blocks for each task.

    Each task reads all of the input, so few tasks are best. The result has `preferred_task_count`
    ranges: fewer if the work is small, and more if a task's rows, of `row_bytes` each, would not
    fit in memory. A task visits each of its tiles `pass_count` times.
    """
    row_counts = np.diff(matrix.row_bounds)
    row_costs = _ROW_COST_PER_TILE * len(matrix.column_groups) * row_counts
    costs = np.array(matrix.block_entry_counts) + row_costs
    available_bytes = context.plan.task_bytes - _get_product_overhead_bytes(matrix)

    def fits_in_memory(blocks: range) -> bool:
        return bool(row_bytes * row_counts[blocks.start : blocks.stop].sum() <= available_bytes)

    task_count = min(preferred_task_count, max(1, pass_count * costs.sum() // _MIN_TASK_COST))
    while True:
        # The slices of a range are ranges.
        block_ranges = cast(list[range], split_by_cost(matrix.blocks, costs, task_count))
        if task_count >= len(row_counts) or all(map(fits_in_memory, block_ranges)):
            return block_ranges
        task_count += max(
            preferred_task_count, task_count // 8
        )  # geometric growth keeps the search short


def add_matrix_product(
    add_tile_product: Callable[..., None],
    matrix: TiledMatrix,
    blocks: range,
    operand: TallArray,
    *outputs: np.ndarray,
) -> None:
    """Add `matrix[blocks] @ operand` to `outputs`, calling `add_tile_product` for each tile.

    The outer loop is over column groups, so that a group's rows of `operand` stay in the CPU cache.
    """
    first_row = matrix.row_bounds[blocks.start]
    for column_group in matrix.column_groups:
        # These are read only if a tile needs them, and after the previous group's are freed.
        operand_rows = None
        for block in blocks:
            tile = matrix.read_tile(block, column_group)
            if not len(tile.rows):
                continue
            if operand_rows is None:
                operand_rows = operand[matrix.get_column_range(column_group)]
            offset = matrix.row_bounds[block] - first_row
            add_tile_product(*tile, operand_rows, *(output[offset:] for output in outputs))


def split_batches(sources: np.ndarray, max_count: int) -> list[np.ndarray]:
    """Return at most `max_count` non-empty batches of consecutive `sources`."""
    return [batch for batch in np.array_split(sources, max_count) if len(batch)]
