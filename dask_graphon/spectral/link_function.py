"""How a low-rank score becomes a probability or an expected weight."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dask_graphon.kernels.link_function import compute_probability
lazy from dask_graphon.kernels.pairs import apply_link_function  # imports Numba


@dataclass(frozen=True)
class LinkFunction:
    """An increasing function of the score. By default it only clips to [0, ceiling]."""

    ceiling: float
    shift: float = 0.0
    tail_width: float = 0.0

    def apply_to_scalar(self, score: float) -> float:
        """Return the same value as `apply`, without compiled code."""
        return float(
            np.float32(compute_probability(score, self.shift, self.tail_width, self.ceiling))
        )

    def apply(self, scores: np.ndarray, in_place: bool = False) -> np.ndarray:
        probabilities = np.array(scores, order="C", copy=not in_place)
        values = probabilities.reshape(-1)
        apply_link_function(values, self.shift, self.tail_width, self.ceiling)
        return probabilities

    def without_ceiling(self) -> LinkFunction:
        return replace(self, ceiling=math.inf)

    def invert(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the scores of positive probabilities, ignoring the ceiling."""
        tail = 2 * self.tail_width - self.tail_width**2 / probabilities
        is_linear = probabilities >= self.tail_width
        return self.shift + np.where(is_linear, probabilities, tail)
