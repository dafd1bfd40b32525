"""A randomized block eigensolver that selects its own rank: Chebyshev-filtered subspace iteration.

The matrix L is symmetric, so its eigenpairs of largest magnitude are its top singular triplets,
with signs. Each iteration damps the interval that contains the noise, and then extracts the Ritz
pairs of the block.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dask_graphon.linalg.convergence import StoppingRule
from dask_graphon.linalg.spectrum import OVERSAMPLING, Selection, Spectrum
from dask_graphon.linalg.subspace import Subspace
from dask_graphon.linalg.thresholds import Threshold
from dask_graphon.linalg.ties import find_truncated_tie, has_unresolved_tie

MAX_PASSES = 1500
_MAX_REDUCED_PRECISION_PASSES = 100  # a solve that takes longer continues at full precision
_INITIAL_WIDTH = 32
_MIN_INITIAL_DEGREE = 5
_MIN_INITIAL_CUTOFF = 1e-6
_MIN_CUTOFF = 1e-12
_MAX_CUTOFF_TO_KEPT_RATIO = 0.97  # relative to the smallest kept magnitude
# Just below the block's smallest magnitude, so that the filter still acts if that one is repeated.
_MIN_CUTOFF_TO_EDGE_RATIO = 0.995
_SIGNAL_MARGIN = 1.15  # a vector whose product norm exceeds its threshold so far contains signal
_EDGE_MARGIN = 1.0001  # product norms within this factor of the smallest are equal to it
_MAX_TIE_PASSES = 200
_TIE_FILTER_DEGREE = 12
_TIE_FILTER_CUTOFF = 0.9  # relative to the tied eigenvalue


class ScaledVectors[Panel](NamedTuple):
    """A block whose columns are approximate eigenvectors multiplied by `norms`."""

    block: list[Panel]
    norms: np.ndarray


@dataclass(frozen=True)
class Solution[Panel]:
    # For each side, the searched one first: L times the Ritz vectors, which is one multiplication
    # more accurate than they are.
    vectors: list[ScaledVectors[Panel]]
    columns: np.ndarray  # the indices of the kept pairs
    spectrum: Spectrum
    selection: Selection
    capped: bool  # max_rank, and not the threshold, limited the rank
    converged: bool
    passes: int


def solve[Panel](
    subspace: Subspace[Panel],
    threshold: Threshold,
    max_rank: int,
    between_iterations: Callable[[Subspace[Panel]], None] | None = None,
    max_passes: int | None = None,
    drop_truncated_tie: bool = False,
) -> Solution[Panel]:
    """Return the eigenpairs that pass `threshold`, at most `max_rank` of them.

    `subspace` is empty, or in a state that `between_iterations` received, or as an earlier call
    left it. The solver gives up after the iteration that reaches `max_passes` multiplications by L.
    With `drop_truncated_tie`, an eigenvalue that repeats far beyond the block is omitted entirely.
    """
    solver = _Solver(subspace, threshold, max_rank, max_passes or MAX_PASSES, drop_truncated_tie)
    if not subspace.width:
        solver.initialize_subspace()
    iteration_count = 0
    while True:
        solution = solver.run_iteration()
        iteration_count += 1
        subspace.operator.report_iteration(iteration_count)
        if solution is not None:
            return solution
        if between_iterations is not None:
            between_iterations(subspace)


@dataclass(frozen=True)
class _Candidates:
    """The pairs that an iteration would keep."""

    spectrum: Spectrum
    selection: Selection
    columns: np.ndarray
    has_mixed_signs: bool  # many vectors with signal still mix eigenvalues of both signs
    is_block_full: bool  # the signal reaches into the oversampling columns
    is_rank_capped: bool


@dataclass(frozen=True)
class _Solver[Panel]:
    subspace: Subspace[Panel]
    threshold: Threshold
    max_rank: int
    max_passes: int
    drop_truncated_tie: bool

    @property
    def _max_width(self) -> int:
        operator = self.subspace.operator
        column_count = min(self.max_rank + OVERSAMPLING, operator.size)
        return math.ceil(column_count / operator.panel_width) * operator.panel_width

    @property
    def _initial_degree(self) -> int:
        """The degree that reveals a component of four standard deviations in random vectors."""
        operator = self.subspace.operator
        degree = max(_MIN_INITIAL_DEGREE, math.ceil((math.log(operator.size) + 1) / 2))
        # With two sides, passes cost less and iterations cost more.
        return degree + 2 if operator.is_two_sided else degree

    @property
    def _allows_reduced_precision(self) -> bool:
        is_early = self.subspace.pass_count < _MAX_REDUCED_PRECISION_PASSES
        return self.threshold.is_statistical and is_early

    def initialize_subspace(self) -> None:
        subspace = self.subspace
        subspace.extend_block(min(_INITIAL_WIDTH, self._max_width), self._allows_reduced_precision)
        subspace.filter_cutoff = max(self.threshold.estimate_initial_floor(), _MIN_INITIAL_CUTOFF)
        subspace.filter_degree = self._initial_degree

    def run_iteration(self) -> Solution[Panel] | None:
        """Return the solution, or prepare the subspace for another iteration and return None."""
        subspace = self.subspace
        spectrum = subspace.run_iteration(self._allows_reduced_precision)
        candidates = self._select_candidates(spectrum)
        subspace.filter_cutoff = _choose_filter_cutoff(candidates)
        if candidates.is_block_full and subspace.width < self._max_width:
            self._grow_block()
            return None

        columns = candidates.columns
        stopping_rule = StoppingRule(
            subspace,
            self.threshold,
            spectrum,
            candidates.selection,
            columns,
            candidates.is_rank_capped,
        )
        may_lack_pairs = candidates.has_mixed_signs and len(columns) != self.max_rank
        if stopping_rule.is_satisfied() and not may_lack_pairs:
            return self._finish_converged(candidates)
        if subspace.pass_count >= self.max_passes:
            return self._create_solution(candidates, columns, is_converged=False)
        if not subspace.operator.is_two_sided and _is_stalled_at_edge(candidates):
            subspace.remove_negative_eigenvalue(spectrum.product_norms.min())
        subspace.filter_degree = stopping_rule.choose_filter_degree()
        return None

    def _select_candidates(self, spectrum: Spectrum) -> _Candidates:
        selection = self.threshold.select_pairs(spectrum)
        passing_columns = np.flatnonzero(selection.keep)
        reliable_count = self.subspace.width
        if not self.subspace.is_complete:
            reliable_count -= OVERSAMPLING
        columns = passing_columns[passing_columns < reliable_count][: self.max_rank]
        is_mixed = spectrum.residuals > spectrum.product_norms / 3
        has_mixed_signs = bool((_find_signal(spectrum, selection) & is_mixed).sum() > OVERSAMPLING)
        is_block_full = bool((passing_columns >= reliable_count).any()) or has_mixed_signs
        is_rank_capped = is_block_full or len(columns) < len(passing_columns)
        return _Candidates(
            spectrum, selection, columns, has_mixed_signs, is_block_full, is_rank_capped
        )

    def _grow_block(self) -> None:
        """Double the width, or go directly to the maximum if that is at most three times it."""
        width = self.subspace.width
        self.subspace.extend_block(2 * width if 3 * width < self._max_width else self._max_width)
        self.subspace.filter_degree = self._initial_degree

    def _finish_converged(self, candidates: _Candidates) -> Solution[Panel] | None:
        """Return the solution, or None if a possible tie needs another iteration to resolve."""
        subspace = self.subspace
        spectrum = candidates.spectrum
        columns = candidates.columns
        if self.drop_truncated_tie and candidates.is_rank_capped and not subspace.is_complete:
            if subspace.pass_count < _MAX_TIE_PASSES and has_unresolved_tie(spectrum, columns):
                subspace.filter_cutoff = _TIE_FILTER_CUTOFF * float(spectrum.product_norms.min())
                subspace.filter_degree = _TIE_FILTER_DEGREE
                return None
            columns = np.setdiff1d(columns, find_truncated_tie(spectrum, columns))
        return self._create_solution(candidates, columns, is_converged=True)

    def _create_solution(
        self, candidates: _Candidates, columns: np.ndarray, is_converged: bool
    ) -> Solution[Panel]:
        subspace = self.subspace
        spectrum = candidates.spectrum
        if subspace.operator.is_two_sided:
            vectors = [
                ScaledVectors(subspace.second_product, spectrum.values * spectrum.product_norms),
                ScaledVectors(subspace.product, spectrum.values),
            ]
        else:
            vectors = [ScaledVectors(subspace.product, spectrum.product_norms)]
        return Solution(
            vectors,
            columns,
            spectrum,
            candidates.selection,
            candidates.is_rank_capped,
            is_converged,
            subspace.pass_count,
        )


def _find_signal(spectrum: Spectrum, selection: Selection) -> np.ndarray:
    """Return a mask of the vectors that L amplifies like signal, whatever their Ritz values."""
    min_norms: np.ndarray = _SIGNAL_MARGIN * selection.thresholds + spectrum.rounding_error
    return spectrum.product_norms > min_norms


def _is_stalled_at_edge(candidates: _Candidates) -> bool:
    """Return whether many unconverged vectors with signal share the smallest product norm."""
    spectrum = candidates.spectrum
    is_at_edge = spectrum.product_norms < _EDGE_MARGIN * spectrum.product_norms.min()
    is_unconverged = spectrum.residuals > spectrum.rounding_error
    is_stalled = _find_signal(spectrum, candidates.selection) & is_at_edge & is_unconverged
    return bool(is_stalled.sum() > OVERSAMPLING)


def _choose_filter_cutoff(candidates: _Candidates) -> float:
    """Return a cutoff that damps the noise and all that is beyond the block, but no kept pair."""
    spectrum = candidates.spectrum
    min_kept_magnitude = abs(spectrum.values[candidates.columns]).min(initial=np.inf)
    noise_cutoff = min(candidates.selection.floor, _MAX_CUTOFF_TO_KEPT_RATIO * min_kept_magnitude)
    block_cutoff = _MIN_CUTOFF_TO_EDGE_RATIO * spectrum.product_norms.min()
    return float(max(noise_cutoff, block_cutoff, spectrum.rounding_error, _MIN_CUTOFF))
