"""The passes over the edges that compute the normalization, and the statistics of L.

`normalization.py` defines the symbols.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.row_partitioning import split_row_blocks
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kinds import BySide, Side
from dask_graphon.linalg.spectrum import OperatorStatistics
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.tall_array import TallArray, TallArrayWriter
from dask_graphon.spectral.normalization import (
    NodeColumn,
    RowColumn,
    Scaling,
    get_min_mean_degree,
)
from dask_graphon.spectral.scaling_tasks import (
    EnergySums,
    EntrySums,
    RowStatisticsTask,
    StrengthSums,
    TaskResult,
    write_neighbor_weights,
    write_plain_scaling,
    write_strengths,
)

_TASK_ROW_BYTES = 200
_PAIR_WIDTH = 2  # of the arrays that `compute_neighbor_sums` takes
_MIN_PRIOR_RATIO = 1e-18  # to the mean squared entry, so that the scales fit in float32
_MIN_DIVISOR = 1e-300


class _SideMeasurement(NamedTuple):
    scaling: Scaling
    total_energy: float
    typical_energy: float
    typical_sparsity: float


class _PassResult[Sums](NamedTuple):
    arrays: list[TallArray]
    sums: Sums


type _Task[Sums] = Callable[[TiledMatrix, list[TallArrayWriter], range], TaskResult[Sums]]


def measure_scaling(
    context: ExecutionContext, matrices: BySide[TiledMatrix], normalize: bool, center: bool
) -> tuple[BySide[Scaling], OperatorStatistics]:
    """Return the scaling of each side, and the statistics of the matrix L that it defines."""
    runner = _PassRunner(context, matrices)
    measurements = _measure_normalized(runner, center) if normalize else _measure_plain(runner)
    sides = sorted(
        matrices.sides, key=lambda side: matrices[side].row_count
    )  # the searched one first
    statistics = OperatorStatistics(
        sizes=[matrices[side].row_count for side in sides],
        mean_degree=get_min_mean_degree(matrices),
        is_normalized=normalize,
        total_energy=measurements.source.total_energy,
        energy=np.array([measurements[side].typical_energy for side in sides]),
        sparsity=np.array([measurements[side].typical_sparsity for side in sides]),
    )
    return measurements.map(lambda measurement: measurement.scaling), statistics


@dataclass(frozen=True)
class _PassRunner:
    context: ExecutionContext
    matrices: BySide[TiledMatrix]

    def run_pass[Sums: tuple[float, ...]](
        self, create_task: Callable[[Side], _Task[Sums]], widths: list[int]
    ) -> BySide[_PassResult[Sums]]:
        """Run each side's task over its rows. The task writes one array of each of `widths`."""
        return BySide.build(
            self.matrices.sides,
            lambda side: self._run_side(create_task(side), self.matrices[side], widths),
        )

    def _run_side[Sums: tuple[float, ...]](
        self, task: _Task[Sums], matrix: TiledMatrix, widths: list[int]
    ) -> _PassResult[Sums]:
        context = self.context
        writers = [self._create_writer(matrix.row_count, width) for width in widths]
        task_count = context.plan.max_concurrent_tasks
        block_ranges = split_row_blocks(context, matrix, _TASK_ROW_BYTES, task_count)
        results = context.map_tasks(partial(task, matrix, writers), block_ranges)
        arrays = [
            writer.assemble([written_rows[index] for written_rows, _ in results])
            for index, writer in enumerate(writers)
        ]
        task_sums = [sums for _, sums in results]
        sums_type = type(task_sums[0])
        return _PassResult(arrays, sums_type(*np.sum(task_sums, axis=0)))

    def _create_writer(self, row_count: int, width: int) -> TallArrayWriter:
        node_count = sum(matrix.row_count for matrix in self.matrices.values())
        if _TASK_ROW_BYTES * node_count < 2 * self.context.plan.intermediate_bytes:
            return TallArrayWriter(width, np.empty((row_count, width), np.float32))
        return TallArrayWriter(width, self.context.create_file_store())


def _measure_plain(runner: _PassRunner) -> BySide[_SideMeasurement]:
    def create_measurement(result: _PassResult[EnergySums]) -> _SideMeasurement:
        total_energy = result.sums.total_energy
        typical_energy = result.sums.weighted_energy / max(total_energy, _MIN_DIVISOR)
        return _SideMeasurement(Scaling(0.0, *result.arrays), total_energy, typical_energy, 1.0)

    task = partial(write_plain_scaling, runner.matrices.is_shared)
    results = runner.run_pass(lambda side: task, [len(NodeColumn), len(RowColumn)])
    return results.map(create_measurement)


def _measure_normalized(runner: _PassRunner, center: bool) -> BySide[_SideMeasurement]:
    """Compute w, then g and S, and then the row statistics. Each needs the previous result."""
    is_symmetric = runner.matrices.is_shared
    min_mean_degree = get_min_mean_degree(runner.matrices)
    weight_task = partial(write_neighbor_weights, min_mean_degree)
    weights = runner.run_pass(lambda side: weight_task, [_PAIR_WIDTH])
    prior = min_mean_degree * _estimate_typical_square([result.sums for result in weights.values()])

    def create_strength_task(side: Side) -> _Task[StrengthSums]:
        (opposite_weights,) = weights[side.opposite].arrays
        return partial(write_strengths, opposite_weights, min_mean_degree, prior, center)

    strengths = runner.run_pass(create_strength_task, [len(NodeColumn), _PAIR_WIDTH])
    centering = _compute_centering(strengths.source.sums, is_symmetric) if center else 0.0
    squared_norms = strengths.map(lambda result: max(result.sums.squared_norm, _MIN_DIVISOR))

    def create_statistics_task(side: Side) -> _Task[EnergySums]:
        nodes, _ = strengths[side].arrays
        _, opposite_pair = strengths[side.opposite].arrays
        return RowStatisticsTask(
            nodes=nodes,
            opposite_pair=opposite_pair,
            centering=centering,
            squared_norm=squared_norms[side],
            opposite_squared_norm=squared_norms[side.opposite],
            min_mean_degree=min_mean_degree,
            is_symmetric=is_symmetric,
        ).write_row_statistics

    statistics = runner.run_pass(create_statistics_task, [len(RowColumn)])

    def create_measurement(side: Side) -> _SideMeasurement:
        nodes, _ = strengths[side].arrays
        sums = statistics[side].sums
        return _SideMeasurement(
            scaling=Scaling(centering, nodes, *statistics[side].arrays),
            total_energy=sums.total_energy,
            typical_energy=sums.weighted_energy / squared_norms[side],
            typical_sparsity=sums.weighted_sparsity / squared_norms[side],
        )

    return BySide.build(runner.matrices.sides, create_measurement)


def _estimate_typical_square(side_sums: list[EntrySums]) -> float:
    """Return the geometric mean of the squared entries, which a few huge ones do not affect."""
    sums = EntrySums(*np.sum(side_sums, axis=0))
    entry_count = max(sums.entry_count, 1)
    geometric_mean: float = np.exp(sums.log_square_sum / entry_count)
    return max(geometric_mean, _MIN_PRIOR_RATIO * sums.square_sum / entry_count)


def _compute_centering(sums: StrengthSums, is_symmetric: bool) -> float:
    """Return the c for which c g g' matches A off the diagonal."""
    diagonal = sums.weighted_square_sum if is_symmetric else 0.0
    return sums.weighted_sum / max(sums.weighted_sum**2 - diagonal, _MIN_DIVISOR)
