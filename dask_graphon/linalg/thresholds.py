"""Thresholds: which components are signal, and how accurately the solver must compute them."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from dask_graphon.linalg.noise import (
    compute_bulk_edges,
    compute_noise_thresholds,
    estimate_bulk_edges,
    estimate_typical_threshold,
)
from dask_graphon.linalg.spectrum import (
    OVERSAMPLING,
    SEARCHED_SIDE,
    OperatorStatistics,
    Selection,
    Spectrum,
)

_MIN_ROUNDING_MULTIPLE = 25  # a statistical threshold exceeds the rounding error by this factor


class DetectionLimit(NamedTuple):
    eigenvalue: float  # the smallest magnitude that the solver must not miss
    required_gain: float  # the filters' amplification of it, relative to the noise, that reveals it


class Threshold(Protocol):
    is_statistical: ClassVar[
        bool
    ]  # the pairs need only be as accurate as the sampling noise allows

    def estimate_initial_floor(self) -> float:
        """Return the expected upper edge of the noise, which is the first filter's cutoff."""

    def select_pairs(self, spectrum: Spectrum) -> Selection:
        """Decide which pairs to keep."""

    def compute_error_ratio(
        self,
        spectrum: Spectrum,
        selection: Selection,
        is_requested: np.ndarray,
        residuals: np.ndarray,
    ) -> float:
        """Return the error of the requested pairs with these `residuals`, over its tolerance."""

    def get_detection_limit(
        self, spectrum: Spectrum, selection: Selection, floor: float
    ) -> DetectionLimit:
        """Return what the filters must achieve, given noise up to the magnitude `floor`."""


@dataclass(frozen=True)
class FixedThreshold:
    """Keeps the singular values of at least `level`, and matches a dense decomposition."""

    statistics: OperatorStatistics
    level: float
    is_statistical: ClassVar[bool] = False

    _INITIAL_FLOOR_MARGIN: ClassVar[float] = 1.05  # relative to the upper edge of the noise
    _FLOOR_MARGIN: ClassVar[float] = 1.1
    _MAX_FLOOR_TO_LEVEL_RATIO: ClassVar[float] = 0.8
    _LEVEL_TOLERANCE: ClassVar[float] = 1e-6
    _ROUNDING_MULTIPLE: ClassVar[float] = 4  # smaller multiples of the rounding error are zero
    _MAX_ANGLE: ClassVar[float] = 1e-3  # between a Ritz vector and its eigenvector
    _DETECTION_MARGIN: ClassVar[float] = 30

    def estimate_initial_floor(self) -> float:
        return self._INITIAL_FLOOR_MARGIN * _compute_upper_edge(self.statistics.energy)

    def select_pairs(self, spectrum: Spectrum) -> Selection:
        magnitudes = abs(spectrum.values)
        reaches_level = magnitudes >= self.level * (1 - self._LEVEL_TOLERANCE)
        is_nonzero = magnitudes > self._ROUNDING_MULTIPLE * spectrum.rounding_error
        energies = spectrum.row_energies
        noise_variances = np.median(energies[:, -OVERSAMPLING:], axis=1)
        noise_floor = self._FLOOR_MARGIN * _compute_upper_edge(noise_variances)
        levels = np.full(len(magnitudes), self.level)
        return Selection(
            values=spectrum.values,
            variances=energies,
            upper_edges=levels,
            lower_edges=np.zeros_like(levels),
            thresholds=levels,
            keep=reaches_level & is_nonzero,
            floor=min(noise_floor, self._MAX_FLOOR_TO_LEVEL_RATIO * self.level),
        )

    def compute_error_ratio(
        self,
        spectrum: Spectrum,
        selection: Selection,
        is_requested: np.ndarray,
        residuals: np.ndarray,
    ) -> float:
        magnitudes = abs(spectrum.values)
        gaps = magnitudes - spectrum.product_norms.min()
        is_undecided = ~selection.keep & (gaps > 0) & (magnitudes + residuals > self.level)
        # A residual divided by its gap is the angle to the true eigenvector.
        ratios = residuals / np.maximum(self._MAX_ANGLE * gaps, spectrum.rounding_error)
        return float(ratios[is_requested | is_undecided].max(initial=0))

    def get_detection_limit(
        self, spectrum: Spectrum, selection: Selection, floor: float
    ) -> DetectionLimit:
        eigenvalue = max(self.level, self._ROUNDING_MULTIPLE * spectrum.rounding_error)
        rows_per_vector = _get_rows_per_vector(self.statistics, spectrum)
        return DetectionLimit(eigenvalue, self._DETECTION_MARGIN * np.sqrt(rows_per_vector))


