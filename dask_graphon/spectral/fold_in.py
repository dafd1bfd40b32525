"""Fold-in: low-rank factors for new nodes, computed from their edges.

The first pass uses the edges to the model's nodes. If there are edges between new nodes, a second
pass adds those, with the first pass's factors for the new neighbors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from dask_graphon.graph.concatenation import ConcatenatedArray, ConcatenatedIndex
from dask_graphon.graph.csr_rows import CsrRows, read_rows_by_id
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.node_index import NodeIndex
from dask_graphon.graph.row_partitioning import ROW_ALIGNMENT, split_row_batches, split_row_ranges
from dask_graphon.kinds import BySide, Side
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import LowRankFactors, NodeFactors
from dask_graphon.spectral.normalization import estimate_neighbor_weights_and_scales
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup

_BATCH_EDGES = 1 << 13  # whose terms are held at once
_UNSCALED_NEIGHBOR_WEIGHTS = [0.0, 1.0]  # the weight and the scale, if there is no normalization


@dataclass(frozen=True)
class ExtendedFactors(LowRankFactors):
    """Factors in which each side's new nodes are numbered after the model's own."""

    base: LowRankFactors
    new_sides: BySide[NodeFactors | None]
    new_neighbor_weights: BySide[ZarrArray | None]

    @classmethod
    def extend(
        cls,
        base: LowRankFactors,
        new_sides: BySide[NodeFactors | None],
        new_neighbor_weights: BySide[ZarrArray | None],
    ) -> ExtendedFactors:
        sides = BySide.build(
            base.sides.sides, lambda side: _concatenate_nodes(base.sides[side], new_sides[side])
        )
        inherited: dict[str, Any] = vars(base) | {"sides": sides}
        return cls(
            **inherited, base=base, new_sides=new_sides, new_neighbor_weights=new_neighbor_weights
        )

    def open_neighbor_weights(self, side: Side) -> ZarrArray:
        weights = self.base.open_neighbor_weights(side)
        new_weights = self.new_neighbor_weights[side]
        return cast(ZarrArray, ConcatenatedArray(weights, new_weights)) if new_weights else weights

    def remove_edge_contributions(
        self,
        source_indices: np.ndarray,
        target_indices: np.ndarray,
        fractions: np.ndarray | float = 1,
    ) -> BySide[np.ndarray]:
        """A new edge contributed nothing to the factors of the model's own nodes."""
        rows = super().remove_edge_contributions(source_indices, target_indices, fractions)
        for side, indices in BySide(source_indices, target_indices).items():
            old_nodes = self.base.sides[side]
            is_old = indices < len(old_nodes)
            rows[side][is_old] = old_nodes.factors.take(indices[is_old])
        return rows


def _concatenate_nodes(old: NodeFactors, new: NodeFactors | None) -> NodeFactors:
    if new is None:
        return old
    index = cast(NodeIndex, ConcatenatedIndex(old.index, new.index))
    return NodeFactors(index, cast(ZarrArray, ConcatenatedArray(old.factors, new.factors)))


@dataclass(frozen=True)
class EdgeCounts:
    """Distinct edges, by whether their endpoints are new."""

    new_to_old: int
    new_to_new: int
    old_to_old: int


def fold_in_nodes(
    context: ExecutionContext,
    base: LowRankFactors,
    edges: Graph,
    new_indexes: BySide[NodeIndex | None],
) -> tuple[ExtendedFactors, EdgeCounts]:
    """Return `base` extended by the nodes of `new_indexes`."""
    group = context.scratch.create_group("new-factors")
    weight_width = len(_UNSCALED_NEIGHBOR_WEIGHTS)
    neighbor_weights = _create_arrays(group, "neighbor-weights", new_indexes, weight_width)

    def allocate_factors(name: str) -> ExtendedFactors:
        arrays = _create_arrays(group, name, new_indexes, len(base.signs))

        def pair_with_ids(side: Side) -> NodeFactors | None:
            index = new_indexes[side]
            array = arrays[side]
            return NodeFactors(index, array) if index and array else None

        new_sides = BySide.build(new_indexes.sides, pair_with_ids)
        return ExtendedFactors.extend(base, new_sides, neighbor_weights)

    first_pass = allocate_factors("first-pass")
    tasks = [
        _FoldInTask(first_pass, edges, side, index) for side, index in new_indexes.items() if index
    ]
    old_neighbor_counts = dict.fromkeys(new_indexes.sides, 0)
    new_neighbor_count = 0
    for task in tasks:
        row_ranges = split_row_ranges(len(task.index))
        for old_count, new_count in context.map_tasks(task.write_first_pass, row_ranges):
            old_neighbor_counts[task.side] += old_count
            new_neighbor_count += new_count
    new_to_old = sum(old_neighbor_counts.values())
    new_to_new = new_neighbor_count // 2  # both endpoints counted it
    counts = EdgeCounts(new_to_old, new_to_new, edges.n_edges - new_to_old - new_to_new)
    if not new_to_new:
        return first_pass, counts

    second_pass = allocate_factors("second-pass")
    old_volume = sum(base.graph.matrices.source.block_entry_counts)
    added_volumes = BySide.build(new_indexes.sides, old_neighbor_counts.__getitem__)
    for task in tasks:
        # The fold-in matrix is scaled for sums over the old nodes, which are now only a fraction.
        old_fraction = old_volume / (old_volume + added_volumes[task.side.opposite])
        write_rows = partial(task.write_second_pass, second_pass, old_fraction)
        context.map_tasks(write_rows, split_row_ranges(len(task.index)))
    return second_pass, counts


