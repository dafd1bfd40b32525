"""The tasks of `scaling_passes.py`. Each writes a range of rows, and returns sums over them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.runtime.tall_array import TallArray, TallArrayWriter, WrittenRows
from dask_graphon.spectral.normalization import (
    RowColumn,
    compute_neighbor_sums,
    compute_neighbor_weights,
    compute_scales,
)

type TaskResult[Sums] = tuple[list[WrittenRows], Sums]


class EntrySums(NamedTuple):
    entry_count: float  # in the rows that are not zero
    log_square_sum: float  # each entry counts as the mean square of its row
    square_sum: float


class StrengthSums(NamedTuple):
    weighted_sum: float  # of w * g
    weighted_square_sum: float  # of (w * g) ** 2
    squared_norm: float  # of S g


class EnergySums(NamedTuple):
    """The energy of L, and sums over its rows with the squares of a typical vector as weights."""

    total_energy: float
    weighted_energy: float
    weighted_sparsity: float


def _estimate_self_loop_weights(row_sums: np.ndarray, square_sums: np.ndarray) -> np.ndarray:
    """Return the weight that a self-loop would have in each row."""
    weights = np.ones(len(row_sums))
    np.divide(square_sums, row_sums, out=weights, where=row_sums > 0)
    return weights


def write_plain_scaling(
    is_symmetric: bool, matrix: TiledMatrix, writers: list[TallArrayWriter], blocks: range
) -> TaskResult[EnergySums]:
    node_writer, statistics_writer = writers
    rows = matrix.get_row_range(blocks)
    _, row_sums, square_sums = matrix.compute_row_sums(blocks)
    ones = np.ones(len(row_sums))
    zeros = np.zeros(len(row_sums))
    columns = dict.fromkeys(RowColumn, zeros)
    columns[RowColumn.ENERGY] = square_sums
    columns[RowColumn.SPARSITY] = ones
    columns[RowColumn.SQUARE_SUM] = square_sums
    if is_symmetric:
        columns[RowColumn.UNIT_DIAGONAL] = _estimate_self_loop_weights(row_sums, square_sums)
    written_rows = [
        node_writer.write_columns(rows, ones, zeros),
        statistics_writer.write_columns(rows, *columns.values()),
    ]
    # The squares of a typical vector are proportional to the energies of the rows.
    energy = square_sums.sum()
    return written_rows, EnergySums(energy, square_sums @ square_sums, energy)


def write_neighbor_weights(
    min_mean_degree: float, matrix: TiledMatrix, writers: list[TallArrayWriter], blocks: range
) -> TaskResult[EntrySums]:
    """Write the columns 1 and w."""
    (writer,) = writers
    degrees, _, square_sums = matrix.compute_row_sums(blocks)
    is_nonzero = square_sums > 0
    log_square_sum = degrees[is_nonzero] @ np.log(square_sums[is_nonzero] / degrees[is_nonzero])
    sums = EntrySums(degrees[is_nonzero].sum(), log_square_sum, square_sums.sum())
    weights = compute_neighbor_weights(matrix, degrees, min_mean_degree)
    return [
        writer.write_columns(matrix.get_row_range(blocks), np.ones(len(degrees)), weights)
    ], sums


def write_strengths(
    opposite_weights: TallArray,
    min_mean_degree: float,
    prior: float,
    center: bool,
    matrix: TiledMatrix,
    writers: list[TallArrayWriter],
    blocks: range,
) -> TaskResult[StrengthSums]:
    """Write `Scaling.nodes`, and the pair of columns scale and scale * strength."""
    node_writer, pair_writer = writers
    rows = matrix.get_row_range(blocks)
    degrees, row_sums, square_sums = matrix.compute_row_sums(blocks)
    if center:
        _, strengths = compute_neighbor_sums(matrix, blocks, opposite_weights)
    else:
        strengths = square_sums
    scales = compute_scales(matrix, row_sums, square_sums, prior)
    weighted = strengths * compute_neighbor_weights(matrix, degrees, min_mean_degree)
    sums = StrengthSums(weighted.sum(), weighted @ weighted, scales @ strengths**2)
    written_rows = [
        node_writer.write_columns(rows, scales, strengths),
        pair_writer.write_columns(rows, scales, scales * strengths),
    ]
    return written_rows, sums


@dataclass(frozen=True)
class RowStatisticsTask:
    nodes: TallArray
    opposite_pair: TallArray  # scale and scale * strength
    centering: float
    squared_norm: float  # of S g
    opposite_squared_norm: float
    min_mean_degree: float
    is_symmetric: bool

    def write_row_statistics(
        self, matrix: TiledMatrix, writers: list[TallArrayWriter], blocks: range
    ) -> TaskResult[EnergySums]:
        (writer,) = writers
        rows = matrix.get_row_range(blocks)
        edge_terms, cross_terms = compute_neighbor_sums(matrix, blocks, self.opposite_pair)
        scales, strengths = self.nodes[rows].astype(float).T
        degrees, row_sums, square_sums = matrix.compute_row_sums(blocks)
        # This is the expansion of the squared norm of a row of (A - c g g') S.
        energies = scales * np.maximum(
            edge_terms
            - 2 * self.centering * strengths * cross_terms
            + (self.centering * strengths) ** 2 * self.opposite_squared_norm,
            0,
        )
        sparsity = compute_scales(matrix, degrees, degrees, self.min_mean_degree)
        typical_squares = scales * strengths**2  # of the degree term's vector

        columns = dict.fromkeys(RowColumn, np.zeros(len(degrees)))
        columns[RowColumn.ENERGY] = energies
        columns[RowColumn.SPARSITY] = sparsity
        if self.centering:
            columns[RowColumn.LEVERAGE] = typical_squares / self.squared_norm
        if self.is_symmetric:
            columns[RowColumn.REMOVED_DIAGONAL] = self.centering * typical_squares
            columns[RowColumn.UNIT_DIAGONAL] = scales * _estimate_self_loop_weights(
                row_sums, square_sums
            )
        columns[RowColumn.SQUARE_SUM] = square_sums
        columns[RowColumn.NEIGHBOR_WEIGHT] = compute_neighbor_weights(
            matrix, degrees, self.min_mean_degree
        )
        sums = EnergySums(
            total_energy=energies.sum(),
            weighted_energy=typical_squares @ energies,
            weighted_sparsity=typical_squares @ sparsity,
        )
        return [writer.write_columns(rows, *columns.values())], sums