@dataclass(frozen=True)
class NoiseFloor:
    """Keeps each pair that exceeds its own noise: what the kept pairs leave in its rows."""

    statistics: OperatorStatistics
    is_statistical: ClassVar[bool] = True

    _SELECTION_ITERATIONS: ClassVar[int] = 4  # the noise and the kept pairs depend on each other
    _UNEVEN_NOISE_RATIO: ClassVar[float] = 0.85  # relative to the typical threshold
    _RESIDUAL_TOLERANCE: ClassVar[float] = 0.08  # in standard deviations of the noise
    # A vector whose alignment cosine exceeds this many times a random one's is not pure noise.
    _ALIGNMENT_MARGIN: ClassVar[float] = 6
    _MIN_TWO_SIDED_ALIGNMENT: ClassVar[float] = 0.2  # rounding alone causes some alignment
    _MAX_NOISE_ALIGNMENT: ClassVar[float] = 0.3
    _ALIGNMENT_GAIN_FACTOR: ClassVar[float] = 0.375
    _MIN_ERROR_REDUCTION: ClassVar[float] = 0.04  # of a component that is worth searching for
    # The strengths of the components to search for, in standard deviations of the noise.
    _EMERGING_STRENGTH: ClassVar[float] = 1.2
    _MIN_STRENGTH: ClassVar[float] = 1.25
    _MAX_STRENGTH: ClassVar[float] = 1.7

    def estimate_initial_floor(self) -> float:
        return estimate_typical_threshold(self.statistics, kept_values=np.zeros(0))

    def select_pairs(self, spectrum: Spectrum) -> Selection:
        is_kept = np.zeros(len(spectrum.values), bool)
        for _ in range(self._SELECTION_ITERATIONS - 1):
            is_kept = self._reselect_pairs(spectrum, is_kept).keep
        return self._reselect_pairs(spectrum, is_kept)

    def _reselect_pairs(self, spectrum: Spectrum, was_kept: np.ndarray) -> Selection:
        """Select against the noise that remains after removing the pairs in `was_kept`."""
        sides = spectrum.row_statistics
        kept_values = spectrum.values[was_kept]
        overlaps = np.array([side.overlap[:, was_kept] for side in sides])
        variances = np.maximum(spectrum.row_energies - overlaps @ kept_values**2, 0)
        sparsity = np.array([side.sparsity for side in sides])
        leverages = np.array([side.leverage for side in sides]) + overlaps.sum(axis=2)
        edges = estimate_bulk_edges(self.statistics, variances, sparsity, leverages)
        thresholds = np.maximum(
            compute_noise_thresholds(self.statistics, edges),
            _MIN_ROUNDING_MULTIPLE * spectrum.rounding_error,
        )
        # The zero diagonal lowers every eigenvalue, in a dense graph enough to make noise pass.
        searched = sides[SEARCHED_SIDE]
        expected_diagonal = searched.removed_diagonal + overlaps[SEARCHED_SIDE] @ kept_values
        values = spectrum.values + np.clip(expected_diagonal, 0, searched.unit_diagonal)
        exceeds_threshold = values * np.sign(spectrum.values) > thresholds
        is_kept = exceeds_threshold & (abs(spectrum.values) > thresholds / 2)
        floor = self._choose_floor(thresholds, is_kept, kept_values)
        return Selection(values, variances, edges.upper, edges.lower, thresholds, is_kept, floor)

    def _choose_floor(
        self, thresholds: np.ndarray, is_kept: np.ndarray, kept_values: np.ndarray
    ) -> float:
        typical_threshold = estimate_typical_threshold(self.statistics, kept_values)
        trailing_threshold = float(np.median(thresholds[-OVERSAMPLING:]))
        # If a component has much less noise than is typical, weaker ones may pass too.
        if (thresholds[is_kept] < self._UNEVEN_NOISE_RATIO * typical_threshold).any():
            return trailing_threshold
        return max(typical_threshold, trailing_threshold)

    def compute_error_ratio(
        self,
        spectrum: Spectrum,
        selection: Selection,
        is_requested: np.ndarray,
        residuals: np.ndarray,
    ) -> float:
        if not is_requested.any():
            return 0.0
        # The pairs are exact for a matrix that is perturbed by the residuals. The sampling noise
        # already perturbs it by one standard deviation, which is half the width of the bulk.
        bulk_widths = (selection.upper_edges - selection.lower_edges)[is_requested]
        tolerances = np.maximum(self._RESIDUAL_TOLERANCE * bulk_widths / 2, spectrum.rounding_error)
        return float(np.linalg.norm(residuals[is_requested]) / np.linalg.norm(tolerances))

    def get_detection_limit(
        self, spectrum: Spectrum, selection: Selection, floor: float
    ) -> DetectionLimit:
        rows_per_vector = _get_rows_per_vector(self.statistics, spectrum)
        min_alignment = self._ALIGNMENT_MARGIN / np.sqrt(rows_per_vector)
        if spectrum.is_two_sided:
            min_alignment = max(min_alignment, self._MIN_TWO_SIDED_ALIGNMENT)
        # Wait for any vector that is not pure noise, and could converge above its threshold.
        is_aligned = spectrum.alignment_cosines > min(min_alignment, self._MAX_NOISE_ALIGNMENT)
        may_pass = spectrum.extrapolated_eigenvalues > selection.thresholds
        if (~selection.keep & is_aligned & may_pass).any():
            strength = self._EMERGING_STRENGTH
            gain = 2 * np.sqrt(rows_per_vector)
        else:  # search until a useful component would have become aligned
            strength = self._compute_useful_strength(int(selection.keep.sum()))
            gain = np.sqrt(self._ALIGNMENT_GAIN_FACTOR * min_alignment * rows_per_vector)
        edges = compute_bulk_edges(np.sqrt(self.statistics.energy))
        squareness = 1 - (edges.lower / max(float(edges.upper), 1e-30)) ** 2  # 1 for equal sides
        eigenvalue = floor * np.sqrt(1 + squareness * (strength - 1 / strength) ** 2 / 4)
        return DetectionLimit(float(eigenvalue), gain)

    def _compute_useful_strength(self, kept_count: int) -> float:
        """Return the strength of the weakest component that would reduce the error noticeably.

        In units of the noise variance, a component of strength s reduces the squared error by
        (s - 1 / s) ** 2, and each kept component adds 2 to it.
        """
        reduction = np.sqrt(self._MIN_ERROR_REDUCTION * 2 * (kept_count + 1))
        strength = (reduction + np.hypot(reduction, 2)) / 2
        return float(np.clip(strength, self._MIN_STRENGTH, self._MAX_STRENGTH))


