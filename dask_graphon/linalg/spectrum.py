"""The statistics and the approximate eigenpairs of the symmetric matrix L that the solver sees."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# The vectors beyond the last kept one. They speed up its convergence, and they sample the noise.
OVERSAMPLING = 8

# Indices into per-side sequences, which begin with the side that the solver searches. If L has only
# one side, both indices select it.
SEARCHED_SIDE = 0
OPPOSITE_SIDE = -1

_FLOAT32_RELATIVE_RESIDUAL = 4e-6
_MIN_OFFSET = 1e-100  # prevents a division by zero


@dataclass(frozen=True)
class OperatorStatistics:
    """The statistics of L that are known before any eigenvector is.

    `energy` and `sparsity` are those of `WeightedRowStatistics`, on each side, for a vector that is
    distributed over the nodes as a typical component is.
    """

    sizes: list[int]  # the number of rows on each side
    mean_degree: float  # of the sparser side
    is_normalized: bool
    total_energy: float  # the squared Frobenius norm
    energy: np.ndarray
    sparsity: np.ndarray

    @property
    def is_two_sided(self) -> bool:
        return len(self.sizes) > 1


class WeightedRowStatistics(NamedTuple):
    """For each vector u, averages over the rows i of one side, with the weights u[i] ** 2."""

    energy: np.ndarray  # the squared norm of row i of L
    sparsity: np.ndarray  # about 1 / (the row's entry count), if L is scaled by degrees
    leverage: np.ndarray  # the squared entry of the degree term's unit vector
    removed_diagonal: np.ndarray  # what centering subtracted from L[i, i]
    unit_diagonal: np.ndarray  # what a self-loop would add to L[i, i]
    overlap: np.ndarray  # [k, l] is the squared entry of vector l, under the weights of vector k

    def scale_vectors(self, factors: np.ndarray) -> WeightedRowStatistics:
        """Return the statistics of the vectors multiplied by `factors`."""
        scaled = WeightedRowStatistics._make(statistic * factors**2 for statistic in self)
        return scaled._replace(overlap=scaled.overlap * factors[:, None] ** 2)


class _ShiftedSpectrum(NamedTuple):
    """The spectrum of L, or of L @ L if L is two-sided, relative to the center of the noise."""

    center: float
    values: np.ndarray
    product_norms: np.ndarray


@dataclass(frozen=True)
class Spectrum:
    """The Ritz pairs (value, u), which approximate eigenpairs of L, by descending magnitude."""

    values: np.ndarray
    residuals: np.ndarray  # |L u - value u|
    row_statistics: list[WeightedRowStatistics]  # for each side

    @property
    def is_two_sided(self) -> bool:
        return len(self.row_statistics) > 1

    @property
    def row_energies(self) -> np.ndarray:
        """The `energy` statistic, with shape (sides, pairs)."""
        return np.array([side.energy for side in self.row_statistics])

    @property
    def product_norms(self) -> np.ndarray:
        """|L u|, which shows the magnitude even while u mixes eigenvalues of both signs."""
        norms: np.ndarray = np.hypot(self.values, self.residuals)
        return norms

    @property
    def alignment_cosines(self) -> np.ndarray:
        """From 0 for an even mixture of the noise, to 1 for an eigenvector outside the noise."""
        shifted = self._shift_to_noise_center()
        cosines: np.ndarray = shifted.values / shifted.product_norms
        return cosines

    @property
    def extrapolated_eigenvalues(self) -> np.ndarray:
        """The limit of each Ritz value, if u mixes one eigenvector with the center of the noise."""
        shifted = self._shift_to_noise_center()
        limits: np.ndarray = shifted.center + shifted.product_norms**2 / shifted.values
        return limits**0.5 if self.is_two_sided else limits

    @property
    def rounding_error(self) -> float:
        """The smallest residual that float32 vectors can reach."""
        return _FLOAT32_RELATIVE_RESIDUAL * float(self.product_norms.max())

    def _shift_to_noise_center(self) -> _ShiftedSpectrum:
        if self.is_two_sided:
            center = float(np.median(self.values[-2 * OVERSAMPLING :]) ** 2)
            magnitudes = self.values**2
            residuals = self.residuals * self.values
        else:
            center = 0.0
            magnitudes = abs(self.values)
            residuals = self.residuals
        offsets = np.maximum(magnitudes - center, _MIN_OFFSET)
        return _ShiftedSpectrum(center, offsets, np.hypot(offsets, residuals))


@dataclass(frozen=True)
class Selection:
    """The result of applying a threshold to each pair of a spectrum."""

    values: np.ndarray  # the eigenvalues to shrink
    variances: np.ndarray  # (sides, pairs): of the noise in the rows that each vector occupies
    upper_edges: np.ndarray  # the largest singular value of the noise, as the shrinkage uses it
    lower_edges: np.ndarray  # the smallest one, which is positive if the sides differ
    thresholds: np.ndarray  # the threshold that each magnitude must exceed
    keep: np.ndarray  # whether each pair passes
    floor: float  # the magnitude up to which the solver may damp the spectrum
