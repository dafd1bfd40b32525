"""The scorer of a low-rank estimate."""

import numpy as np

from dask_graphon.graph.graph import Graph
from dask_graphon.scoring.base import BaseLinkScorer
from dask_graphon.scoring.factors import LowRankFactors
from dask_graphon.spectral.link_function import LinkFunction
from dask_graphon.storage.manifest import LinkFunctionParameters, LowRankMetadata
from dask_graphon.storage.store import StoreGroup


class LowRankScorer(BaseLinkScorer):
    """A `LinkScorer` whose scores are the entries of the low-rank matrix."""

    def __init__(
        self, factors: LowRankFactors, link_parameters: LinkFunctionParameters | None = None
    ) -> None:
        """Without `link_parameters`, a probability is the clipped score."""
        super().__init__(factors)
        parameters = link_parameters or LinkFunctionParameters(shift=0.0, tail_width=0.0)
        self.link = LinkFunction(self.max_value, parameters.shift, parameters.tail_width)

    @property
    def low_rank(self) -> LowRankScorer:
        return self

    def score_pairs(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        return self.factors.score_pairs(source_indices, target_indices)

    def score_as_unobserved(
        self, source_indices: np.ndarray, target_indices: np.ndarray, are_edges: bool
    ) -> np.ndarray:
        if are_edges:
            return self.factors.score_edges_as_unobserved(source_indices, target_indices)
        return self.score_pairs(source_indices, target_indices)

    def to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.link.apply(scores)

    def predict_block(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        scores = self.factors.score_block(source_indices, target_indices)
        return self.link.apply(scores, in_place=True)

    def get_reranker(self, include_known: bool) -> None:
        return None

    def _predict_one_by_index(self, source_index: int, target_index: int) -> float:
        """Avoid compiled code, whose import would take longer than the query."""
        return self.link.apply_to_scalar(self.factors.score_pair(source_index, target_index))


def open_low_rank_scorer(graph: Graph, model: StoreGroup[LowRankMetadata]) -> LowRankScorer:
    factors = LowRankFactors.from_metadata(graph, model.group, model.metadata)
    return LowRankScorer(factors, model.metadata.link_function)
