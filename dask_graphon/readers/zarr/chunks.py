"""Detection of lost chunks in a zarr array of ids.

zarr omits a chunk whose values all equal the fill value, and reads any absent chunk as that value.
An absent chunk is therefore valid only if the stored chunks on both sides continue its run of fill
values, as in a sorted edge list whose first node has many edges.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from types import EllipsisType
from typing import Any

import numpy as np
import zarr


@dataclass(frozen=True)
class ZarrColumn:
    """One column of a 2-D zarr array, or a whole 1-D array."""

    array: Any
    index: int | EllipsisType  # It is an ellipsis for a 1-D array.
    partner: ZarrColumn | None = None  # For an id column, this holds the edges' other endpoints.

    def find_lost_rows(self, values: np.ndarray, first_row: int) -> range | None:
        """Return the rows of the first lost chunk in `values`, the ids from `first_row` on."""
        if values.dtype.kind not in "iufOSTU":  # Other types are rejected as ids.
            return None
        is_fill = values == self._fill_value
        if not is_fill.any():
            return None
        chunk_rows = self.array.chunks[0]
        stop_chunk = math.ceil((first_row + len(values)) / chunk_rows)
        for index in range(first_row // chunk_rows, stop_chunk):
            rows = self._get_rows(index)
            is_all_fill = is_fill[max(rows.start - first_row, 0) : rows.stop - first_row].all()
            if is_all_fill and not self._is_stored(index) and not self._is_omitted(index):
                return rows
        return None

    @cached_property
    def _fill_value(self) -> Any:
        if self.array.fill_value is None:  # Format 2 allows this.
            return self.array.metadata.dtype.default_scalar()
        return self.array.fill_value

    @cached_property
    def _probe_array(self) -> Any:
        """The array with another fill value, which reveals absent chunks even inside a shard."""
        if isinstance(self._fill_value, str | bytes):
            fill_value: Any = self._fill_value[:0] if self._fill_value else "x"
        else:
            fill_value = 0 if self._fill_value else 1
        if self.array.dtype.kind == "S" and fill_value == "x":
            fill_value = b"x"
        metadata = replace(self.array.metadata, fill_value=fill_value)
        return zarr.Array(zarr.AsyncArray(metadata, self.array.store_path))

    def _get_rows(self, index: int) -> range:
        chunk_rows = self.array.chunks[0]
        return range(index * chunk_rows, min((index + 1) * chunk_rows, self.array.shape[0]))

    def _is_stored(self, index: int) -> bool:
        row = self._get_rows(index).start
        selection = (slice(row, row + 1), self.index)
        return np.array_equal(self.array[selection], self._probe_array[selection])

    def _is_omitted(self, index: int) -> bool:
        """Return whether the neighbors of an absent chunk agree that it held only fill values."""
        chunk_count = math.ceil(self.array.shape[0] / self.array.chunks[0])
        if index == 0 and not any(map(self._is_stored, range(1, chunk_count))):
            return False
        return all(
            self._continues_fill_run(neighbor, is_after=neighbor > index)
            for neighbor in (index - 1, index + 1)
            if 0 <= neighbor < chunk_count and self._is_stored(neighbor)
        )

    def _continues_fill_run(self, index: int, *, is_after: bool) -> bool:
        rows = self._get_rows(index)
        values = self.array[rows.start : rows.stop, self.index]
        values = values if is_after else values[::-1]
        is_fill = values == self._fill_value
        if is_fill.all():  # The writer stores such chunks, so it omitted none.
            return False
        if is_after and not is_fill[0]:
            return self._starts_next_node(index, values)
        # A single fill value at the boundary could be a coincidence, unless the ids are sorted.
        return bool(is_fill[0] and (is_fill[1] or (values[:-1] <= values[1:]).all()))

    def _starts_next_node(self, index: int, values: np.ndarray) -> bool:
        """Return whether the edges of the fill value's node end exactly before chunk `index`.

        In a list sorted by both ids, the partner's ids ascend for each node and then restart.
        """
        if self.partner is None or values.dtype.kind not in "iuf":
            return False
        if values[0] != self._fill_value + 1 or (values[:-1] > values[1:]).any():
            return False
        rows = slice(self._get_rows(index - 1).start, self._get_rows(index).stop)
        partner_ids = self.partner.array[rows, self.partner.index]
        preceding, following = np.split(partner_ids, [-len(values)])
        is_sorted = (following[:-1] < following[1:]) | (values[:-1] < values[1:])
        ascends = (preceding[:-1] < preceding[1:]).all()
        return bool(ascends and is_sorted.all() and following[0] <= preceding[-1])
