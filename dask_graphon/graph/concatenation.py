"""Read-only views of two stored arrays, or of two id indexes, as one. Nothing is copied."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dask_graphon.graph.node_index import NodeIndex
from dask_graphon.storage.zarr_array import ZarrArray


@dataclass(frozen=True)
class ConcatenatedArray:
    """The rows of `head`, followed by those of `tail`."""

    head: ZarrArray
    tail: ZarrArray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.head.shape[0] + self.tail.shape[0], *self.head.shape[1:]

    def take(self, rows: np.ndarray) -> np.ndarray:
        in_head = rows < self.head.shape[0]
        values = np.empty((*rows.shape, *self.shape[1:]), self.head.dtype)
        values[in_head] = self.head.take(rows[in_head])
        values[~in_head] = self.tail.take(rows[~in_head] - self.head.shape[0])
        return values

    def gather(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a table that contains `rows`, and the index of each row in it."""
        distinct_rows, indices = np.unique(rows, return_inverse=True)
        return self.take(distinct_rows), indices


@dataclass(frozen=True)
class ConcatenatedIndex:
    """An `IdLookup` that numbers the ids of `tail` after those of `head`. No id is in both."""

    head: NodeIndex
    tail: NodeIndex

    def find_indices(self, ids: pa.Array, *, strict: bool = True) -> np.ndarray:
        """Return the index of each id. An unknown id is an error if `strict`, and otherwise -1."""
        tail_indices = self.tail.find_indices(ids, strict=False)
        in_head = tail_indices < 0
        indices: np.ndarray = tail_indices + len(self.head)
        indices[in_head] = self.head.find_indices(ids.filter(in_head), strict=strict)
        return indices
