"""The features of a pair for `method="blend"`: label rates, embeddings and neighborhoods.

Stored networks depend on the order of the features.
"""

from dataclasses import dataclass

import numpy as np

from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.graph.graph import Graph, GraphHandle
from dask_graphon.graph.holdout import EdgeFold
from dask_graphon.kernels.pairs import score_pairs
from dask_graphon.kinds import BySide, GraphKind, Side
from dask_graphon.label.affinities import compute_affinities
from dask_graphon.label.counts import (
    compute_label_frequencies,
    compute_label_rates,
    iterate_neighbors,
)
from dask_graphon.label.encoding import LabelEncoder
from dask_graphon.scoring.factors import open_node_factors
from dask_graphon.storage.manifest import ArrayName, get_array_name
from dask_graphon.storage.zarr_array import ZarrGroup

_LOG_OFFSET = 0.05  # keeps the logarithm of a total finite
_NEIGHBORHOOD_SMOOTHING = 0.5
_AFFINITY_SMOOTHING = 0.05


@dataclass(frozen=True)
class PairFeatures:
    """Every array has one column for each pair."""

    values: np.ndarray  # the inputs of the network
    prior_logits: np.ndarray  # log odds against the first class, from the endpoints' rates alone
    labeled_degrees: np.ndarray  # the source's number of labeled edges, and then the target's


@dataclass(frozen=True)
class _Endpoints:
    """The endpoints on one side of a batch of pairs."""

    side: Side
    indices: np.ndarray
    labeled_degrees: np.ndarray
    rates: np.ndarray  # (classes, pairs)
    factors: np.ndarray  # (pairs, rank)


