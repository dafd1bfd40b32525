"""Tall arrays, with one row for each node, that tasks write in ranges of rows."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dask_graphon.runtime.array_store import ArrayStore, StoredArray, read_rows_into
from dask_graphon.storage.zarr_array import allocate_aligned


class TallArray(Protocol):
    """An array in memory, in scratch files or in a zarr store."""

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


@dataclass(frozen=True)
class ChunkedTallArray:
    """Consecutive ranges of rows in an array store."""

    chunks: Sequence[StoredArray]
    row_bounds: list[int]
    store: ArrayStore  # keeps the chunks alive

    @classmethod
    def from_chunks(cls, chunks: Sequence[StoredArray], store: ArrayStore) -> ChunkedTallArray:
        return cls(chunks, np.cumsum([0, *map(len, chunks)]).tolist(), store)

    def __getitem__(self, rows: slice) -> np.ndarray:
        shape = (rows.stop - rows.start, *self.chunks[0].shape[1:])
        out = allocate_aligned(shape, self.chunks[0].dtype, np.empty)
        first_chunk = bisect_right(self.row_bounds, rows.start) - 1
        for index in range(first_chunk, bisect_right(self.row_bounds, rows.stop - 1)):
            chunk_start = self.row_bounds[index]
            start = max(chunk_start, rows.start)
            stop = min(self.row_bounds[index + 1], rows.stop)
            destination = out[start - rows.start : stop - rows.start]
            read_rows_into(self.chunks[index], start - chunk_start, destination)
        return out


type WrittenRows = StoredArray | None  # what a task returns for the rows that it wrote


@dataclass(frozen=True)
class TallArrayWriter:
    """Writes a float32 tall array, either in place in shared memory or as chunks in a store.

    Each task fills `get_buffer(rows)` and returns the result of `commit`. The caller passes those
    results, in the order of their rows, to `assemble`.
    """

    width: int
    destination: np.ndarray | ArrayStore

    def get_buffer(self, rows: slice) -> np.ndarray:
        """Return uninitialized memory for these rows."""
        if isinstance(self.destination, np.ndarray):
            return self.destination[rows]
        return allocate_aligned((rows.stop - rows.start, self.width), allocate=np.empty)

    def commit(self, buffer: np.ndarray) -> WrittenRows:
        return None if isinstance(self.destination, np.ndarray) else self.destination.put(buffer)

    def write_columns(self, rows: slice, *columns: np.ndarray) -> WrittenRows:
        return self.commit(np.stack(columns, axis=1, out=self.get_buffer(rows)))

    def assemble(self, written_rows: Sequence[WrittenRows]) -> TallArray:
        if isinstance(self.destination, np.ndarray):
            return self.destination
        chunks = [chunk for chunk in written_rows if chunk is not None]
        return ChunkedTallArray.from_chunks(chunks, self.destination)
