"""Matrix entries as integer keys with optional values. `kernels.edges` describes the keys."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.runtime.array_store import StoredArray


@dataclass(frozen=True)
class KeyLayout:
    """The number of bits in each field of a row block's keys, from the high bits down."""

    group_bits: int
    row_bits: int
    column_bits: int
    tag_bits: int  # The tag is a label code or a direction.

    @classmethod
    def for_block(cls, matrix: TiledMatrix, block: int, compare_directions: bool) -> KeyLayout:
        row_count = matrix.row_bounds[block + 1] - matrix.row_bounds[block]
        max_group = len(matrix.column_groups) - 1
        max_column = matrix.get_column_range(0).stop - 1
        max_tag = 1 if compare_directions else matrix.class_count
        return cls(
            group_bits=max_group.bit_length(),
            row_bits=row_count.bit_length(),
            column_bits=max_column.bit_length(),
            tag_bits=max_tag.bit_length(),
        )

    @property
    def total_bits(self) -> int:
        return self.group_bits + self.row_bits + self.column_bits + self.tag_bits

    def get_key_range(self, column_group: int) -> range:
        """Return the keys that belong to the tile of `column_group`."""
        shift = self.total_bits - self.group_bits
        return range(column_group << shift, (column_group + 1) << shift)


@dataclass(frozen=True)
class Entries:
    """Entries in memory."""

    keys: np.ndarray
    values: np.ndarray | None = None  # weights, occurrence counts or label codes

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, selection: slice | np.ndarray) -> Entries:
        return self.map_arrays(lambda array: array[selection])

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.keys] if self.values is None else [self.keys, self.values]

    def map_arrays(self, function: Callable[[np.ndarray], np.ndarray]) -> Entries:
        return Entries(*map(function, self.arrays))


@dataclass(frozen=True)
class StoredEntries:
    """Entries in an array store."""

    keys: StoredArray
    weights: StoredArray | None = None

    def __getitem__(self, rows: slice) -> Entries:
        return Entries(*(array[rows] for array in self.arrays))

    @property
    def arrays(self) -> list[StoredArray]:
        return [self.keys] if self.weights is None else [self.keys, self.weights]


@dataclass(frozen=True)
class Bucket:
    """The entries that one partition has in one row block: `entries[start:stop]`."""

    entries: StoredEntries
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start