def _create_arrays(
    group: ZarrGroup, name: str, indexes: BySide[NodeIndex | None], width: int
) -> BySide[ZarrArray | None]:
    """Create an array with a row for each node, for each side that has nodes."""

    def create_array(side: Side) -> ZarrArray | None:
        row_count = len(indexes[side] or ())
        if not row_count:
            return None
        chunk_rows = min(ROW_ALIGNMENT, row_count)
        return group.create(f"{name}-{side}", (row_count, width), np.float32, chunk_rows)

    return BySide.build(indexes.sides, create_array)


@dataclass(frozen=True)
class _FoldInTask:
    first_pass: ExtendedFactors
    edges: Graph
    side: Side
    index: NodeIndex  # of the side's new nodes

    def write_first_pass(self, row_range: slice) -> tuple[int, int]:
        """Return the numbers of edges that lead to old nodes and to new nodes."""
        neighbor_weights = cast(ZarrArray, self.first_pass.new_neighbor_weights[self.side])
        old_count = 0
        new_count = 0
        for rows, neighbors in self._read_neighbors(row_range):
            is_old = ~self._is_new(neighbors)
            old_neighbors = CsrRows.from_entries(
                rows.stop - rows.start,
                neighbors.row_indices[is_old],
                neighbors.indices[is_old],
                neighbors.values[is_old],
            )
            old_count += len(old_neighbors.indices)
            new_count += len(neighbors.indices) - len(old_neighbors.indices)
            neighbor_weights.write(rows.start, self._estimate_neighbor_weights(neighbors))
            sums = self._sum_terms(self.first_pass.base, old_neighbors)
            self._write_factors(self.first_pass, rows, sums)
        return old_count, new_count

    def write_second_pass(
        self, output: ExtendedFactors, old_fraction: float, row_range: slice
    ) -> None:
        for rows, neighbors in self._read_neighbors(row_range):
            sums = self._sum_terms(self.first_pass, neighbors)
            rows_with_new_neighbors = np.unique(neighbors.row_indices[self._is_new(neighbors)])
            sums[rows_with_new_neighbors, 1:] *= old_fraction
            self._write_factors(output, rows, sums)

    @property
    def _sum_width(self) -> int:
        return 2 + len(self.first_pass.signs)  # see `LowRankFactors.compute_edge_terms`

    def _is_new(self, neighbors: CsrRows) -> np.ndarray:
        return neighbors.indices >= len(self.first_pass.base.sides[self.side.opposite])

    def _read_neighbors(self, row_range: slice) -> Iterator[tuple[slice, CsrRows]]:
        """Yield batches of new nodes, with their edges' weights in the model's unit."""
        neighbor_index = self.first_pass.sides[self.side.opposite].index
        for rows in split_row_batches(row_range, 64 * self._sum_width):
            ids = self.index.take(np.arange(rows.start, rows.stop))
            neighbors = read_rows_by_id(self.edges, self.side, ids, neighbor_index)
            weights = np.ones(len(neighbors.indices))
            if self.edges.weighted and len(weights):
                weights = neighbors.values.astype(float) * self.edges.weight_unit
                weights = self.first_pass.scale_weights(weights)
            yield rows, neighbors._replace(values=weights)

    def _estimate_neighbor_weights(self, neighbors: CsrRows) -> np.ndarray:
        row_count = len(neighbors.indptr) - 1
        if not self.first_pass.has_degree_term:
            return np.tile(_UNSCALED_NEIGHBOR_WEIGHTS, (row_count, 1))
        moments = [
            np.bincount(neighbors.row_indices, neighbors.values**power, row_count)
            for power in range(3)
        ]
        return estimate_neighbor_weights_and_scales(
            self.first_pass.graph.matrices, self.side, *moments
        )

    def _sum_terms(self, factors: LowRankFactors, neighbors: CsrRows) -> np.ndarray:
        sums = np.zeros((len(neighbors.indptr) - 1, self._sum_width))
        sums[:, 0] = 1
        row_indices = neighbors.row_indices
        for start in range(0, len(row_indices), _BATCH_EDGES):
            batch = slice(start, start + _BATCH_EDGES)
            terms = factors.compute_edge_terms(self.side, neighbors.indices[batch].astype(np.int64))
            terms *= neighbors.values[batch, None]
            row_starts = np.flatnonzero(np.diff(row_indices[batch], prepend=-1))
            sums[row_indices[batch][row_starts]] += np.add.reduceat(terms, row_starts)
        return sums

    def _write_factors(self, output: ExtendedFactors, rows: slice, sums: np.ndarray) -> None:
        factors = output.clip_degree_term(output.apply_fold_in_matrix(self.side, sums))
        cast(NodeFactors, output.new_sides[self.side]).factors.write(rows.start, factors)
