"""An additive model of edge values, with one bias for each node, and its residuals.

A bias table has two columns, ones and the biases, so that a single product with a matrix gives each
row's number of neighbors and the sum of their biases.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from dask_graphon.graph.row_partitioning import split_row_blocks
from dask_graphon.graph.tiled_matrix import Tile, TiledMatrix
from dask_graphon.kinds import BySide, Side
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.tall_array import TallArray, TallArrayWriter, WrittenRows
from dask_graphon.spectral.normalization import compute_neighbor_sums

_TABLE_WIDTH = 2
_BIAS_COLUMN = 1
_PRIOR_EDGES = 4  # each node's bias is shrunk as if it had this many more edges of the mean value
_SWEEP_COUNT = 3
_ROW_BYTES = 100
_SYMMETRIC_STEP_SIZE = 0.6  # both endpoints of an edge move at once, so a full step overshoots


def read_biases(table: TallArray, rows: slice) -> np.ndarray:
    return table[rows][:, _BIAS_COLUMN]


def fit_biases(context: ExecutionContext, matrices: BySide[TiledMatrix]) -> BySide[TallArray]:
    """Return the bias tables for the matrices' `label_values`, by alternating ridge regression."""
    step_size = _SYMMETRIC_STEP_SIZE if matrices.is_shared else 1.0
    tables: dict[Side, TallArray] = {}
    for _ in range(_SWEEP_COUNT):
        for side, matrix in matrices.items():
            neighbor_table = tables.get(side if matrices.is_shared else side.opposite)
            writer = _create_table_writer(context, matrix.row_count)
            task = partial(
                _update_biases, matrix, tables.get(side), neighbor_table, step_size, writer
            )
            task_count = context.plan.max_concurrent_tasks
            block_ranges = split_row_blocks(context, matrix, _ROW_BYTES, task_count)
            tables[side] = writer.assemble(context.map_tasks(task, block_ranges))
    return BySide.build(matrices.sides, lambda side: tables[side])


def _create_table_writer(context: ExecutionContext, row_count: int) -> TallArrayWriter:
    if _ROW_BYTES * row_count < context.plan.intermediate_bytes:
        return TallArrayWriter(_TABLE_WIDTH, np.empty((row_count, _TABLE_WIDTH), np.float32))
    return TallArrayWriter(_TABLE_WIDTH, context.create_file_store())


def _update_biases(
    matrix: TiledMatrix,
    previous_table: TallArray | None,
    neighbor_table: TallArray | None,
    step_size: float,
    writer: TallArrayWriter,
    blocks: range,
) -> WrittenRows:
    """Move the biases of `blocks` toward their optimum. A missing table means biases of 0."""
    rows = matrix.get_row_range(blocks)
    labeled_indicator = replace(matrix, label_values=(0, *[1] * matrix.class_count))
    _, residual_sums, _ = matrix.compute_row_sums(blocks)
    if neighbor_table is None:
        _, labeled_counts, _ = labeled_indicator.compute_row_sums(blocks)
    else:
        labeled_counts, bias_sums = compute_neighbor_sums(labeled_indicator, blocks, neighbor_table)
        residual_sums = residual_sums - bias_sums
    optimal_biases = residual_sums / (labeled_counts + _PRIOR_EDGES)
    previous_biases = 0 if previous_table is None else read_biases(previous_table, rows)
    biases = previous_biases + step_size * (optimal_biases - previous_biases)
    return writer.write_columns(rows, np.ones(len(biases)), biases)


def write_residuals(
    context: ExecutionContext, matrices: BySide[TiledMatrix], tables: BySide[TallArray]
) -> BySide[TiledMatrix]:
    """Return weighted matrices, in scratch space, of each edge's value less its nodes' biases."""
    group = context.scratch.create_group("residuals")

    def write_side(side: Side) -> TiledMatrix:
        matrix = matrices[side]
        destination = replace(
            matrix,
            group=group,
            weighted=True,
            class_count=0,
            label_values=None,
            max_tile_bytes=2 * matrix.max_tile_bytes,  # weights are wider than label codes
        )
        task = partial(
            _write_residual_block, matrix, destination, tables[side], tables[side.opposite]
        )
        context.map_tasks(task, matrix.blocks)
        return destination

    return BySide.build(matrices.sides, write_side)


def _write_residual_block(
    matrix: TiledMatrix,
    destination: TiledMatrix,
    row_table: TallArray,
    column_table: TallArray,
    block: int,
) -> None:
    label_values = np.array(matrix.label_values, np.float32)
    row_biases = read_biases(row_table, matrix.get_row_range(range(block, block + 1)))
    for column_group in matrix.column_groups:
        tile = matrix.read_stored_tile(block, column_group)
        codes = np.asarray(tile.values)
        row_indices, entry_counts = tile.rows.T
        # A contiguous copy is faster to index.
        column_biases = read_biases(column_table, matrix.get_column_range(column_group)).copy()
        residuals = label_values[codes] - np.repeat(row_biases[row_indices], entry_counts)
        residuals -= column_biases[tile.indices]
        residuals[codes == 0] = 0
        destination.write_tile(block, column_group, Tile(tile.rows, tile.indices, residuals))
