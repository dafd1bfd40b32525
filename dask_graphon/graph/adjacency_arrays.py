"""What an `AdjacencyList` needs from its arrays, which are `ZarrArray`s or patched views."""

from typing import Protocol

import numpy as np

from dask_graphon.storage.zarr_array import ZarrGroup


class ListArray(Protocol):
    """The node table or the entries. The global_numbers mean what they do in `ZarrArray`."""

    @property
    def group(self) -> ZarrGroup: ...

    @property
    def name(self) -> str: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def chunk_rows(self) -> int: ...

    @property
    def nbytes(self) -> int: ...

    @property
    def is_cached(self) -> bool: ...

    def read(self, start: int, stop: int, /) -> np.ndarray: ...

    def read_all(self) -> np.ndarray: ...

    def take(self, rows: np.ndarray, /) -> np.ndarray: ...


class EntryArray(ListArray, Protocol):
    """The entries, which are also read as whole lists."""

    def take_ranges(self, starts: np.ndarray, lengths: np.ndarray, /) -> np.ndarray: ...
