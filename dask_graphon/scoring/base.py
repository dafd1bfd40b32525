"""The part that all link scorers share: from node ids to indices, and back to probabilities."""

import math
from abc import ABC, abstractmethod

import numpy as np
import pyarrow as pa

from dask_graphon.kinds import BySide
from dask_graphon.scoring.factors import LowRankFactors
from dask_graphon.scoring.protocols import Columns
from dask_graphon.storage.manifest import NodeId

_MAX_FLOAT32_ORDINAL = int(np.finfo(np.float32).max.view(np.int32))


class BaseLinkScorer(ABC):
    """Implements the calls of `LinkScorer` that take ids, in terms of those that take indices."""

    def __init__(self, factors: LowRankFactors) -> None:
        self.factors = factors
        self.graph = factors.graph
        self.value_name = "weight" if self.graph.weighted else "probability"
        self.max_value = math.inf if self.graph.weighted else 1.0

    @property
    def id_types(self) -> BySide[pa.DataType]:
        return self.factors.sides.map(lambda side: side.index.type)

    @abstractmethod
    def score_pairs(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def to_probabilities(self, scores: np.ndarray) -> np.ndarray: ...

    def predict_one(self, source_id: NodeId, target_id: NodeId) -> float:
        sides = self.factors.sides
        source_index = sides.source.index.find_index(source_id)
        target_index = sides.target.index.find_index(target_id)
        if source_index == target_index and self.graph.has_one_id_space:
            return 0.0
        return self._predict_one_by_index(source_index, target_index)

    def _predict_one_by_index(self, source_index: int, target_index: int) -> float:
        scores = self.score_pairs(np.array([source_index]), np.array([target_index]))
        return float(self.to_probabilities(scores)[0])

    def predict(self, source_ids: pa.Array, target_ids: pa.Array, strict: bool) -> np.ndarray:
        sides = self.factors.sides
        source_indices = sides.source.index.find_indices(source_ids, strict=strict)
        target_indices = sides.target.index.find_indices(target_ids, strict=strict)
        # An unknown id has the index -1. It is scored as node 0, and then overwritten.
        scores = self.score_pairs(np.maximum(source_indices, 0), np.maximum(target_indices, 0))
        probabilities = self.to_probabilities(scores)
        if self.graph.has_one_id_space:
            probabilities[source_indices == target_indices] = 0
        probabilities[(source_indices < 0) | (target_indices < 0)] = np.nan
        return probabilities

    def predict_columns(self, source_ids: pa.Array, target_ids: pa.Array, strict: bool) -> Columns:
        return {self.value_name: self.predict(source_ids, target_ids, strict)}

    def find_min_score(self, probability: float) -> float:
        """Bisect over all float32 scores, so that the result is exact after rounding."""

        def is_high_enough(ordinal: int) -> bool:
            score = _get_float32(ordinal)
            return bool(self.to_probabilities(score)[0] >= np.float32(probability))

        low = -_MAX_FLOAT32_ORDINAL
        high = _MAX_FLOAT32_ORDINAL
        if is_high_enough(low):
            return -math.inf
        if not is_high_enough(high):
            return math.inf
        while high - low > 1:
            middle = (low + high) // 2
            if is_high_enough(middle):
                high = middle
            else:
                low = middle
        return float(_get_float32(high)[0])


def _get_float32(ordinal: int) -> np.ndarray:
    """Return an array of the float32 that is `ordinal` representable values away from 0."""
    magnitude = np.array([abs(ordinal)], np.int32).view(np.float32)
    value: np.ndarray = np.copysign(magnitude, np.float32(ordinal))
    return value
