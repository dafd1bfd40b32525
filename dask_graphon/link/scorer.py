"""The scorers of a `LinkPredictor`: a network over path features, or a calibrated fallback."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.graph.graph import Graph
from dask_graphon.kernels.path_features import LINKED, REVERSED
from dask_graphon.kinds import GraphKind
from dask_graphon.learning.mlp import Network
from dask_graphon.link.features import PathFeatures, mask_reverse_edges, stack_features
from dask_graphon.link.low_rank_features import compute_low_rank_features
from dask_graphon.link.pairs import encode_pair_keys
from dask_graphon.scoring.base import BaseLinkScorer
from dask_graphon.scoring.factors import LowRankFactors
from dask_graphon.scoring.protocols import CandidateScorer
from dask_graphon.spectral.scorer import LowRankScorer, open_low_rank_scorer
from dask_graphon.storage.manifest import AUXILIARY_PREFIX, ArrayName, LinkMetadata
from dask_graphon.storage.store import StoreGroup
from dask_graphon.storage.zarr_array import ZarrGroup

_MIN_BATCH_PAIRS = 1 << 15
_MAX_BATCH_PAIRS = 1 << 17
_MAX_PROBABILITY = 1 - 2.0**-24  # the largest float32 below 1
_MAX_LOGIT = 40
_IDENTITY_CURVE = [[0.0, 1.0], [0.0, 1.0]]


class NeighborhoodScorer(BaseLinkScorer):
    """A `LinkScorer` and `CandidateScorer` that reads the neighbors of each pair."""

    uses_paths: bool

    def __init__(self, low_rank: LowRankScorer, paths: PathFeatures) -> None:
        super().__init__(low_rank.factors)
        self.low_rank = low_rank
        self.paths = paths

    @property
    def adjacency(self) -> AdjacencyList:
        return self.paths.adjacency

    @abstractmethod
    def _score_batch(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        """Score pairs that are sorted by source."""

    def score_pairs(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        sources = source_indices
        targets = target_indices
        if self.graph.kind is GraphKind.UNDIRECTED:  # so that both orders round alike
            sources = np.minimum(source_indices, target_indices)
            targets = np.maximum(source_indices, target_indices)
        order = np.argsort(sources, kind="stable")
        scores = np.empty(len(sources), np.float32)
        scores[order] = self.score_sorted_pairs(sources[order], targets[order])
        return scores

    def score_sorted_pairs(
        self, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        scores = np.empty(len(source_indices), np.float32)
        # Each batch clears a table of all the nodes, so batches grow with the graph.
        batch_size = min(max(_MIN_BATCH_PAIRS, self.graph.n_nodes // 16), _MAX_BATCH_PAIRS)
        for start in range(0, len(scores), batch_size):
            batch = slice(start, start + batch_size)
            scores[batch] = self._score_batch(source_indices[batch], target_indices[batch])
        return scores

    def score_as_unobserved(
        self, source_indices: np.ndarray, target_indices: np.ndarray, are_edges: bool
    ) -> np.ndarray:
        return self.score_without_either_edge(source_indices, target_indices)

    def score_without_either_edge(
        self, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        """Score pairs, sorted by source, as if neither direction had been observed."""
        return self.score_pairs(source_indices, target_indices)

    def predict_block(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        column_count = len(target_indices)
        block = np.empty((len(source_indices), column_count), np.float32)
        batch_rows = max(1, _MAX_BATCH_PAIRS // max(column_count, 1))
        for start in range(0, len(block), batch_rows):
            sources = source_indices[start : start + batch_rows]
            scores = self.score_sorted_pairs(
                np.repeat(sources, column_count), np.tile(target_indices, len(sources))
            )
            probabilities = self.to_probabilities(scores)
            block[start : start + batch_rows] = probabilities.reshape(len(sources), column_count)
        return block

    def get_reranker(self, include_known: bool) -> CandidateScorer | None:
        # Without paths, only known edges have other scores than the factors give.
        return self if self.uses_paths or include_known else None


class CalibratedLowRankScorer(NeighborhoodScorer):
    """The fallback where paths do not help. A curve maps low-rank scores to probabilities."""

    uses_paths = False

    def __init__(
        self,
        low_rank: LowRankScorer,
        paths: PathFeatures,
        curve: list[list[float]],
        min_probability: float,
    ) -> None:
        super().__init__(low_rank, paths)
        self._curve_scores, self._curve_probabilities = curve
        self._min_probability = min_probability

    def to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        probabilities: np.ndarray = np.interp(scores, self._curve_scores, self._curve_probabilities)
        return probabilities.clip(self._min_probability, _MAX_PROBABILITY).astype(np.float32)

    def _score_batch(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        scores = self.factors.score_pairs(source_indices, target_indices)
        edges = np.flatnonzero(self.adjacency.has_edges(source_indices, target_indices))
        scores[edges] = self.factors.score_edges_as_unobserved(
            source_indices[edges], target_indices[edges]
        )
        return scores


@dataclass(frozen=True)
class StoredNetwork:
    """A handle to a network's weights, and to the scores that edges had while held out."""

    group: ZarrGroup
    feature_count: int
    has_edge_scores: bool
    unsaved_network: Network | None = None  # used in place of the stored one during the fit

    def load(self) -> Network:
        if self.unsaved_network is not None:
            return self.unsaved_network
        return Network.from_values(self.group.read(ArrayName.NETWORK), self.feature_count)

    def look_up_edge_scores(self, keys: np.ndarray) -> np.ndarray:
        indices = np.searchsorted(self.group.read(ArrayName.KNOWN_PAIR_KEYS), keys)
        scores: np.ndarray = self.group.read(ArrayName.KNOWN_PAIR_SCORES)[indices]
        return scores


