"""The stored adjacency matrix, divided into tiles by row block and column group.

A tile lists only the rows that have entries, so its size is proportional to its number of edges,
however many column groups there are.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dask_graphon.kinds import Side
from dask_graphon.storage.manifest import TileArray, get_tile_array_name
from dask_graphon.storage.zarr_array import ZarrGroup

_STRUCTURE_ARRAYS = (TileArray.ROWS, TileArray.INDICES)
_ALL_ARRAYS = (*_STRUCTURE_ARRAYS, TileArray.VALUES)
_ROW_SUM_COUNT = 3  # the sums of the values to the powers 0, 1 and 2


class Tile(NamedTuple):
    """The entries of one tile. Rows and columns are counted from the tile's first."""

    rows: np.ndarray  # a (row, entry count) pair for each row that has entries
    indices: np.ndarray  # the column of each entry
    values: np.ndarray | None = None


@dataclass(frozen=True)
class TiledMatrix:
    """The adjacency matrix if `side` is the sources, or its transpose if it is the targets."""

    group: ZarrGroup
    side: Side  # the nodes that the rows represent
    column_count: int
    weighted: bool
    class_count: int  # the number of distinct labels
    row_bounds: list[int]
    group_bits: int  # a column group has 2 ** group_bits columns
    block_entry_counts: list[int]
    max_tile_bytes: int
    # The value of each label code. If it is None, `read_tile` ignores the labels.
    label_values: tuple[float, ...] | None = None
    # `read_tile` clips the weights to this value, and then divides them by it.
    value_cap: float | None = None

    @property
    def row_count(self) -> int:
        return self.row_bounds[-1]

    @property
    def mean_degree(self) -> float:
        return sum(self.block_entry_counts) / self.row_count

    @property
    def blocks(self) -> range:
        """The indices of the row blocks."""
        return range(len(self.row_bounds) - 1)

    @property
    def column_groups(self) -> range:
        """The indices of the column groups."""
        last_group = (self.column_count - 1) >> self.group_bits
        return range(last_group + 1)

    @property
    def has_values(self) -> bool:
        """Whether `read_tile` returns values. If not, every entry is 1."""
        return self.weighted or self.label_values is not None

    def get_row_range(self, blocks: range) -> slice:
        """Return the rows of consecutive row blocks."""
        return slice(self.row_bounds[blocks.start], self.row_bounds[blocks.stop])

    def get_column_range(self, column_group: int) -> slice:
        """Return the columns of a column group."""
        start = column_group << self.group_bits
        stop = (column_group + 1) << self.group_bits
        return slice(start, min(stop, self.column_count))

    def read_stored_tile(self, block: int, column_group: int) -> Tile:
        """Return a tile as it is stored. Its values, if any, are weights or label codes."""
        return self._read_arrays(block, column_group, self._stored_arrays)

    def read_tile(self, block: int, column_group: int) -> Tile:
        """Return a tile with `value_cap` or `label_values` applied to its values."""
        arrays = self._stored_arrays if self.has_values else _STRUCTURE_ARRAYS
        tile = self._read_arrays(block, column_group, arrays)
        if tile.values is None:
            return tile
        if self.value_cap is not None:
            return tile._replace(values=np.minimum(tile.values, self.value_cap) / self.value_cap)
        if self.label_values:
            return tile._replace(values=np.array(self.label_values, np.float32).take(tile.values))
        return tile

    def write_tile(self, block: int, column_group: int, tile: Tile) -> None:
        """Store a tile, and keep it in the cache."""
        for array, values in zip(self._stored_arrays, tile, strict=False):
            assert values is not None
            self.group.write(self._get_array_name(block, column_group, array), values, cache=True)

    def compute_row_sums(self, blocks: range) -> np.ndarray:
        """Return each row's entry count, sum and sum of squares, with shape (3, row count)."""
        rows = self.get_row_range(blocks)
        row_count = rows.stop - rows.start
        # Without values every entry is 1, so the three sums are equal and one is enough.
        sums = np.zeros((_ROW_SUM_COUNT if self.has_values else 1, row_count))
        for block in blocks:
            block_sums = sums[:, self.row_bounds[block] - rows.start :]
            for column_group in self.column_groups:
                self._add_tile_row_sums(block, column_group, block_sums)
        return np.broadcast_to(sums, (_ROW_SUM_COUNT, row_count))

    def compute_degrees(self, rows: slice) -> np.ndarray:
        """Return the number of entries in each of `rows`."""
        first_block = bisect_right(self.row_bounds, rows.start) - 1
        blocks = range(first_block, bisect_left(self.row_bounds, rows.stop))
        without_values = replace(self, weighted=False, label_values=None)
        entry_counts, _, _ = without_values.compute_row_sums(blocks)
        first_row = self.row_bounds[first_block]
        degrees: np.ndarray = entry_counts[rows.start - first_row : rows.stop - first_row]
        return degrees.astype(np.int64)

    def with_label_codes(self) -> TiledMatrix:
        """Return a view whose values are the label codes, or this matrix if it has no labels."""
        if not self.class_count:
            return self
        return replace(self, label_values=tuple(range(self.class_count + 1)))

    def list_array_names(self) -> list[str]:
        """Return the names of the stored arrays of every tile."""
        return [
            self._get_array_name(block, column_group, array)
            for block in self.blocks
            for column_group in self.column_groups
            for array in self._stored_arrays
        ]

    @property
    def _stored_arrays(self) -> tuple[TileArray, ...]:
        return _ALL_ARRAYS if self.weighted or self.class_count else _STRUCTURE_ARRAYS

    def _get_array_name(self, block: int, column_group: int, array: TileArray) -> str:
        return get_tile_array_name(self.side, block, column_group, array)

    def _read_arrays(self, block: int, column_group: int, arrays: tuple[TileArray, ...]) -> Tile:
        names = [self._get_array_name(block, column_group, array) for array in arrays]
        return Tile(*map(self.group.read, names))

    def _add_tile_row_sums(self, block: int, column_group: int, block_sums: np.ndarray) -> None:
        row_table = self.group.read(self._get_array_name(block, column_group, TileArray.ROWS))
        rows, counts = row_table.T.astype(np.int64)
        entry_counts, *value_sums = block_sums
        entry_counts[rows] += counts
        if self.has_values and len(rows):
            totals, square_totals = value_sums
            values = np.asarray(self.read_tile(block, column_group).values, float)
            starts = np.cumsum(counts) - counts
            totals[rows] += np.add.reduceat(values, starts)
            square_totals[rows] += np.add.reduceat(np.square(values, out=values), starts)
