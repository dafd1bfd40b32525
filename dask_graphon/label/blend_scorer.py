"""The scorer of `method="blend"`: the endpoints' label rates, corrected by a network."""

import numpy as np

from dask_graphon.graph.graph import Graph
from dask_graphon.kinds import BySide
from dask_graphon.label.features import BlendFeatures
from dask_graphon.label.scorer import BaseLabelScorer
from dask_graphon.learning.mlp import Network, compute_log_probabilities
from dask_graphon.storage.manifest import ArrayName, BlendLabelMetadata
from dask_graphon.storage.store import StoreGroup

_MIN_PROBABILITY = 1e-6  # so that no other label's probability rounds to 1 in float32


class BlendLabelScorer(BaseLabelScorer):
    """A `LabelScorer` that predicts the global frequencies if the fit found no structure."""

    def __init__(self, graph: Graph, model: StoreGroup[BlendLabelMetadata]) -> None:
        super().__init__(graph, model.group)
        self._metadata = model.metadata
        self._features = BlendFeatures(graph, self.group, self.adjacency, model.metadata.part_signs)

    def compute_distributions(
        self, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        metadata = self._metadata
        if not metadata.has_label_structure:
            return np.repeat(self.frequencies[:, None], len(source_indices), axis=1)
        assert metadata.smoothing is not None
        source_smoothing, target_smoothing = metadata.smoothing
        features = self._features.compute_features(
            BySide(source_indices, target_indices), BySide(source_smoothing, target_smoothing)
        )
        logits = features.prior_logits
        network_values = self.group.read(ArrayName.NETWORK)
        network = Network.from_values(network_values, len(features.values), len(logits))
        logits += self._compute_logit_scales(features.labeled_degrees) * network(features.values)
        probabilities = np.exp(compute_log_probabilities(logits.astype(float))) + _MIN_PROBABILITY
        distributions: np.ndarray = probabilities / probabilities.sum(axis=0)
        return distributions

    def _compute_logit_scales(self, labeled_degrees: np.ndarray) -> np.ndarray:
        """Return the weight of the network's output for each pair.

        The network is unreliable for nodes with fewer labels than those it was trained on, so
        their pairs rely more on the rates.
        """
        assert self._metadata.logit_scale is not None
        min_degrees = np.array(self._metadata.min_label_counts)[:, None]
        degree_ratios = np.ones_like(labeled_degrees)
        is_below_minimum = labeled_degrees < min_degrees
        np.divide(labeled_degrees, min_degrees, out=degree_ratios, where=is_below_minimum)
        scales: np.ndarray = self._metadata.logit_scale * degree_ratios.min(axis=0) ** 2
        return scales
