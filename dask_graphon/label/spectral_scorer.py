"""The scorer of `method="paper"`, which is Algorithm 1 of Xu, Massoulié and Lelarge (2014).

It averages over the edges of a pair's target whose other endpoint is embedded near its source.
"""

from functools import partial

import numpy as np
import pyarrow as pa
from scipy.spatial.distance import cdist

from dask_graphon.graph.graph import Graph
from dask_graphon.kinds import BySide, GraphKind, Side
from dask_graphon.label.counts import iterate_neighbors
from dask_graphon.label.scorer import BaseLabelScorer, PairFunction
from dask_graphon.storage.manifest import ArrayName, SpectralLabelMetadata
from dask_graphon.storage.store import StoreGroup

_DISTANCE_BATCH_ROWS = 256


class SpectralLabelScorer(BaseLabelScorer):
    """A `LabelScorer` that also estimates edge probabilities."""

    def __init__(self, graph: Graph, model: StoreGroup[SpectralLabelMetadata]) -> None:
        super().__init__(graph, model.group)
        self._eps = model.metadata.eps
        scales = dict(zip(graph.sides, model.metadata.column_scales, strict=True))
        # The paper's embedding is the stored factors times these scales.
        self.column_scales = BySide.build(graph.sides, lambda side: np.array(scales[side]))

    def compute_distributions(
        self, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        return self._average_directions(self._estimate_labels, source_indices, target_indices)

    def predict_edge_probabilities(
        self, source_ids: pa.Array, target_ids: pa.Array, strict: bool
    ) -> np.ndarray:
        """Return the probability that each pair is an edge. `strict` is as in `predict`."""
        estimate = partial(self._average_directions, self._estimate_edges)
        return self._map_pairs(estimate, (), source_ids, target_ids, strict)

    def _average_directions(
        self, estimate: PairFunction, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        """Return `estimate` of the pairs, averaged with that of their reverses if undirected."""
        forward = estimate(source_indices, target_indices)
        if self.graph.kind is not GraphKind.UNDIRECTED:
            return forward
        average: np.ndarray = (forward + estimate(target_indices, source_indices)) / 2
        return average

    def _estimate_labels(
        self, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        totals = self._sum_edge_weights(source_indices, target_indices)
        fractions = totals[1:] / (self._eps + totals.sum(axis=0))
        remainders = 1 - fractions.sum(axis=0)
        distributions: np.ndarray = fractions + np.outer(self.frequencies, remainders)
        return distributions

    def _estimate_edges(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        node_weights = self._estimate_node_weights(source_indices)
        edge_weights = self._sum_edge_weights(source_indices, target_indices).sum(axis=0)
        probabilities: np.ndarray = np.minimum(edge_weights / (self._eps + node_weights), 1)
        if self.graph.has_one_id_space:
            probabilities[source_indices == target_indices] = 0
        return probabilities

    def _estimate_node_weights(self, source_indices: np.ndarray) -> np.ndarray:
        """Estimate, from the stored sample, the total kernel weight of all sources around these."""
        sample = self.group.read(ArrayName.EMBEDDING_SAMPLE)
        distinct_indices, inverse = np.unique(source_indices, return_inverse=True)
        batch_count = len(distinct_indices) // _DISTANCE_BATCH_ROWS + 1
        batches = np.array_split(self._read_embedding(distinct_indices), batch_count)
        mean_weights = [self._apply_kernel(cdist(batch, sample)).mean(axis=1) for batch in batches]
        total_weights: np.ndarray = np.concatenate(mean_weights) * len(self.sides.source)
        return total_weights[inverse]

    def _sum_edge_weights(
        self, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        """Return (codes, pairs) sums of the kernel weights of each target's neighbors."""
        class_count = len(self.classes)
        pair_count = len(source_indices)
        totals = np.zeros((class_count + 1, pair_count))
        sources = self._read_embedding(source_indices)
        for batch in iterate_neighbors(self.adjacency, Side.TARGET, target_indices):
            differences = self._read_embedding(batch.neighbor_indices) - sources[batch.row_indices]
            weights = self._apply_kernel(np.linalg.norm(differences, axis=1))
            totals += batch.sum_by_code(class_count, pair_count, weights)
        return totals

    def _read_embedding(self, source_indices: np.ndarray) -> np.ndarray:
        rows: np.ndarray = (
            self.sides.source.factors.take(source_indices) * self.column_scales.source
        )
        return rows

    def _apply_kernel(self, distances: np.ndarray) -> np.ndarray:
        """Return weights that are 1 up to a distance of eps, and fall linearly to 0 at twice it."""
        weights: np.ndarray = np.clip(2 - distances / self._eps, 0, 1)
        return weights
