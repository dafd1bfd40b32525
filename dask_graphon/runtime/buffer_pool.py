"""Reuse of the memory of large arrays.

On a virtual machine, writing to newly mapped pages can take twenty times as long.
"""

import math
import weakref

import numpy as np
from numpy.typing import DTypeLike

from dask_graphon.storage.zarr_array import allocate_aligned


class BufferPool:
    """Allocates arrays, and keeps the memory of those that are garbage-collected for reuse."""

    def __init__(self) -> None:
        self._free_buffers: dict[int, list[np.ndarray]] = {}  # by size in bytes

    def allocate(
        self, shape: tuple[int, ...], dtype: DTypeLike = np.float32, capacity: int = 0
    ) -> np.ndarray:
        """Return an uninitialized array, as `np.empty` does.

        Only a buffer of the same size is reused. To let arrays of different sizes reuse one
        buffer, pass the same `capacity`, which is the minimum buffer size in items.
        """
        item_count = math.prod(shape)
        byte_count = max(item_count, capacity) * np.dtype(dtype).itemsize
        try:
            buffer = self._free_buffers[byte_count].pop()
        except LookupError:
            buffer = allocate_aligned((byte_count,), np.uint8, np.empty)
        # Every view keeps this array alive, so it is finalized only when the buffer is unused.
        base_array = np.frombuffer(buffer.data, dtype, item_count)
        weakref.finalize(base_array, _release_buffer, weakref.ref(self), buffer)
        return base_array.reshape(shape)

    def clear(self) -> None:
        """Free the buffers that are not in use."""
        self._free_buffers.clear()

    def __reduce__(self) -> tuple[type[BufferPool], tuple[()]]:
        """Pickle as an empty pool, so that no buffer is sent to a worker."""
        return BufferPool, ()


def _release_buffer(pool_reference: weakref.ref[BufferPool], buffer: np.ndarray) -> None:
    pool = pool_reference()
    if pool is not None:
        pool._free_buffers.setdefault(len(buffer), []).append(buffer)