class BlendFeatures:
    """Computes features that leave a pair's own label out of the rates and the neighborhoods.

    In training, all of `held_out` is left out, and the arrays in `group` are fitted without it.
    If only the pair were left out, a hub's totals less one label would reveal that label.
    """

    def __init__(
        self,
        graph: Graph,
        group: ZarrGroup,
        adjacency: AdjacencyList,
        part_signs: list[list[float]],
        held_out: EdgeFold | None = None,
    ) -> None:
        self.graph = GraphHandle(graph.stored)
        self.frequencies = compute_label_frequencies(graph)
        self._group = group
        self._adjacency = adjacency
        self._part_signs = [np.array(signs) for signs in part_signs]
        self._held_out = held_out
        self._sides = open_node_factors(self.graph, group)
        self._encoder = LabelEncoder(graph.classes, self.frequencies)

    def count_other_labels(self, pairs: BySide[np.ndarray]) -> BySide[np.ndarray]:
        """Return each endpoint's (classes, pairs) label counts, without the pair's own label."""
        codes = self._adjacency.read_pair_labels(pairs.source, pairs.target)
        counted_codes = np.where(self._is_counted(pairs.source, pairs.target), codes, 0)
        pair_counts = self._encoder.encode_one_hot(counted_codes)
        return BySide.build(
            pairs.sides, lambda side: self._read_counts(side, pairs[side]) - pair_counts
        )

    def compute_features(self, pairs: BySide[np.ndarray], smoothing: BySide[float]) -> PairFeatures:
        """Return the features of pairs of node indices."""
        counts = self.count_other_labels(pairs)

        def read_endpoints(side: Side) -> _Endpoints:
            rates = compute_label_rates(counts[side], self.frequencies, smoothing[side])
            factors = self._sides[side].factors.take(pairs[side])
            return _Endpoints(side, pairs[side], counts[side].sum(axis=0), rates, factors)

        sources = read_endpoints(Side.SOURCE)
        targets = read_endpoints(Side.TARGET)
        endpoint_blocks = [
            self._compute_endpoint_features(sources, targets, smoothing),
            self._compute_endpoint_features(targets, sources, smoothing),
        ]
        if self.graph.kind is GraphKind.UNDIRECTED:
            endpoint_blocks = _symmetrize_features(*endpoint_blocks)
        joint_rows = self._compute_joint_features(sources, targets)
        log_scores = np.log(sources.rates * targets.rates / self.frequencies[:, None])
        return PairFeatures(
            values=np.vstack([*endpoint_blocks, *joint_rows], dtype=np.float32),
            prior_logits=(log_scores[1:] - log_scores[0]).astype(np.float32),
            labeled_degrees=np.array([sources.labeled_degrees, targets.labeled_degrees]),
        )

    def _compute_endpoint_features(
        self, nodes: _Endpoints, partners: _Endpoints, smoothing: BySide[float]
    ) -> np.ndarray:
        rows = [np.log1p(nodes.labeled_degrees), *self._encoder.encode_distributions(nodes.rates)]
        rows.extend(self._read_rows(ArrayName.LABEL_STATISTICS, nodes.side, nodes.indices).T)
        rows += self._compute_neighborhood_features(nodes, partners)
        if self.graph.kind is GraphKind.DIRECTED:  # add the node's edges in the other direction
            counts = self._read_counts(partners.side, nodes.indices)
            rates = compute_label_rates(counts, self.frequencies, smoothing[partners.side])
            rows += [np.log1p(counts.sum(axis=0)), *self._encoder.encode_distributions(rates)]
        return np.array(rows)

    def _compute_neighborhood_features(
        self, nodes: _Endpoints, partners: _Endpoints
    ) -> list[np.ndarray]:
        """Summarize a node's other labels, weighted by how its neighbors resemble its partner."""
        class_count = len(self.graph.classes)
        pair_count = len(nodes.indices)
        totals = np.zeros((class_count + 1, pair_count))
        for batch in iterate_neighbors(self._adjacency, nodes.side, nodes.indices, sampled=True):
            node_indices = nodes.indices[batch.row_indices]
            neighbor_indices = batch.neighbor_indices
            if nodes.side is Side.SOURCE:
                is_counted = self._is_counted(node_indices, neighbor_indices)
            else:
                is_counted = self._is_counted(neighbor_indices, node_indices)
            is_counted &= neighbor_indices != partners.indices[batch.row_indices]
            similarities = self._compute_similarities(partners, batch.row_indices, neighbor_indices)
            weights = np.where(is_counted, np.square(np.square(similarities.clip(0))), 0)
            totals += batch.sum_by_code(class_count, pair_count, weights)
        label_weights = totals[1:]
        total_weights = label_weights.sum(axis=0)
        smoothed_weights = label_weights + _NEIGHBORHOOD_SMOOTHING * nodes.rates
        rates = smoothed_weights / (total_weights + _NEIGHBORHOOD_SMOOTHING)
        return [np.log(total_weights + _LOG_OFFSET), *self._encoder.encode_distributions(rates)]

    def _compute_similarities(
        self, partners: _Endpoints, row_indices: np.ndarray, neighbor_indices: np.ndarray
    ) -> np.ndarray:
        """Return each neighbor's dot product with a partner, averaged over the embedding parts."""
        part_count = len([signs for signs in self._part_signs if signs.size])
        column_weights = np.full(partners.factors.shape[1], 1 / max(part_count, 1))
        neighbors = self._sides[partners.side].factors.gather(neighbor_indices)
        similarities = np.empty(len(row_indices), np.float32)
        score_pairs(partners.factors, row_indices, *neighbors, column_weights, similarities)
        return similarities

    def _compute_joint_features(self, sources: _Endpoints, targets: _Endpoints) -> list[np.ndarray]:
        """Return any reverse edge's label, each embedding part's score, and the affinities."""
        rows = []
        if self.graph.kind is GraphKind.DIRECTED:
            reverse_codes = self._adjacency.read_pair_labels(targets.indices, sources.indices)
            rows += self._encoder.encode_labels(reverse_codes)
        start = 0
        for signs in self._part_signs:
            columns = slice(start, start + len(signs))
            rows.append((sources.factors[:, columns] * targets.factors[:, columns]) @ signs)
            start = columns.stop
        forms = self._group.read(ArrayName.LABEL_AFFINITIES)
        affinities = compute_affinities(forms, sources.factors, targets.factors)
        rates = compute_label_rates(affinities, self.frequencies, _AFFINITY_SMOOTHING)
        rows.append(np.log(affinities.sum(axis=0) + _LOG_OFFSET))
        return [*rows, *self._encoder.encode_distributions(rates)]

    def _is_counted(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        if self._held_out is None:
            return np.ones(len(source_indices), bool)
        return ~self._held_out.contains_pairs(source_indices, target_indices)

    def _read_counts(self, side: Side, node_indices: np.ndarray) -> np.ndarray:
        return self._read_rows(ArrayName.LABEL_COUNTS, side, node_indices).T.astype(float)

    def _read_rows(self, name: ArrayName, side: Side, node_indices: np.ndarray) -> np.ndarray:
        stored_side = side if side in self.graph.sides else Side.SOURCE
        return self._group.open(get_array_name(name, stored_side)).take(node_indices)


def _symmetrize_features(source_block: np.ndarray, target_block: np.ndarray) -> list[np.ndarray]:
    """Return the sum of the endpoints' features, and their difference oriented by degree."""
    differences = source_block - target_block
    log_degree_differences = differences[0]
    return [source_block + target_block, differences * np.sign(log_degree_differences)]
