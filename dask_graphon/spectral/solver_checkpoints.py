"""Checkpoints of the solver between its iterations."""

import time
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from dask_graphon.graph.row_partitioning import (
    PANEL_ROW_BYTES,
    ROW_ALIGNMENT,
    split_row_batches,
    split_row_ranges,
)
from dask_graphon.linalg.subspace import ChebyshevFilter, Subspace
from dask_graphon.runtime.checkpoints import Checkpoints
from dask_graphon.runtime.tall_array import TallArray
from dask_graphon.spectral.operator import GraphOperator
from dask_graphon.spectral.vector_panel import VectorPanel
from dask_graphon.storage.store import StoreGroup, create_group
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup

MIN_INTERVAL_SECONDS = 60  # less work than this is faster to repeat than to save
CHECKPOINT_NAME = "solver"


class _PanelRecord(NamedTuple):
    side_index: int  # into the operator's sides
    moments: list[float]


class _SolverRecord(msgspec.Struct, frozen=True, kw_only=True):
    """A `Subspace` without its arrays. The panels of its block and of its product alternate."""

    seed: int
    panels: list[_PanelRecord] = msgspec.field(name="strips")
    product_norms: list[float]
    applied_filters: list[ChebyshevFilter] = msgspec.field(name="filters")
    pass_count: int = msgspec.field(name="passes")
    filter_cutoff: float = msgspec.field(name="cut")
    filter_degree: int = msgspec.field(name="degree")


class _CopyTask(NamedTuple):
    source: TallArray
    destination: ZarrArray
    row_range: slice


class SolverCheckpointer:
    """Saves and restores the subspace of one operator."""

    def __init__(self, operator: GraphOperator, checkpoints: Checkpoints) -> None:
        self._operator = operator
        self._checkpoints = checkpoints
        self._last_save_time = time.monotonic()

    def start(self, seed: int) -> Subspace[VectorPanel]:
        """Return the subspace of the last checkpoint, or else an empty one with `seed`."""
        decode_record = partial(msgspec.convert, type=_SolverRecord)
        stored = self._checkpoints.load_group(CHECKPOINT_NAME, decode_record)
        if stored is None:
            return Subspace(self._operator, seed)
        record = stored.metadata
        panels = [
            VectorPanel(
                self._operator.matrices.sides[panel.side_index],
                stored.group.open(_get_panel_name(index)),
                np.array(panel.moments),
            )
            for index, panel in enumerate(record.panels)
        ]
        return Subspace(
            self._operator,
            record.seed,
            block=panels[::2],
            product=panels[1::2],
            product_norms=np.array(record.product_norms),
            applied_filters=record.applied_filters,
            pass_count=record.pass_count,
            filter_cutoff=record.filter_cutoff,
            filter_degree=record.filter_degree,
        )

    def keep(self, subspace: Subspace[VectorPanel]) -> None:
        """Replace the checkpoint by `subspace`, unless it is newer than MIN_INTERVAL_SECONDS."""
        location = self._checkpoints.location
        if location is None or time.monotonic() - self._last_save_time < MIN_INTERVAL_SECONDS:
            return
        group = create_group(location, CHECKPOINT_NAME)
        pairs = zip(subspace.block, subspace.product, strict=True)
        panels = [panel for pair in pairs for panel in pair]
        self._write_panels(panels, group)
        sides = self._operator.matrices.sides
        record = _SolverRecord(
            seed=subspace.seed,
            panels=[
                _PanelRecord(sides.index(panel.side), panel.moments.tolist()) for panel in panels
            ],
            product_norms=subspace.product_norms.tolist(),
            applied_filters=subspace.applied_filters,
            pass_count=subspace.pass_count,
            filter_cutoff=subspace.filter_cutoff,
            filter_degree=subspace.filter_degree,
        )
        self._checkpoints.save_group(CHECKPOINT_NAME, StoreGroup(record, group))
        self._checkpoints.clear(f"{CHECKPOINT_NAME}-", keep=group)
        self._last_save_time = time.monotonic()

    def _write_panels(self, panels: list[VectorPanel], group: ZarrGroup) -> None:
        tasks = []
        for index, panel in enumerate(panels):
            row_count = self._operator.sizes[panel.side]
            shape = (row_count, self._operator.panel_width)
            chunk_rows = min(ROW_ALIGNMENT, row_count)
            array = group.create(_get_panel_name(index), shape, np.float32, chunk_rows)
            tasks += [_CopyTask(panel.array, array, rows) for rows in split_row_ranges(row_count)]
        self._operator.context.map_tasks(_copy_rows, tasks)


def _get_panel_name(index: int) -> str:
    return f"strip-{index}"


def _copy_rows(task: _CopyTask) -> None:
    for rows in split_row_batches(task.row_range, PANEL_ROW_BYTES):
        task.destination.write(rows.start, task.source[rows])
