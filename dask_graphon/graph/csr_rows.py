"""Selected rows of the adjacency matrix, in compressed sparse row (CSR) format."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dask_graphon.graph.graph import Graph
from dask_graphon.graph.node_index import IdLookup
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kernels.rows import collect_rows
from dask_graphon.kinds import Side
from dask_graphon.storage.zarr_array import group_slices

_COLUMN_BITS = 32


class CsrRows(NamedTuple):
    """Sparse rows, each with sorted column indices."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray  # empty if the entries have no values

    @classmethod
    def create_empty(cls, row_count: int) -> CsrRows:
        """Return `row_count` rows without entries."""
        indptr = np.zeros(row_count + 1, np.int64)
        return cls(indptr, np.zeros(0, np.uint32), np.zeros(0, np.float32))

    @classmethod
    def from_entries(
        cls,
        row_count: int,
        row_indices: np.ndarray,
        column_indices: np.ndarray,
        values: np.ndarray | None = None,
    ) -> CsrRows:
        """Return the rows that hold these entries, which may be in any order."""
        order = np.argsort(_pack_entries(row_indices, column_indices), kind="stable")
        indptr = np.r_[0, np.cumsum(np.bincount(row_indices, minlength=row_count))]
        sorted_values = np.zeros(0, np.float32) if values is None else values[order]
        return cls(indptr, column_indices[order].astype(np.uint32), sorted_values)

    @property
    def row_count(self) -> int:
        return len(self.indptr) - 1

    @property
    def row_indices(self) -> np.ndarray:
        """The row of each entry."""
        return np.repeat(np.arange(self.row_count), np.diff(self.indptr))

    def split(self) -> list[np.ndarray]:
        """Return the column indices of each row as a separate array."""
        return np.split(self.indices.astype(np.int64), self.indptr[1:-1])

    def contains_entries(self, row_indices: np.ndarray, column_indices: np.ndarray) -> np.ndarray:
        """Return whether each (row, column) pair is an entry."""
        keys = _pack_entries(row_indices, column_indices)
        return np.isin(keys, _pack_entries(self.row_indices, self.indices))

    def merge_rows(self, other: CsrRows) -> CsrRows:
        """Return rows with the entries of both. If both have entries, the values are dropped."""
        if not len(self.indices):
            return other
        if not len(other.indices):
            return self
        row_indices = np.concatenate([self.row_indices, other.row_indices])
        column_indices = np.concatenate([self.indices, other.indices])
        return CsrRows.from_entries(self.row_count, row_indices, column_indices)


def _pack_entries(row_indices: np.ndarray, column_indices: np.ndarray) -> np.ndarray:
    """Return one integer key for each entry. The keys sort by row, and then by column."""
    keys: np.ndarray = row_indices << _COLUMN_BITS | column_indices
    return keys


def sample_sources(graph: Graph, count: float, seed: int | list[int]) -> np.ndarray:
    """Return the sorted indices of `count` random sources: at least one, and at most all."""
    source_count = graph.matrices.source.row_count
    sample_size = int(np.clip(count, 1, source_count))
    rng = np.random.default_rng(seed)
    return np.sort(rng.choice(source_count, sample_size, replace=False, shuffle=False))


def read_rows(matrix: TiledMatrix, rows: np.ndarray, columns: np.ndarray | None = None) -> CsrRows:
    """Return the distinct `rows` of `matrix`. A row index of -1 gives an empty row.

    If `columns` is given, it must be sorted, and only the entries in those columns are returned.
    """
    reader = _RowReader(matrix, rows, columns)
    # The first pass has empty outputs, so it only counts the entries of each row.
    indptr, no_indices, no_values = CsrRows.create_empty(len(rows))
    reader.collect_entries(indptr[1:], no_indices, no_values)
    np.cumsum(indptr, out=indptr)
    entry_count = indptr[-1]
    indices = np.empty(entry_count, np.uint32)
    values = np.empty(entry_count if matrix.has_values else 0, np.float32)
    reader.collect_entries(indptr.copy(), indices, values)
    return CsrRows(indptr, indices, values)


class _RowReader:
    """Visits the tiles that intersect the selected rows and columns."""

    def __init__(self, matrix: TiledMatrix, rows: np.ndarray, columns: np.ndarray | None) -> None:
        self._matrix = matrix
        self._rows = rows
        missing_count = np.count_nonzero(rows < 0)
        order = np.argsort(rows, kind="stable")[missing_count:]
        blocks = np.searchsorted(matrix.row_bounds, rows[order], side="right") - 1
        self._output_rows_by_block = {block: order[items] for block, items in group_slices(blocks)}
        self._columns_by_group: dict[int, np.ndarray | None]  # None selects every column
        if columns is None:
            self._columns_by_group = dict.fromkeys(matrix.column_groups)
        else:
            groups = group_slices(columns >> matrix.group_bits)
            self._columns_by_group = {group: columns[items] for group, items in groups}

    def collect_entries(self, offsets: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
        """Write each row's entries to `indices` and `values` at its offset, and advance that."""
        for block in self._output_rows_by_block:
            row_mapping = self._map_block_rows(block)
            for column_group in self._columns_by_group:
                collect_rows(
                    *self._matrix.read_tile(block, column_group),
                    row_mapping,
                    self._build_column_mask(column_group),
                    self._matrix.get_column_range(column_group).start,
                    offsets,
                    indices,
                    values,
                )

    def _map_block_rows(self, block: int) -> np.ndarray:
        """Return the output row of each row of `block`, or -1 if it is not selected."""
        start, stop = self._matrix.row_bounds[block : block + 2]
        output_rows = self._output_rows_by_block[block]
        row_mapping = np.full(stop - start, -1)
        row_mapping[self._rows[output_rows] - start] = output_rows
        return row_mapping

    def _build_column_mask(self, column_group: int) -> np.ndarray:
        column_range = self._matrix.get_column_range(column_group)
        width = column_range.stop - column_range.start
        columns = self._columns_by_group[column_group]
        if columns is None:
            return np.ones(width, bool)
        is_selected = np.zeros(width, bool)
        is_selected[columns - column_range.start] = True
        return is_selected


def read_rows_by_id(graph: Graph, side: Side, ids: pa.Array, neighbor_index: IdLookup) -> CsrRows:
    """Return the neighbors in `graph` of the distinct `ids`, numbered by `neighbor_index`.

    `neighbor_index` may be that of another graph. Neighbors not in it are omitted.
    """
    node_indices = graph.indexes[side].find_indices(ids, strict=False)
    rows = read_rows(graph.matrices[side].with_label_codes(), node_indices)
    distinct_neighbors, inverse = np.unique(rows.indices, return_inverse=True)
    neighbor_ids = graph.indexes[side.opposite].take(distinct_neighbors.astype(np.int64))
    columns = neighbor_index.find_indices(neighbor_ids, strict=False)[inverse]
    del neighbor_ids  # text ids can be larger than the result
    is_known = columns >= 0
    values = rows.values[is_known] if len(rows.values) else None
    return CsrRows.from_entries(len(ids), rows.row_indices[is_known], columns[is_known], values)
