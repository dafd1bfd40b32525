"""The stored factors of a low-rank estimate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dask_graphon.graph.graph import Graph, GraphHandle
from dask_graphon.graph.node_index import NodeIndex
from dask_graphon.kinds import BySide, Side
from dask_graphon.storage.cache import CACHE
from dask_graphon.storage.manifest import ArrayName, LowRankMetadata, get_array_name
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup
lazy from dask_graphon.kernels import pairs as pair_kernels  # imports Numba

_MIN_BATCH_PAIRS = 1 << 12
_MAX_BATCH_PAIRS = 1 << 20
_NEIGHBOR_WEIGHT_AND_SCALE = 2  # the columns of a side's neighbor weights


@dataclass(frozen=True)
class NodeFactors:
    """The ids of one side's nodes, and their factors in the same order."""

    index: NodeIndex
    factors: ZarrArray

    def __len__(self) -> int:
        return self.factors.shape[0]

    def __reduce__(self) -> tuple[Callable[..., NodeFactors], tuple[NodeIndex, ZarrArray]]:
        return NodeFactors, (self.index, self.factors)  # without the cached `ids`

    @cached_property
    def ids(self) -> np.ndarray:
        return self.index.numpy

    def read_row(self, node_index: int) -> np.ndarray:
        chunk_index, offset = divmod(node_index, self.factors.chunk_rows)
        row: np.ndarray = self.factors.read_chunk(chunk_index)[offset]
        return row


def open_node_factors(graph: Graph, group: ZarrGroup, prefix: str = "") -> BySide[NodeFactors]:
    def open_side(side: Side) -> NodeFactors:
        name = get_array_name(ArrayName.FACTORS, side, prefix)
        return NodeFactors(graph.indexes[side], group.open(name))

    return BySide.build(graph.sides, open_side)


@dataclass(frozen=True)
class LowRankFactors:
    """The score of a pair is `sum(source_row * signs * target_row)`.

    This object holds handles and no data, so it is cheap to send to workers.
    """

    graph: Graph
    group: ZarrGroup
    prefix: str  # of the array names, since a group may hold several estimates
    sides: BySide[NodeFactors]
    signs: np.ndarray  # of the eigenvalues
    has_degree_term: bool  # the first component is the product of the degrees
    weight_cap: float | None  # outlier weights were lowered to this before the fit

    @classmethod
    def open(
        cls,
        graph: Graph,
        group: ZarrGroup,
        eigenvalues: Sequence[float],
        has_degree_term: bool,
        prefix: str = "",
        weight_cap: float | None = None,
    ) -> LowRankFactors:
        graph = GraphHandle(graph.stored)
        sides = open_node_factors(graph, group, prefix)
        signs = np.sign(eigenvalues or [1.0])  # a model of rank 0 has one column of zeros
        return cls(graph, group, prefix, sides, signs, has_degree_term, weight_cap)

    @classmethod
    def from_metadata(
        cls, graph: Graph, group: ZarrGroup, metadata: LowRankMetadata
    ) -> LowRankFactors:
        has_degree_term = bool(metadata.is_normalized)
        return cls.open(
            graph, group, metadata.eigenvalues, has_degree_term, "", metadata.weight_cap
        )

    @property
    def density(self) -> float:
        """The fraction of the pairs that are edges."""
        matrix = self.graph.matrices.source
        return matrix.mean_degree / matrix.column_count

    def score_pair(self, source_index: int, target_index: int) -> float:
        """Return the same value as `score_pairs`, without compiled code."""
        signed_row = self.sides.source.read_row(source_index) * self.signs
        return float(np.float32(signed_row.dot(self.sides.target.read_row(target_index))))

    def score_pairs(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        scores = np.empty(len(source_indices), np.float32)
        bytes_per_pair = 32 * len(self.signs) + 400
        batch_size = min(max(CACHE.limit // bytes_per_pair, _MIN_BATCH_PAIRS), _MAX_BATCH_PAIRS)
        for start in range(0, len(scores), batch_size):
            batch = slice(start, start + batch_size)
            sources = self.sides.source.factors.gather(source_indices[batch])
            targets = self.sides.target.factors.gather(target_indices[batch])
            pair_kernels.score_pairs(*sources, *targets, self.signs, scores[batch])
        return scores

    def score_block(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        """Return the scores from each of the sources to each of the targets."""
        signed_rows = self.sides.source.factors.take(source_indices) * self.signs.astype(np.float32)
        block: np.ndarray = signed_rows @ self.sides.target.factors.take(target_indices).T
        return block

    def score_edges_as_unobserved(
        self, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        """Return the scores that edges would have if each were replaced by its own estimate."""
        residuals = 1 - self.score_pairs(source_indices, target_indices).clip(0, 1)
        rows = self.remove_edge_contributions(source_indices, target_indices, residuals[:, None])
        scores: np.ndarray = (rows.source * self.signs * rows.target).sum(axis=1)
        return scores

    def remove_edge_contributions(
        self,
        source_indices: np.ndarray,
        target_indices: np.ndarray,
        fractions: np.ndarray | float = 1,
    ) -> BySide[np.ndarray]:
        """Return the factors of each edge's endpoints, less a fraction of what that edge added."""
        endpoints = BySide(source_indices, target_indices)

        def compute_rows(side: Side) -> np.ndarray:
            terms = fractions * self.compute_edge_terms(side, endpoints[side.opposite])
            rows = self.sides[side].factors.take(endpoints[side])
            return self.clip_degree_term(rows - self.apply_fold_in_matrix(side, terms))

        return BySide.build(endpoints.sides, compute_rows)

    def compute_edge_terms(self, side: Side, neighbor_indices: np.ndarray) -> np.ndarray:
        """Return what an edge to each neighbor adds to the sums of a node on `side`.

        A node's sums are 1, its neighbors' total weight, and their total scaled factors.
        """
        neighbor_rows = self.open_neighbor_weights(side.opposite).take(neighbor_indices)
        weights, scales = np.hsplit(neighbor_rows.astype(float), _NEIGHBOR_WEIGHT_AND_SCALE)
        neighbor_factors = self.sides[side.opposite].factors.take(neighbor_indices)
        return np.hstack([np.zeros_like(weights), weights, scales * neighbor_factors])

    def apply_fold_in_matrix(self, side: Side, sums: np.ndarray) -> np.ndarray:
        """Return the factors of nodes with these sums. See `compute_edge_terms`."""
        rows: np.ndarray = sums @ self.group.read(self._get_name(ArrayName.FOLD_IN_MATRIX, side))
        return rows

    def clip_degree_term(self, rows: np.ndarray) -> np.ndarray:
        """Return factors as float32, with no negative degree."""
        if self.has_degree_term:
            rows[:, 0] = np.maximum(rows[:, 0], 0)
        return rows.astype(np.float32)

    def open_neighbor_weights(self, side: Side) -> ZarrArray:
        return self.group.open(self._get_name(ArrayName.NEIGHBOR_WEIGHTS, side))

    def scale_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return edge weights as the solver saw them: in its unit, and with outliers capped."""
        if self.weight_cap is None:
            return np.asarray(weights / self.graph.weight_unit)
        capped_weights: np.ndarray = np.minimum(weights / self.weight_cap, 1)
        return capped_weights

    def _get_name(self, name: ArrayName, side: Side) -> str:
        stored_side = side if side in self.graph.sides else Side.SOURCE
        return get_array_name(name, stored_side, self.prefix)
