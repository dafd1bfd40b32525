"""Counts and rates of labels, over a whole graph and over the edges of single nodes.

A label's *class index* is its position in `Graph.classes`. Its *code* is that plus 1, and the code
0 means that an edge has no label.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.graph.csr_rows import read_rows
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.row_partitioning import ROW_ALIGNMENT, split_row_batches, split_row_ranges
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kernels.adjacency import DEGREE, DIRECTION_BITS, MAX_SAMPLED_NEIGHBORS
from dask_graphon.kinds import Side
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.manifest import ArrayName, get_array_name
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup

_CLASS_PSEUDOCOUNT = 0.5
_BATCH_NEIGHBORS = 1 << 18
_BYTES_PER_COUNT = 16
_BYTES_PER_ENTRY = 32


@dataclass(frozen=True)
class NeighborBatch:
    """Edges of a list of nodes. Every array has one element for each edge."""

    row_indices: np.ndarray  # the position of the edge's node in the list
    neighbor_indices: np.ndarray  # the node index of its other endpoint
    codes: np.ndarray

    def sum_by_code(
        self, class_count: int, row_count: int, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the (codes, rows) sums of `weights`, or the edge counts if it is None."""
        code_count = class_count + 1
        bins = self.codes.astype(np.int64) * row_count + self.row_indices
        return np.bincount(bins, weights, code_count * row_count).reshape(code_count, row_count)


def iterate_neighbors(
    adjacency: AdjacencyList, side: Side, node_indices: np.ndarray, sampled: bool = False
) -> Iterator[NeighborBatch]:
    """Yield the edges of nodes on `side`. If `sampled`, yield only a sample of a hub's edges."""
    node_offset = adjacency.target_offset if side is Side.TARGET else 0
    neighbor_offset = adjacency.target_offset if side is Side.SOURCE else 0
    node_numbers = node_indices + node_offset
    degrees = adjacency.nodes.take(node_numbers)[:, DEGREE]
    if sampled:
        degrees = degrees.clip(max=MAX_SAMPLED_NEIGHBORS)
    batch_starts = np.flatnonzero(np.diff(degrees.cumsum() // _BATCH_NEIGHBORS)) + 1
    for rows in np.split(np.arange(len(node_numbers)), batch_starts):
        offsets, row_indices = adjacency.find_entry_offsets(node_numbers[rows], sampled)
        neighbor_numbers = (adjacency.entries.take(offsets) >> DIRECTION_BITS).astype(np.int64)
        codes = adjacency.read_entry_labels(offsets)
        yield NeighborBatch(rows[row_indices], neighbor_numbers - neighbor_offset, codes)


def compute_label_frequencies(graph: Graph) -> np.ndarray:
    """Return each label's fraction of the labeled edges, smoothed so that none is 0."""
    counts = np.array(graph.stored.metadata.class_counts or [], float) + _CLASS_PSEUDOCOUNT
    frequencies: np.ndarray = counts / counts.sum()
    return frequencies


def compute_label_rates(counts: np.ndarray, prior: np.ndarray, smoothing: float) -> np.ndarray:
    """Normalize (classes, nodes) `counts` after adding `smoothing` edges distributed as `prior`."""
    rates: np.ndarray = (counts + smoothing * prior[:, None]) / (counts.sum(axis=0) + smoothing)
    return rates


def write_label_counts(context: ExecutionContext, graph: Graph, group: ZarrGroup) -> None:
    """Store each side's (nodes, classes) counts of edges."""
    for side, matrix in graph.matrices.items():
        name = get_array_name(ArrayName.LABEL_COUNTS, side)
        shape = (matrix.row_count, len(graph.classes))
        counts = group.create(name, shape, np.float32, min(ROW_ALIGNMENT, matrix.row_count))
        task = partial(_write_count_rows, matrix.with_label_codes(), counts)
        context.map_tasks(task, split_row_ranges(matrix.row_count))


def _write_count_rows(matrix: TiledMatrix, counts: ZarrArray, row_range: slice) -> None:
    class_count = matrix.class_count
    code_count = class_count + 1
    row_bytes = _BYTES_PER_COUNT * class_count + _BYTES_PER_ENTRY * int(matrix.mean_degree)
    for rows in split_row_batches(row_range, row_bytes):
        edges = read_rows(matrix, np.arange(rows.start, rows.stop))
        bins = edges.row_indices * code_count + edges.values.astype(np.int64)
        code_counts = np.bincount(bins, minlength=(rows.stop - rows.start) * code_count)
        counts.write(rows.start, code_counts.reshape(-1, code_count)[:, 1:])
