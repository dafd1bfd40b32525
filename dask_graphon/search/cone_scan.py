"""One scan of a cone index, which reads only the shards and leaves that can improve its results."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dask_graphon.graph.csr_rows import CsrRows, read_rows
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kernels import search as search_kernels
from dask_graphon.kernels.search import Cones, Exclusions, Heaps, Queries
from dask_graphon.search.cone_index import SUMMARY, ConeIndex, Shard
from dask_graphon.search.cones import compute_row_norms

_QUERY_BATCH_SIZE = 2048


def create_heaps(heap_count: int, capacity: int, threshold: float) -> Heaps:
    """Return empty heaps that admit the pairs which score above `threshold`."""
    scores = np.empty((heap_count, capacity), np.float32)
    pairs = np.empty((heap_count, capacity), np.int64)
    sizes = np.zeros(heap_count, np.int64)
    return Heaps(scores, pairs, sizes, np.full(heap_count, threshold, np.float32))


@dataclass(frozen=True)
class ConeScan:
    """Collects the best pairs of some query vectors in `heaps`. A *row* is one of the queries."""

    index: ConeIndex
    heaps: Heaps
    vectors: np.ndarray
    node_indices: np.ndarray  # of each row
    heap_indices: np.ndarray  # of each row
    target_range: range  # other targets are excluded
    excluded_targets: CsrRows  # of each row
    known_edges: TiledMatrix | None  # more pairs to exclude, by node index
    excludes_self_loops: bool
    excludes_lower_targets: bool  # than the query's own node index

    def fill_heaps(self) -> None:
        all_rows = np.arange(len(self.vectors))
        own_targets = self.node_indices if self.excludes_self_loops else np.full(len(all_rows), -1)
        norms = compute_row_norms(self.vectors).astype(np.float32)
        queries = Queries(self.vectors, own_targets, self.heap_indices, norms)
        self._scan_cones(self.index.read_head(), queries, all_rows)
        unfinished_rows, _ = self._find_improvable_rows(SUMMARY, norms, all_rows)
        if len(unfinished_rows) == 0:
            return
        for shard in self.index.shards:
            rows, stop_leaves = self._find_improvable_rows(shard, norms, unfinished_rows)
            if len(rows):
                self._scan_cones(self.index.read_leading_leaves(shard, stop_leaves), queries, rows)

    def _iterate_batches(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield batches of `rows`, each with its vectors' coordinates on the cones' axes."""
        axes = self.index.read_axes()
        for start in range(0, len(rows), _QUERY_BATCH_SIZE):
            batch = rows[start : start + _QUERY_BATCH_SIZE]
            yield batch, axes @ self.vectors[batch].T

    def _find_improvable_rows(
        self, shard: Shard, norms: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `rows` that `shard` could improve, and the leaf at which to stop each cone."""
        first_leaf, limits = self.index.read_limits(shard)
        stop_leaves = first_leaf[:-1].copy()
        if len(limits) == 0 or len(rows) == 0:
            return rows[:0], stop_leaves
        improvable_rows = []
        for batch, axials in self._iterate_batches(rows):
            thresholds = self.heaps.thresholds[self.heap_indices[batch]]
            is_improvable = search_kernels.find_improvable_queries(
                norms[batch], axials, thresholds, first_leaf, limits, stop_leaves
            )
            improvable_rows.append(batch[is_improvable])
        return np.concatenate(improvable_rows), stop_leaves

    def _scan_cones(self, cones: Cones, queries: Queries, rows: np.ndarray) -> None:
        exclusions = self._read_exclusions(cones, rows)
        for batch, axials in self._iterate_batches(rows):
            search_kernels.scan_cones(queries, batch, axials, cones, exclusions, self.heaps)
        has_one_heap = len(self.heaps.sizes) == 1
        changed_heaps = np.zeros(1, np.int64) if has_one_heap else self.heap_indices[rows]
        search_kernels.finalize_pairs(self.vectors, cones, self.heaps, changed_heaps)

    def _read_exclusions(self, cones: Cones, rows: np.ndarray) -> Exclusions:
        """Of the known edges, read only those from `rows` to the targets in `cones`."""
        excluded = self.excluded_targets
        if self.known_edges is not None:
            matrix_rows = np.full(len(self.vectors), -1)
            matrix_rows[rows] = self.node_indices[rows]
            columns = np.sort(cones.targets[cones.targets >= 0])
            excluded = excluded.merge_rows(read_rows(self.known_edges, matrix_rows, columns))
        return Exclusions(
            excluded.indptr,
            excluded.indices,
            self.target_range.start,
            self.target_range.stop,
            self.excludes_lower_targets,
        )
