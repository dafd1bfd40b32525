"""Vector panels, the columns of the solver's block in groups of LANES, and their writers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dask_graphon.kernels.simd import LANES
from dask_graphon.kernels.spmm import pack_panels
from dask_graphon.kinds import Side
from dask_graphon.runtime.tall_array import TallArray, TallArrayWriter, WrittenRows


@dataclass(frozen=True)
class VectorPanel:
    """LANES vectors x, stored as S x.

    A product can then gather the rows as they are, and scale only the rows that it writes.
    """

    side: Side
    array: TallArray
    moments: np.ndarray  # g' @ array, which the centering of the next product needs
    packed: TallArray | None = None  # this panel and the next one, at half precision


@dataclass(frozen=True)
class BlockWriter:
    """Writes consecutive panels and, optionally, a packed copy of each pair of them."""

    side: Side
    panel_writers: list[TallArrayWriter]
    packed_writers: list[TallArrayWriter]

    @property
    def writers(self) -> list[TallArrayWriter]:
        return self.panel_writers + self.packed_writers

    def get_buffers(self, rows: slice) -> list[np.ndarray]:
        """Return uninitialized memory for these rows of each panel."""
        return [writer.get_buffer(rows) for writer in self.panel_writers]

    def commit_buffers(self, rows: slice, buffers: list[np.ndarray]) -> list[WrittenRows]:
        """Pack the filled `buffers`, and return the result of each writer's `commit`."""
        packed_buffers = [writer.get_buffer(rows) for writer in self.packed_writers]
        for pair_index, packed_buffer in enumerate(packed_buffers):
            pack_panels(buffers[2 * pair_index], buffers[2 * pair_index + 1], packed_buffer)
        return [
            writer.commit(buffer)
            for writer, buffer in zip(self.writers, buffers + packed_buffers, strict=True)
        ]

    def assemble_panels(
        self, commits: Sequence[list[WrittenRows]], moments: np.ndarray
    ) -> list[VectorPanel]:
        """Return the panels, given the results of `commit_buffers` in the order of their rows."""
        arrays = [
            writer.assemble([commit[index] for commit in commits])
            for index, writer in enumerate(self.writers)
        ]
        panels = [
            VectorPanel(self.side, arrays[index], panel_moments)
            for index, panel_moments in enumerate(moments.reshape(-1, LANES))
        ]
        for pair_index, packed in enumerate(arrays[len(panels) :]):
            panels[2 * pair_index] = replace(panels[2 * pair_index], packed=packed)
        return panels


def get_block_side(block: list[VectorPanel]) -> Side:
    """Return the side that all the panels of `block` are on."""
    return block[0].side
