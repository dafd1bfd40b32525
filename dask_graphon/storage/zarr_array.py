"""Zarr (format 3) arrays whose chunks are whole rows, in raw little-endian bytes with a CRC-32C.

Any zarr reader can open them. This module reads and writes the chunks itself, because zarr-python
reads a missing chunk as zeros, and spends 2 ms on each array. That is longer than a query, or than
a whole pass over a small graph.
"""

import io
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import cast

import google_crc32c
import numpy as np
from numpy.typing import DTypeLike

from dask_graphon.errors import StoreError
from dask_graphon.storage.cache import CACHE
from dask_graphon.storage.path import StoragePath
from dask_graphon.storage.zarr_metadata import (
    DAMAGE_ADVICE,
    METADATA_FILE_NAME,
    ArrayLayout,
    read_array_layout,
    serialize_array_metadata,
)

_CACHE_LINE_BYTES = 64
_CHECKSUM_BYTES = 4
# `gather` reads a whole array if it is asked for this many rows per chunk, and the array takes no
# more than this fraction of the cache.
_MIN_ROWS_PER_CHUNK_TO_READ_ALL = 2
_MAX_CACHE_FRACTION_TO_READ_ALL = 0.4


def allocate_aligned(
    shape: tuple[int, ...],
    dtype: DTypeLike = np.float32,
    allocate: Callable[[int, type[np.uint8]], np.ndarray] = np.zeros,
) -> np.ndarray:
    """Return an array that starts on a cache line, so that 16 float32 values occupy only one."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = allocate(byte_count + _CACHE_LINE_BYTES, np.uint8)
    address, _is_read_only = buffer.__array_interface__["data"]
    offset: int = -address % _CACHE_LINE_BYTES
    return buffer[offset : offset + byte_count].view(dtype).reshape(shape)


@dataclass(frozen=True)
class ZarrGroup:
    """A reference to a zarr group of arrays. It is small enough to send with every task."""

    location: StoragePath
    lease: object = field(default=None, compare=False)  # keeps a scratch directory alive
    is_disposable: bool = False  # it is deleted after it is copied, so a copy may link to its files

    def create(
        self, name: str, shape: tuple[int, ...], dtype: DTypeLike, chunk_rows: int
    ) -> ZarrArray:
        """Write the metadata of a new array, whose chunks are written later."""
        layout = ArrayLayout(shape, np.dtype(dtype), chunk_rows)
        directory = (self.location / name).make_directory()
        (directory / METADATA_FILE_NAME).write(serialize_array_metadata(layout))
        return ZarrArray(self, name, *layout)

    def open(self, name: str) -> ZarrArray:
        return ZarrArray(self, name, *read_array_layout(self.location / name))

    def write(self, name: str, values: np.ndarray, *, cache: bool = False) -> None:
        """Store `values` as one chunk. With `cache`, also cache them for the next `read`."""
        array = self.create(name, values.shape, values.dtype, chunk_rows=max(len(values), 1))
        array.write(0, values)
        if cache:
            CACHE.put(self.location.path, name, values)

    def read(self, name: str) -> np.ndarray:
        """Return a whole array, through the cache."""
        return CACHE.get(self.location.path, name, lambda: self.open(name).read())


@dataclass(frozen=True)
class ZarrArray:
    """A reference to a stored array, each of whose chunks has `chunk_rows` whole rows."""

    group: ZarrGroup
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    chunk_rows: int

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_cached(self) -> bool:
        """Whether the whole array is in the cache."""
        return CACHE.contains(self.group.location.path, self.name)

    def write(self, start: int, values: np.ndarray) -> None:
        """Write `values` as whole chunks. `start` must be the first row of a chunk."""
        for offset in range(0, len(values), self.chunk_rows):
            chunk_index = (start + offset) // self.chunk_rows
            self._write_chunk(chunk_index, values[offset : offset + self.chunk_rows])

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Read a range of rows, bypassing the cache. Raise StoreError if a chunk is damaged."""
        if stop is None:
            stop = self.shape[0]
        start_chunk = start // self.chunk_rows
        stop_chunk = (stop + self.chunk_rows - 1) // self.chunk_rows
        row_shape = self.shape[1:]
        chunks_shape = (stop_chunk - start_chunk, self.chunk_rows, *row_shape)
        chunks = allocate_aligned(chunks_shape, self.dtype, np.empty)
        for chunk_index, chunk in enumerate(chunks, start_chunk):
            self._read_chunk_into(chunk_index, chunk)
        first_row = start_chunk * self.chunk_rows
        return chunks.reshape(-1, *row_shape)[start - first_row : stop - first_row]

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.read(rows.start, rows.stop)

    def read_all(self) -> np.ndarray:
        """Return the whole array, through the cache."""
        return self.group.read(self.name)

    def read_chunk(self, index: int) -> np.ndarray:
        """Return the rows of one chunk, through the cache."""
        start = index * self.chunk_rows
        stop = min(start + self.chunk_rows, self.shape[0])
        key = (self.name, index)
        return CACHE.get(self.group.location.path, key, lambda: self.read(start, stop))

    def gather(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a table and indices such that `table[indices]` are the requested `rows`.

        For a few rows, only the chunks that contain them are read.
        """
        if self.is_cached or (
            rows.size >= _MIN_ROWS_PER_CHUNK_TO_READ_ALL * self.shape[0] / self.chunk_rows
            and self.nbytes <= _MAX_CACHE_FRACTION_TO_READ_ALL * CACHE.limit
        ):
            return self.read_all(), rows
        unique_rows, table_indices = np.unique(rows, return_inverse=True)
        table = np.empty((len(unique_rows), *self.shape[1:]), self.dtype)
        for chunk_index, table_slice in group_slices(unique_rows // self.chunk_rows):
            offsets = unique_rows[table_slice] % self.chunk_rows
            table[table_slice] = self.read_chunk(chunk_index)[offsets]
        return table, table_indices.reshape(rows.shape)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows with these indices."""
        table, table_indices = self.gather(rows)
        values: np.ndarray = table[table_indices]
        return values

    def take_ranges(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return the concatenation of several ranges of rows. `starts` must be sorted."""
        result_offsets = lengths.cumsum() - lengths
        rows = np.repeat(starts - result_offsets, lengths) + np.arange(lengths.sum())
        values_by_chunk = [
            self.read_chunk(chunk_index)[rows[result_slice] % self.chunk_rows]
            for chunk_index, result_slice in group_slices(rows // self.chunk_rows)
        ]
        empty = np.zeros((0, *self.shape[1:]), self.dtype)
        return np.concatenate([empty, *values_by_chunk])

    def _write_chunk(self, index: int, values: np.ndarray) -> None:
        chunk = np.ascontiguousarray(values, self.dtype)
        if len(chunk) < self.chunk_rows:  # zarr stores the last chunk at full size
            padding = np.zeros((self.chunk_rows - len(chunk), *self.shape[1:]), self.dtype)
            chunk = np.concatenate([chunk, padding])
        chunk_bytes = chunk.reshape(-1).view(np.uint8)
        with self._get_chunk_path(index).open_writer() as file:
            file.write(chunk_bytes.data)
            file.write(_compute_checksum(chunk_bytes))

    def _read_chunk_into(self, index: int, destination: np.ndarray) -> None:
        location = self._get_chunk_path(index)
        chunk_bytes = destination.reshape(-1).view(np.uint8)
        try:
            with location.open_reader() as file:
                cast(io.BufferedIOBase, file).readinto(chunk_bytes.data)
                stored_checksum = file.read()
        except FileNotFoundError:
            raise StoreError(f"The chunk {location.path} is missing. {DAMAGE_ADVICE}") from None
        if stored_checksum != _compute_checksum(chunk_bytes):
            raise StoreError(f"The chunk {location.path} fails its checksum. {DAMAGE_ADVICE}")

    def _get_chunk_path(self, index: int) -> StoragePath:
        trailing_indices = ".0" * (len(self.shape) - 1)
        return self.group.location / self.name / f"c.{index}{trailing_indices}"


def _compute_checksum(chunk_bytes: np.ndarray) -> bytes:
    checksum: int = google_crc32c.value(chunk_bytes)
    return checksum.to_bytes(_CHECKSUM_BYTES, "little")


def group_slices(sorted_keys: np.ndarray) -> Iterator[tuple[int, slice]]:
    """Return an iterator of each distinct key, with the slice of `sorted_keys` that equals it."""
    if len(sorted_keys) == 0:
        return iter(())
    inner_bounds = np.flatnonzero(np.diff(sorted_keys)) + 1
    bounds = [0, *inner_bounds.tolist(), len(sorted_keys)]
    return ((int(sorted_keys[start]), slice(start, stop)) for start, stop in pairwise(bounds))
