"""The stored matrix as the solver's operator. Each operation is one round of Dask tasks.

A directed or bipartite matrix L acts as the symmetric matrix [[0, L], [L', 0]], which maps vectors
on either side to the other side.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import batched, chain

import numpy as np

from dask_graphon.graph.row_partitioning import (
    PANEL_ROW_BYTES,
    ROW_ALIGNMENT,
    require_product_memory,
    split_row_blocks,
    split_row_ranges,
)
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kernels.simd import LANES
from dask_graphon.kinds import BySide, Side
from dask_graphon.linalg.operator import Product, Projection, Rotation
from dask_graphon.linalg.spectrum import WeightedRowStatistics
from dask_graphon.runtime.buffer_pool import BufferPool
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.progress import StepFinished
from dask_graphon.runtime.scratch import ScratchDirectory
from dask_graphon.runtime.tall_array import TallArray, TallArrayWriter
from dask_graphon.spectral.operator_tasks import (
    PanelGroup,
    ProductTask,
    generate_random_rows,
    multiply_rows,
    project_rows,
    rotate_rows,
)
from dask_graphon.spectral.scaling_passes import measure_scaling
from dask_graphon.spectral.vector_panel import BlockWriter, VectorPanel, get_block_side

MIN_PACKED_ROWS = 1 << 15  # a shorter panel stays in the CPU cache, where packing saves nothing
_SCALING_ROW_BYTES = 48
_PRODUCT_EXTRA_ROW_BYTES = 16  # what a product task needs for each row, besides its output
_ROTATION_ENTRY_BYTES = 24  # for each row and column: four float32 blocks, and work space
_PROJECTION_ENTRY_BYTES = 16  # two float64 matrices
_WORKING_PROJECTION_COUNT = 6  # besides the result of each row range


class GraphOperator:
    """Implements `linalg.operator.Operator` for the matrix L that `normalization.py` defines."""

    panel_width = LANES

    def __init__(
        self,
        context: ExecutionContext,
        matrices: BySide[TiledMatrix],
        normalize: bool,
        center: bool = True,
    ) -> None:
        self.context = require_product_memory(context, matrices.values())
        self.matrices = matrices
        self.is_two_sided = not matrices.is_shared
        self.sizes = matrices.map(lambda matrix: matrix.row_count)
        self._searched_side = min(matrices.sides, key=lambda side: self.sizes[side])
        self.size = self.sizes[self._searched_side]
        self._max_size = max(self.sizes.values())
        self.scalings, self.statistics = measure_scaling(self.context, matrices, normalize, center)
        self._buffer_pool = BufferPool()
        # A filter writes each product over the files of an earlier one.
        self._spare_files = context.scratch.create_directory()

    def random(self, panel_indices: range, seed: int) -> list[VectorPanel]:
        self._require_block_memory(LANES * panel_indices.stop)
        side = self._searched_side
        writer = self._create_writer(
            side,
            len(panel_indices),
            block_panel_count=panel_indices.stop,
            is_packed=self.size >= MIN_PACKED_ROWS and panel_indices.start == 0,
        )
        nodes = self.scalings[side].nodes
        task = partial(generate_random_rows, nodes, self.size, seed, panel_indices, writer)
        results = self.context.map_tasks(task, split_row_ranges(self.size))
        commits = [commit for result in results for commit in result.commits]
        return writer.assemble_panels(commits, _sum_arrays(result.moments for result in results))

    def multiply(
        self,
        block: list[VectorPanel],
        gain: float = 1.0,
        previous: list[VectorPanel] | None = None,
        decay: float = 0.0,
        reduced_precision: bool = False,
    ) -> Product[VectorPanel]:
        side = get_block_side(block).opposite if self.is_two_sided else Side.SOURCE
        matrix = self.matrices[side]
        groups = self._group_panels(side, block, previous or [], reduced_precision)
        task = partial(multiply_rows, matrix, self.scalings[side], float(gain), float(decay))
        task_results = self.context.map_tasks(task, self._plan_product(matrix, groups, len(block)))
        results = list(chain.from_iterable(task_results))  # by row range, and then by group

        panels = []
        squared_norms = []
        for index, group in enumerate(groups):
            group_results = results[index :: len(groups)]
            commits = [result.commit for result in group_results]
            moments = _sum_arrays(result.moments for result in group_results)
            panels += group.writer.assemble_panels(commits, moments)
            squared_norms.append(_sum_arrays(result.squared_norms for result in group_results))
        return Product(panels, np.sqrt(np.concatenate(squared_norms).ravel()))

    def project(self, block: list[VectorPanel], product: list[VectorPanel]) -> Projection:
        task = partial(project_rows, self.scalings[get_block_side(block)].nodes, block, product)
        results = self.context.map_tasks(task, split_row_ranges(self.size))
        return Projection(
            gram=_sum_arrays(result.gram for result in results),
            projected=_sum_arrays(result.projected for result in results),
        )

    def rotate(
        self, blocks: list[list[VectorPanel]], basis: np.ndarray, values: np.ndarray
    ) -> Rotation[VectorPanel]:
        first_block = blocks[0]
        side = get_block_side(first_block)
        panel_writers = [self._create_overwriter(panel) for block in blocks for panel in block]
        writer = BlockWriter(side, panel_writers, packed_writers=[])
        self._spare_files.clear()
        task = partial(
            rotate_rows,
            self.scalings[side],
            blocks,
            basis.astype(np.float32),
            values.astype(np.float32),
            writer,
        )
        results = self.context.map_tasks(task, split_row_ranges(self.sizes[side]))

        commits = [commit for result in results for commit in result.commits]
        moments = [np.concatenate([panel.moments for panel in block]) @ basis for block in blocks]
        panels = writer.assemble_panels(commits, np.concatenate(moments))
        averages = _sum_arrays(result.weighted_statistics for result in results)
        overlap = _sum_arrays(result.overlap for result in results)
        return Rotation(
            blocks=[list(block) for block in batched(panels, len(first_block), strict=True)],
            residual_norms=np.sqrt(_sum_arrays(result.squared_residuals for result in results)),
            row_statistics=WeightedRowStatistics._make([*averages, overlap]),
        )

    def report_iteration(self, iteration_count: int) -> None:
        self.context.progress.report(StepFinished(iteration_count, total_count=None))

    def _require_block_memory(self, width: int) -> None:
        """Reserve a rotation task's row batch, and the projections that the client collects."""
        rotation_bytes = _ROTATION_ENTRY_BYTES * width * min(ROW_ALIGNMENT, self._max_size)
        projection_count = len(split_row_ranges(self._max_size)) + _WORKING_PROJECTION_COUNT
        projection_bytes = _PROJECTION_ENTRY_BYTES * width**2 * projection_count
        self.context = self.context.require_task_memory(
            rotation_bytes + projection_bytes, f"{width} vectors, unless you lower max_rank"
        )

    def _fits_in_memory(self, block_panel_count: int) -> bool:
        # A filter holds two blocks, and a packed copy of each at half the size.
        row_count = 1.5 * (self._max_size + self.size)
        if self.is_two_sided:
            row_count += self.size  # the second product
        scaling_bytes = _SCALING_ROW_BYTES * sum(self.sizes.values())
        block_bytes = block_panel_count * PANEL_ROW_BYTES * row_count
        return self.context.fits_in_memory(block_bytes + scaling_bytes)

    def _group_panels(
        self,
        side: Side,
        block: list[VectorPanel],
        previous: list[VectorPanel],
        reduced_precision: bool,
    ) -> list[PanelGroup]:
        """Return the operands of a product on `side`: in pairs, if input or output is packed."""
        packs_output = reduced_precision and self.sizes[side] >= MIN_PACKED_ROWS
        reads_packed_input = reduced_precision and block[0].packed is not None
        group_size = 2 if packs_output or reads_packed_input else 1
        groups = []
        for start in range(0, len(block), group_size):
            panels = block[start : start + group_size]
            if not reduced_precision:
                panels = [replace(panel, packed=None) for panel in panels]
            previous_panels = previous[start : start + group_size]
            reusable_arrays: list[TallArray | None] = []
            if previous_panels and previous is not block:
                reusable_arrays += [panel.array for panel in previous_panels]
                reusable_arrays.append(previous_panels[0].packed)
            writer = self._create_writer(
                side, len(panels), len(block), packs_output, self._spare_files, reusable_arrays
            )
            groups.append(PanelGroup(panels, previous_panels, writer))
        return groups

    def _plan_product(
        self, matrix: TiledMatrix, groups: list[PanelGroup], panel_count: int
    ) -> list[ProductTask]:
        context = self.context
        task_count = context.plan.max_concurrent_tasks
        if self._fits_in_memory(panel_count):
            # All threads read the same panel at a time, and share it in the CPU cache.
            block_ranges = split_row_blocks(context, matrix, 0, task_count, panel_count)
            return [ProductTask(groups, blocks) for blocks in block_ranges]
        # Each task reads a whole panel from scratch space, so a panel should have few tasks.
        tasks_per_group = task_count // math.gcd(task_count, len(groups))
        row_bytes = len(groups[0].writer.writers) * PANEL_ROW_BYTES + _PRODUCT_EXTRA_ROW_BYTES
        block_ranges = split_row_blocks(context, matrix, row_bytes, tasks_per_group)
        return [ProductTask([group], blocks) for blocks in block_ranges for group in groups]

    def _create_writer(
        self,
        side: Side,
        panel_count: int,
        block_panel_count: int,
        is_packed: bool,
        spare_files: ScratchDirectory | None = None,
        reusable_arrays: Sequence[TallArray | None] = (),
    ) -> BlockWriter:
        """Return a writer of `panel_count` panels, out of a block of `block_panel_count`.

        It overwrites `reusable_arrays` if the block fits in memory, and otherwise `spare_files`.
        """
        array_count = panel_count + panel_count // 2 if is_packed else panel_count
        writers = []
        if self._fits_in_memory(block_panel_count):
            for index in range(array_count):
                array = reusable_arrays[index] if index < len(reusable_arrays) else None
                if not isinstance(array, np.ndarray):
                    array = self._buffer_pool.allocate((self.sizes[side], LANES))
                writers.append(TallArrayWriter(LANES, array))
        else:
            self._buffer_pool.clear()
            for _ in range(array_count):
                writers.append(TallArrayWriter(LANES, self.context.create_file_store(spare_files)))
        return BlockWriter(side, writers[:panel_count], writers[panel_count:])

    def _create_overwriter(self, panel: VectorPanel) -> TallArrayWriter:
        """Return a writer that replaces `panel`: in place if it is in memory."""
        if isinstance(panel.array, np.ndarray):
            return TallArrayWriter(LANES, panel.array)
        return TallArrayWriter(LANES, self.context.create_file_store())


def _sum_arrays(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """Add the tasks' results in order, so that the rounding does not depend on the scheduler."""
    return reduce(np.add, arrays)
