"""Stores for the arrays that one stage leaves for the next: in memory, or in scratch files."""

import math
import threading
import uuid
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dask_graphon.errors import StoreError
from dask_graphon.runtime.scratch import ScratchDirectory
from dask_graphon.storage.path import StoragePath


@dataclass(frozen=True)
class FileArray:
    """Rows in a file, which are sliced like an array."""

    location: StoragePath
    shape: tuple[int, ...]
    dtype: np.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        out = np.empty((stop - start, *self.shape[1:]), self.dtype)
        self.read_into(start, out)
        return out

    def read_into(self, start_row: int, out: np.ndarray) -> None:
        if not out.size:
            return
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        try:
            with self.location.open_reader() as file:
                file.seek(start_row * row_bytes)
                read_bytes = file.readinto(out.reshape(-1).view(np.uint8).data)  # type: ignore[attr-defined]
        except FileNotFoundError:
            read_bytes = 0
        if read_bytes != out.nbytes:
            raise StoreError(
                f"The scratch file {self.location.path} is missing or truncated. Run the job again."
            )


type StoredArray = np.ndarray | FileArray


def read_rows_into(array: StoredArray, start_row: int, out: np.ndarray) -> None:
    if isinstance(array, FileArray):
        array.read_into(start_row, out)
    else:
        out[:] = array[start_row : start_row + len(out)]


class ArrayStore(Protocol):
    """Tasks put arrays into a store, and return the handles. They are valid while it exists."""

    def put(self, array: np.ndarray) -> StoredArray: ...


@dataclass(frozen=True)
class FileArrayStore:
    """Keeps arrays in files, so that they outlive the worker that computed them."""

    location: StoragePath
    owned_directory: ScratchDirectory | None = None  # None if the files outlive this process
    spare_files: StoragePath | None = None  # a directory of files that may be overwritten

    def put(self, array: np.ndarray) -> FileArray:
        location = self.location / uuid.uuid4().hex
        with location.open_writer(self.spare_files) as file:
            file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return FileArray(location, array.shape, array.dtype)


class MemoryArrayStore:
    """Keeps arrays in this process up to `capacity_bytes`, and spills the rest to `overflow`."""

    def __init__(self, capacity_bytes: int, overflow: ArrayStore) -> None:
        self._free_bytes = capacity_bytes
        self._overflow = overflow
        self._lock = threading.Lock()

    def put(self, array: np.ndarray) -> StoredArray:
        with self._lock:
            if array.nbytes <= self._free_bytes:
                self._free_bytes -= array.nbytes
                return array
        return self._overflow.put(array)