@dataclass(frozen=True)
class LeadingComponents:
    """Keeps the largest components whether or not they are signal, at low accuracy."""

    statistics: OperatorStatistics
    is_statistical: ClassVar[bool] = True

    _INITIAL_FLOOR_RATIO: ClassVar[float] = 0.8  # relative to the upper edge of the noise
    _RESIDUAL_TOLERANCE: ClassVar[float] = 0.03  # relative to the eigenvalues

    def estimate_initial_floor(self) -> float:
        return self._INITIAL_FLOOR_RATIO * _compute_upper_edge(self.statistics.energy)

    def select_pairs(self, spectrum: Spectrum) -> Selection:
        zeros = np.zeros(len(spectrum.values))
        is_kept = abs(spectrum.values) > _MIN_ROUNDING_MULTIPLE * spectrum.rounding_error
        return Selection(spectrum.values, spectrum.row_energies, zeros, zeros, zeros, is_kept, 0.0)

    def compute_error_ratio(
        self,
        spectrum: Spectrum,
        selection: Selection,
        is_requested: np.ndarray,
        residuals: np.ndarray,
    ) -> float:
        if not is_requested.any():
            return 0.0
        tolerance = self._RESIDUAL_TOLERANCE * np.linalg.norm(spectrum.values[is_requested])
        return float(np.linalg.norm(residuals[is_requested]) / tolerance)

    def get_detection_limit(
        self, spectrum: Spectrum, selection: Selection, floor: float
    ) -> DetectionLimit:
        return DetectionLimit(float(spectrum.product_norms.max()), required_gain=1.0)


def _compute_upper_edge(variances: np.ndarray) -> float:
    """Return the largest singular value of noise with this variance on each side."""
    return float(compute_bulk_edges(np.sqrt(variances)).upper)


def _get_rows_per_vector(statistics: OperatorStatistics, spectrum: Spectrum) -> float:
    """Return the factor by which a random block dilutes the square of any one eigenvector."""
    return min(statistics.sizes) / len(spectrum.values)
