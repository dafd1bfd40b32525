"""The design matrix of one side, whose columns the stored factors are linear combinations of."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.row_partitioning import (
    CHUNK_ROWS,
    PANEL_ROW_BYTES,
    split_row_batches,
    split_row_chunks,
    split_row_ranges,
)
from dask_graphon.kernels.dense import copy_unscaled_lanes
from dask_graphon.kernels.simd import LANES
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.spectral.normalization import Scaling
from dask_graphon.spectral.vector_panel import VectorPanel
from dask_graphon.storage.zarr_array import group_slices

CONSTANT_COLUMN = 0
STRENGTH_COLUMN = 1
FIRST_VECTOR_COLUMN = 2


class DesignChunk(NamedTuple):
    """Consecutive rows of a design matrix, and the same rows of its scaling."""

    values: np.ndarray
    scales: np.ndarray
    row_statistics: np.ndarray


@dataclass(frozen=True)
class DesignMatrix:
    """A column of ones, the strengths, and then the kept eigenvectors with the scaling undone.

    It is computed from the solver's block one chunk at a time, and is never stored.
    """

    row_count: int
    scaling: Scaling
    block: list[VectorPanel]
    kept_columns: np.ndarray  # of `block`
    kept_norms: np.ndarray

    @property
    def width(self) -> int:
        return FIRST_VECTOR_COLUMN + len(self.kept_columns)

    def split_batches(self, row_range: slice) -> list[slice]:
        return split_row_batches(row_range, 3 * PANEL_ROW_BYTES * len(self.block))

    def iterate_chunks(self, row_range: slice) -> Iterator[DesignChunk]:
        """Yield the chunks of `row_range`. Each chunk overwrites the `values` of the last one."""
        buffer = np.ones((CHUNK_ROWS, self.width), np.float32)
        columns_by_panel = list(group_slices(self.kept_columns // LANES))
        kept_lanes = self.kept_columns % LANES
        for rows in self.split_batches(row_range):
            panels = [
                (self.block[index].array[rows], columns) for index, columns in columns_by_panel
            ]
            scales, strengths = self.scaling.nodes[rows].T.copy()
            row_statistics = self.scaling.row_statistics[rows]
            for chunk in split_row_chunks(rows):
                values = buffer[: chunk.stop - chunk.start]
                values[:, STRENGTH_COLUMN] = strengths[chunk]
                for panel, columns in panels:
                    copy_unscaled_lanes(
                        panel[chunk],
                        scales[chunk],
                        kept_lanes[columns],
                        self.kept_norms[columns],
                        values,
                        FIRST_VECTOR_COLUMN + columns.start,
                    )
                yield DesignChunk(values, scales[chunk], row_statistics[chunk])

    def sum_over_rows(
        self, context: ExecutionContext, task: Callable[[DesignMatrix, slice], np.ndarray]
    ) -> np.ndarray:
        """Return the sum of `task(self, row_range)` over all row ranges."""
        results = context.map_tasks(partial(task, self), split_row_ranges(self.row_count))
        return reduce(np.add, results)
