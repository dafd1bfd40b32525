"""How nodes are numbered and entries are encoded in adjacency lists, and how tiles become lists.

An entry is a neighbor's node number shifted left by DIRECTION_BITS, plus OUT if an edge leads to
that neighbor, and IN if an edge comes from it.

A source's number is its node index. The targets of a bipartite graph are numbered after its
sources. With `separate_sides`, so are those of a directed graph, and each entry has a label code
if the graph has labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.csr_rows import CsrRows, read_rows
from dask_graphon.graph.graph import Graph
from dask_graphon.kernels.adjacency import IN, OUT
from dask_graphon.kinds import BySide, GraphKind, Side

DIRECTION_BITS = 2
DIRECTION_MASK = OUT | IN
DIRECTIONS = BySide(OUT, IN)  # the bit of an edge in its source's list, and in its target's
ENTRY_BITS = 32  # a sort key is a row index shifted left by this, plus an entry
NODE_TABLE_WIDTH = 4  # the columns START, DEGREE, N_OUT and N_IN


class ListBatch(NamedTuple):
    """The adjacency lists of consecutive nodes, concatenated."""

    lengths: np.ndarray
    entries: np.ndarray
    label_codes: np.ndarray | None = None

    @classmethod
    def from_sorted_keys(cls, keys: np.ndarray, row_count: int) -> ListBatch:
        """Return the lists of sort keys that each hold a row index and an entry."""
        return cls(np.bincount(keys >> ENTRY_BITS, minlength=row_count), keys.astype(np.uint32))


class _MatrixRows(NamedTuple):
    """The rows that one side's matrix has for a range of node numbers."""

    side: Side
    rows: slice
    number_offset: int  # the node number of the matrix's row 0


@dataclass(frozen=True)
class AdjacencyLayout:
    """A `ListSource` that reads the lists from a graph's tiles."""

    graph: Graph
    separate_sides: bool

    @property
    def target_offset(self) -> int:
        """The node number of the first target."""
        kind = self.graph.kind
        if kind is GraphKind.BIPARTITE or (kind is GraphKind.DIRECTED and self.separate_sides):
            return self.graph.matrices.source.row_count
        return 0

    @property
    def node_count(self) -> int:
        return self.target_offset + self.graph.matrices.target.row_count

    @property
    def has_labels(self) -> bool:
        return self.separate_sides and bool(self.graph.classes)

    def count_edges(self, node_range: slice) -> BySide[np.ndarray]:
        node_count = node_range.stop - node_range.start
        counts = BySide.build(self.graph.sides, lambda _: np.zeros(node_count, np.int64))
        for side, rows, number_offset in self._find_matrix_rows(node_range):
            degrees = self.graph.matrices[side].compute_degrees(rows)
            start = rows.start + number_offset - node_range.start
            counts[side][start : start + len(degrees)] = degrees
        return counts

    def build_lists(self, node_range: slice) -> ListBatch:
        parts = list(self._find_matrix_rows(node_range))
        csr_parts = [self._read_part(part) for part in parts]
        entries = np.concatenate(list(map(self._encode_entries, parts, csr_parts, strict=True)))
        if self.graph.kind is GraphKind.DIRECTED and not self.separate_sides:
            return _merge_directions(csr_parts, entries, node_range.stop - node_range.start)
        lengths = np.concatenate([np.diff(csr.indptr) for csr in csr_parts])
        if not self.has_labels:
            return ListBatch(lengths, entries)
        label_codes = np.concatenate([csr.values.astype(np.uint8) for csr in csr_parts])
        return ListBatch(lengths, entries, label_codes)

    def _find_matrix_rows(self, node_range: slice) -> Iterator[_MatrixRows]:
        for side, matrix in self.graph.matrices.items():
            number_offset = 0 if side is Side.SOURCE else self.target_offset
            start = max(node_range.start - number_offset, 0)
            stop = min(node_range.stop - number_offset, matrix.row_count)
            if start < stop:
                yield _MatrixRows(side, slice(start, stop), number_offset)

    def _read_part(self, part: _MatrixRows) -> CsrRows:
        matrix = self.graph.matrices[part.side]
        if self.has_labels:
            matrix = matrix.with_label_codes()
        return read_rows(matrix, np.arange(part.rows.start, part.rows.stop))

    def _encode_entries(self, part: _MatrixRows, csr: CsrRows) -> np.ndarray:
        is_symmetric = self.graph.kind is GraphKind.UNDIRECTED
        direction = OUT | IN if is_symmetric else DIRECTIONS[part.side]
        neighbor_offset = np.uint32(self.target_offset if part.side is Side.SOURCE else 0)
        entries: np.ndarray = (csr.indices + neighbor_offset) << DIRECTION_BITS | direction
        return entries


def _merge_directions(csr_parts: list[CsrRows], entries: np.ndarray, row_count: int) -> ListBatch:
    """Merge each node's outgoing and incoming entries. An edge and its reverse become one entry."""
    keys = np.concatenate([csr.row_indices for csr in csr_parts]) << ENTRY_BITS | entries
    keys.sort()
    # OUT sorts before IN, so these are the outgoing entries of the reciprocal edges.
    reciprocal = np.flatnonzero(keys[1:] >> DIRECTION_BITS == keys[:-1] >> DIRECTION_BITS)
    keys[reciprocal] |= IN
    keys = np.delete(keys, reciprocal + 1)
    return ListBatch.from_sorted_keys(keys, row_count)
