"""Random folds of the node pairs, and copies of a graph without the edges of one fold."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import msgspec
import numpy as np

from dask_graphon.graph.graph import Graph
from dask_graphon.graph.saving import copy_arrays
from dask_graphon.graph.tiled_matrix import Tile, TiledMatrix
from dask_graphon.kernels.pair_hash import hash_pairs, mark_outside_fold
from dask_graphon.kinds import BySide, GraphKind, Side
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.manifest import GraphMetadata, TileLayout
from dask_graphon.storage.store import StoreGroup


@dataclass(frozen=True)
class EdgeFold:
    """The node pairs whose hash, which is uniform on [0, 1), lies in [start, stop)."""

    start: float
    stop: float
    unordered: bool  # a pair and its reverse have the same hash
    seed: int

    def hash_pairs(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the hash of each pair of node indices."""
        hashes = np.empty(len(sources))
        sources = sources.astype(np.int64)
        targets = targets.astype(np.int64)
        hash_pairs(sources, targets, self.unordered, self.seed, hashes)
        return hashes

    def contains_pairs(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return whether each pair of node indices is in the fold."""
        hashes = self.hash_pairs(sources, targets)
        return (self.start <= hashes) & (hashes < self.stop)


def split_edge_folds(
    fold_count: int, *, unordered: bool, seed: int, fold_fraction: float | None = None
) -> list[EdgeFold]:
    """Return `fold_count` disjoint folds, each with `fold_fraction` of the node pairs.

    If `fold_fraction` is None, the folds are equal and together contain every pair. If
    `unordered`, a pair and its reverse are in the same fold.

    >>> folds = split_edge_folds(2, unordered=True, seed=0)
    >>> [(fold.start, fold.stop) for fold in folds]
    [(0.0, 0.5), (0.5, 1.0)]
    >>> folds = split_edge_folds(2, unordered=True, seed=0, fold_fraction=0.1)
    >>> [(fold.start, fold.stop) for fold in folds]
    [(0.0, 0.1), (0.1, 0.2)]
    """
    if fold_fraction is None:
        # Multiplying by 1 / fold_count would round differently, and might not end at exactly 1.
        bounds = [index / fold_count for index in range(fold_count + 1)]
    else:
        bounds = [index * fold_fraction for index in range(fold_count + 1)]
    return [EdgeFold(start, stop, unordered, seed) for start, stop in pairwise(bounds)]


def remove_edge_fold(context: ExecutionContext, graph: Graph, fold: EdgeFold) -> Graph:
    """Return a copy of `graph` in scratch space, with all its nodes but no edge of `fold`."""
    group = context.scratch.create_group("graph")
    id_array_names = dict.fromkeys(
        name for index in graph.indexes.values() for name in index.list_array_names()
    )
    copy_arrays(context, [(graph.stored.group, group, name) for name in id_array_names])

    def filter_matrix(matrix: TiledMatrix) -> np.ndarray:
        task = partial(_filter_block, matrix, replace(matrix, group=group), fold)
        return np.array(context.map_tasks(task, matrix.blocks))

    entry_counts = graph.matrices.map(filter_matrix)
    return Graph(StoreGroup(_replace_counts(graph.stored.metadata, entry_counts), group))


def _replace_counts(metadata: GraphMetadata, entry_counts: BySide[np.ndarray]) -> GraphMetadata:
    """Return `metadata` updated with each matrix's entry counts by row block and label code."""

    def update_layout(side: Side) -> TileLayout:
        block_counts = entry_counts[side].sum(axis=1).tolist()
        return msgspec.structs.replace(metadata.tiles[side], block_entry_counts=block_counts)

    edge_counts = entry_counts.source.sum(axis=0)
    is_symmetric = metadata.kind is GraphKind.UNDIRECTED
    if is_symmetric:  # each edge has two entries
        edge_counts //= 2
    updated = msgspec.structs.replace(
        metadata,
        edge_count=int(edge_counts.sum()),
        source_tiles=update_layout(Side.SOURCE),
        target_tiles=None if is_symmetric else update_layout(Side.TARGET),
    )
    if not metadata.classes:
        return updated
    unlabeled_count, *class_counts = edge_counts.tolist()
    return msgspec.structs.replace(
        updated, unlabeled_count=unlabeled_count, class_counts=class_counts
    )


def _filter_block(
    matrix: TiledMatrix, destination: TiledMatrix, fold: EdgeFold, block: int
) -> np.ndarray:
    """Copy the entries outside `fold`. Return their counts by label code, where 0 is no label."""
    code_counts = np.zeros(1 + matrix.class_count, np.int64)
    for column_group in matrix.column_groups:
        tile = _filter_tile(matrix, fold, block, column_group)
        destination.write_tile(block, column_group, tile)
        if matrix.class_count:
            code_counts += np.bincount(np.asarray(tile.values), minlength=len(code_counts))
        else:
            code_counts += len(tile.indices)
    return code_counts


def _filter_tile(matrix: TiledMatrix, fold: EdgeFold, block: int, column_group: int) -> Tile:
    tile = matrix.read_stored_tile(block, column_group)
    is_kept = np.empty(len(tile.indices), bool)
    kept_counts = np.empty(len(tile.rows), np.uint32)
    tile_origin = (matrix.row_bounds[block], matrix.get_column_range(column_group).start)
    is_transposed = matrix.side is Side.TARGET
    hash_range = (float(fold.start), float(fold.stop))
    mark_outside_fold(
        tile.rows,
        tile.indices,
        tile_origin,
        is_transposed,
        fold.unordered,
        fold.seed,
        hash_range,
        is_kept,
        kept_counts,
    )
    row_indices, _ = tile.rows.T
    has_entries = kept_counts > 0
    rows = np.column_stack([row_indices[has_entries], kept_counts[has_entries]])
    values = None if tile.values is None else tile.values[is_kept]
    return Tile(rows, tile.indices[is_kept], values)
