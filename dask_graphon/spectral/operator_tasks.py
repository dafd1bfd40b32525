"""The tasks of `GraphOperator`. Each one processes a range of rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.row_partitioning import (
    CHUNK_ROWS,
    PANEL_ROW_BYTES,
    add_matrix_product,
    split_row_batches,
    split_row_chunks,
)
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kernels.dense import copy_unscaled_panel, split_ritz_pairs
from dask_graphon.kernels.simd import LANES
from dask_graphon.kernels.spmm import add_packed_product, add_panel_product, finish_step, start_step
from dask_graphon.linalg.operator import Projection
from dask_graphon.runtime.tall_array import TallArray, WrittenRows
from dask_graphon.spectral.normalization import AVERAGED_COLUMN_COUNT, NodeColumn, Scaling
from dask_graphon.spectral.vector_panel import BlockWriter, VectorPanel

_UNIFORM_PRECISION = 12  # the reciprocal of the variance of a uniform distribution of width 1


class RandomRows(NamedTuple):
    commits: list[list[WrittenRows]]  # for each row batch
    moments: np.ndarray


@dataclass(frozen=True)
class PanelGroup:
    """The operands of a product for one panel, or for two that are packed together."""

    panels: list[VectorPanel]
    previous: list[VectorPanel]  # empty if nothing is subtracted
    writer: BlockWriter


class ProductTask(NamedTuple):
    groups: list[PanelGroup]
    blocks: range  # of the matrix's rows


class ProductRows(NamedTuple):
    commit: list[WrittenRows]
    moments: np.ndarray  # (panels, LANES)
    squared_norms: np.ndarray


class RotatedRows(NamedTuple):
    commits: list[list[WrittenRows]]  # for each row batch
    squared_residuals: np.ndarray
    weighted_statistics: np.ndarray  # (AVERAGED_COLUMN_COUNT, columns)
    overlap: np.ndarray


def generate_random_rows(
    nodes: TallArray,
    row_count: int,
    seed: int,
    panel_indices: range,
    writer: BlockWriter,
    row_range: slice,
) -> RandomRows:
    """Write uniform random entries, whose columns have about unit norm over `row_count` rows."""
    generators = [np.random.default_rng([seed, index, row_range.start]) for index in panel_indices]
    commits = []
    moments = np.zeros((len(panel_indices), LANES))
    for rows in split_row_batches(row_range, len(writer.writers) * PANEL_ROW_BYTES):
        scales, strengths = nodes[rows].T
        buffers = writer.get_buffers(rows)
        for generator, buffer, panel_moments in zip(generators, buffers, moments, strict=True):
            generator.random(dtype=np.float32, out=buffer)
            buffer -= 0.5
            buffer *= np.sqrt(scales * (_UNIFORM_PRECISION / row_count))[:, None]
            for chunk in split_row_chunks(rows):
                panel_moments += strengths[chunk].astype(float) @ buffer[chunk]
        commits.append(writer.commit_buffers(rows, buffers))
    return RandomRows(commits, moments)


def multiply_rows(
    matrix: TiledMatrix, scaling: Scaling, gain: float, decay: float, task: ProductTask
) -> list[ProductRows]:
    """Write rows of gain * L @ panels - decay * previous, for each group of `task`."""
    return [
        _multiply_group(matrix, scaling, gain, decay, group, task.blocks) for group in task.groups
    ]


def _multiply_group(
    matrix: TiledMatrix,
    scaling: Scaling,
    gain: float,
    decay: float,
    group: PanelGroup,
    blocks: range,
) -> ProductRows:
    row_range = matrix.get_row_range(blocks)
    batches = [
        (rows, slice(rows.start - row_range.start, rows.stop - row_range.start))
        for rows in split_row_batches(row_range, 2 * PANEL_ROW_BYTES)
    ]
    buffers = group.writer.get_buffers(row_range)
    for index, buffer in enumerate(buffers):
        if group.previous:
            previous = group.previous[index].array
            for rows, buffer_rows in batches:
                start_step(buffer[buffer_rows], scaling.nodes[rows], previous[rows], -decay / gain)
        else:
            buffer.fill(0)

    packed = group.panels[0].packed
    if packed is not None:
        add_matrix_product(add_packed_product, matrix, blocks, packed, *buffers)
    moments = np.zeros((len(buffers), LANES))
    squared_norms = np.zeros((len(buffers), LANES))
    for index, (panel, buffer) in enumerate(zip(group.panels, buffers, strict=True)):
        if packed is None:
            add_matrix_product(add_panel_product, matrix, blocks, panel.array, buffer)
        center = (scaling.centering * panel.moments).astype(np.float32)
        for rows, buffer_rows in batches:
            batch_moments, batch_squares = finish_step(
                buffer[buffer_rows], scaling.nodes[rows], center, gain
            )
            moments[index] += batch_moments
            squared_norms[index] += batch_squares
    return ProductRows(group.writer.commit_buffers(row_range, buffers), moments, squared_norms)


def project_rows(
    nodes: TallArray, block: list[VectorPanel], product: list[VectorPanel], row_range: slice
) -> Projection:
    """Return the part of block.T @ block and of block.T @ product that these rows contribute."""
    width = LANES * len(block)
    gram = np.zeros((width, width))
    projected = np.zeros((width, width))
    chunk_result = np.empty((width, width))
    buffers = np.empty((2, CHUNK_ROWS, width))
    for rows in split_row_batches(row_range, 4 * PANEL_ROW_BYTES * len(block)):
        inverse_scales = 1 / np.sqrt(nodes[rows][:, NodeColumn.SCALE].astype(float))
        block_rows = [panel.array[rows] for panel in block]
        product_rows = [panel.array[rows] for panel in product]
        for chunk in split_row_chunks(rows):
            vectors, products = buffers[:, : chunk.stop - chunk.start]
            _join_unscaled(block_rows, inverse_scales, chunk, vectors)
            gram += np.matmul(vectors.T, vectors, out=chunk_result)
            _join_unscaled(product_rows, inverse_scales, chunk, products)
            projected += np.matmul(vectors.T, products, out=chunk_result)
    return Projection(gram, projected)


def _join_unscaled(
    panels: list[np.ndarray], inverse_scales: np.ndarray, chunk: slice, out: np.ndarray
) -> None:
    for index, panel in enumerate(panels):
        copy_unscaled_panel(panel[chunk], inverse_scales[chunk], out, LANES * index)


def rotate_rows(
    scaling: Scaling,
    blocks: list[list[VectorPanel]],
    basis: np.ndarray,
    values: np.ndarray,
    writer: BlockWriter,
    row_range: slice,
) -> RotatedRows:
    """Write rows of each of `blocks` times `basis`: Ritz vectors, and optionally their products."""
    width = len(values)
    panel_count = width // LANES
    commits = []
    squared_residuals = np.zeros(width)
    weighted_statistics = np.zeros((AVERAGED_COLUMN_COUNT, width))
    overlap = np.zeros((width, width))
    chunk_buffers = np.empty((1 + len(blocks), CHUNK_ROWS, width), np.float32)
    for rows in split_row_batches(row_range, 4 * PANEL_ROW_BYTES * panel_count):
        scales = scaling.nodes[rows][:, NodeColumn.SCALE].copy()
        statistics = scaling.row_statistics[rows][:, :AVERAGED_COLUMN_COUNT].T.copy()
        block_rows = [[panel.array[rows] for panel in block] for block in blocks]
        buffers = writer.get_buffers(rows)
        # With only one block, the vectors also stand in for their products.
        vector_buffers = buffers[:panel_count]
        product_buffers = buffers[-panel_count:]
        for chunk in split_row_chunks(rows):
            joined, *rotated = chunk_buffers[:, : chunk.stop - chunk.start]
            for panels, rotated_block in zip(block_rows, rotated, strict=True):
                np.concatenate([panel[chunk] for panel in panels], axis=1, out=joined)
                np.matmul(joined, basis, out=rotated_block)
            vectors = rotated[0]
            products = rotated[-1]
            for index, panel_residuals in enumerate(squared_residuals.reshape(-1, LANES)):
                outputs = (vector_buffers[index][chunk], product_buffers[index][chunk])
                panel_residuals += split_ritz_pairs(
                    vectors, products, values, scales[chunk], LANES * index, *outputs
                )
            squares = vectors  # the kernel has replaced the vectors by their unscaled squares
            weighted_statistics += statistics[:, chunk] @ squares
            overlap += squares.T @ squares
        commits.append(writer.commit_buffers(rows, buffers))
    return RotatedRows(commits, squared_residuals, weighted_statistics, overlap)
