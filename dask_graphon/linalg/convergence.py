"""The solver's stopping rule, which also predicts the filter degree that will satisfy it."""

import math

import numpy as np

from dask_graphon.linalg.spectrum import Selection, Spectrum
from dask_graphon.linalg.subspace import ChebyshevFilter, Subspace
from dask_graphon.linalg.thresholds import Threshold

_MIN_FILTER_DEGREE = 2
_MAX_FILTER_DEGREE = 24
_DEGREE_MARGIN = 0.5  # a filter is assumed to act as one of this much lower degree


class StoppingRule[Panel]:
    """The solver stops when the kept pairs are accurate, and no other can have been missed."""

    def __init__(
        self,
        subspace: Subspace[Panel],
        threshold: Threshold,
        spectrum: Spectrum,
        selection: Selection,
        columns: np.ndarray,
        is_rank_capped: bool,
    ) -> None:
        self._threshold = threshold
        self._spectrum = spectrum
        self._selection = selection
        self._is_requested = np.isin(np.arange(subspace.width), columns)
        self._cutoff = subspace.filter_cutoff
        self._applied_filters = subspace.applied_filters
        self._is_search_exhausted = (
            is_rank_capped or subspace.is_complete or not spectrum.product_norms.any()
        )
        floor = max(self._cutoff, selection.floor)
        self._detection_limit = threshold.get_detection_limit(spectrum, selection, floor)

    def is_satisfied(self, filter_degree: float = 0) -> bool:
        """Return whether the rule holds now, or would after one more filter of `filter_degree`."""
        next_filter = ChebyshevFilter(self._cutoff, filter_degree)
        if not (self._is_search_exhausted or self._reaches_detection_limit(next_filter)):
            return False
        log_gains = next_filter.compute_log_gain(self._spectrum.values)
        residuals = self._spectrum.residuals * np.exp(-log_gains)
        error_ratio = self._threshold.compute_error_ratio(
            self._spectrum, self._selection, self._is_requested, residuals
        )
        return error_ratio <= 1

    def choose_filter_degree(self) -> int:
        """Return the lowest degree that is predicted to satisfy the rule, or else the maximum."""
        for degree in range(_MIN_FILTER_DEGREE, _MAX_FILTER_DEGREE):
            if self.is_satisfied(degree - _DEGREE_MARGIN):
                return degree
        return _MAX_FILTER_DEGREE

    def _reaches_detection_limit(self, next_filter: ChebyshevFilter) -> bool:
        """Return whether the filters would reveal the smallest eigenvalue that must be found."""
        limit = self._detection_limit
        block_edge = self._spectrum.product_norms.min()
        log_gain = sum(
            polynomial.compute_log_gain(limit.eigenvalue) - polynomial.compute_log_gain(block_edge)
            for polynomial in [*self._applied_filters, next_filter]
        )
        return bool(log_gain >= math.log(limit.required_gain))