class PathFeatureScorer(NeighborhoodScorer):
    """Scores are the log odds that a network predicts from path and low-rank features."""

    uses_paths = True

    def __init__(
        self,
        low_rank: LowRankScorer,
        paths: PathFeatures,
        auxiliary_factors: list[LowRankFactors],
        network: StoredNetwork,
    ) -> None:
        super().__init__(low_rank, paths)
        self.auxiliary_factors = auxiliary_factors
        self.network = network

    def to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = scores.clip(-_MAX_LOGIT, _MAX_LOGIT).astype(float)
        probabilities: np.ndarray = 1 / (1 + np.exp(-logits))
        return probabilities.clip(max=_MAX_PROBABILITY).astype(np.float32)

    def score_without_either_edge(
        self, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        if self.graph.kind is not GraphKind.DIRECTED:
            return self.score_pairs(source_indices, target_indices)
        return self._score_batch(source_indices, target_indices, masks_reverse=True)

    def _score_batch(
        self, source_indices: np.ndarray, target_indices: np.ndarray, masks_reverse: bool = False
    ) -> np.ndarray:
        paths = self.paths
        counts = np.ascontiguousarray(paths.count_paths(source_indices, target_indices))
        is_edge = counts[LINKED] > 0
        has_stored_score = is_edge & self.network.has_edge_scores
        if masks_reverse:
            has_stored_score &= counts[REVERSED] == 0
            counts = mask_reverse_edges(counts)
        all_factors = [self.factors, *self.auxiliary_factors]
        low_rank_group = compute_low_rank_features(
            all_factors, source_indices, target_indices, is_edge & ~has_stored_score
        )
        path_group = paths.compute_features(counts, source_indices, target_indices)
        features = stack_features(paths.kind, counts, low_rank_group, path_group)
        scores: np.ndarray = self.network.load()(features)[0]
        if has_stored_score.any():
            sources = source_indices[has_stored_score]
            keys = encode_pair_keys(paths.kind, sources, target_indices[has_stored_score])
            scores[has_stored_score] = self.network.look_up_edge_scores(keys)
        return scores


def open_link_scorer(graph: Graph, model: StoreGroup[LinkMetadata]) -> NeighborhoodScorer:
    """Return the path-feature scorer, or the calibrated fallback if no network was trained."""
    metadata = model.metadata
    group = model.group
    low_rank = open_low_rank_scorer(graph, model)
    adjacency = AdjacencyList.open(low_rank.graph, group, metadata.max_intermediate_degree)
    has_triangles = ArrayName.TRIANGLE_COUNTS in metadata.array_names
    triangle_counts = group.open(ArrayName.TRIANGLE_COUNTS) if has_triangles else None
    paths = PathFeatures(adjacency, graph.kind, triangle_counts)
    if not metadata.feature_count:
        # A model with a link function has a curve that covers the lowest scores too.
        min_probability = 0.0 if metadata.link_function else low_rank.factors.density / 100
        curve = metadata.calibration_curve or _IDENTITY_CURVE
        return CalibratedLowRankScorer(low_rank, paths, curve, min_probability)
    auxiliary_factors = []
    if metadata.auxiliary_eigenvalues is not None:
        eigenvalues = metadata.auxiliary_eigenvalues
        auxiliary_factors = [LowRankFactors.open(graph, group, eigenvalues, True, AUXILIARY_PREFIX)]
    has_edge_scores = ArrayName.KNOWN_PAIR_KEYS in metadata.array_names
    network = StoredNetwork(group, metadata.feature_count, has_edge_scores)
    return PathFeatureScorer(low_rank, paths, auxiliary_factors, network)
