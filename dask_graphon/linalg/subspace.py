"""A block of vectors, and the steps that converge it to the dominant eigenvectors of a matrix L."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dask_graphon.linalg.operator import Operator, Projection
from dask_graphon.linalg.spectrum import Spectrum

# The growth ratio is how far a filter has amplified the dominant eigenvectors in a column beyond
# the column's own content, which the floating-point format must still resolve.
_MAX_GROWTH_RATIO = 2e4  # in float32
_MAX_REDUCED_PRECISION_GROWTH_RATIO = 100  # with three significant digits
_MAX_COLUMN_NORM = 1e12
_GRAM_RANK_TOLERANCE = 1e-11  # relative to the Gram matrix's largest eigenvalue
# The rounding error in the eigenvalues of L @ L. The absolute bound applies if centering left a
# zero matrix, whose largest eigenvalue is itself a rounding error.
_RELATIVE_SQUARED_ERROR = 2e-6
_MIN_SQUARED_ERROR = 1e-8


class ChebyshevFilter(NamedTuple):
    """The polynomial T(x / cutoff), which damps the interval from -cutoff to cutoff."""

    cutoff: float
    degree: float  # fractional only in predictions

    def compute_log_gain(self, eigenvalues: np.ndarray | float) -> np.ndarray:
        """Return the logarithm of the factor by which the filter amplifies `eigenvalues`."""
        angle = self.degree * np.arccosh(np.maximum(np.abs(eigenvalues) / self.cutoff, 1))
        log_gain: np.ndarray = np.logaddexp(angle, -angle) - math.log(2)
        return log_gain


@dataclass
class Subspace[Panel]:
    """The solver's state: a block of vectors, its product with L, and its filters."""

    operator: Operator[Panel]
    seed: int
    block: list[Panel] = field(default_factory=list)
    product: list[Panel] = field(default_factory=list)  # L @ block
    second_product: list[Panel] = field(default_factory=list)  # L @ product, if L is two-sided
    product_norms: np.ndarray = field(default_factory=lambda: np.zeros(0))
    applied_filters: list[ChebyshevFilter] = field(default_factory=list)  # since `extend_block`
    pass_count: int = 0  # of multiplications by L
    filter_cutoff: float = 0.0  # of the next filter
    filter_degree: int = 0

    @property
    def width(self) -> int:
        return len(self.block) * self.operator.panel_width

    @property
    def is_complete(self) -> bool:
        """Whether the block has enough columns to span the whole space."""
        return self.width >= self.operator.size

    def extend_block(self, width: int, reduced_precision: bool = False) -> None:
        """Append random columns until the block has `width` of them."""
        panel_indices = range(len(self.block), width // self.operator.panel_width)
        new_panels = self.operator.random(panel_indices, self.seed)
        product = self.operator.multiply(new_panels, reduced_precision=reduced_precision)
        self.block = self.block + new_panels
        self.product = self.product + product.block
        self.product_norms = np.concatenate([self.product_norms, product.column_norms])
        self.applied_filters = []
        self.pass_count += 1

    def remove_negative_eigenvalue(self, magnitude: float) -> None:
        """Remove the eigenvectors of -magnitude from the block.

        If it and +magnitude repeat beyond the block's width, no Chebyshev filter separates them.
        """
        self.block = self.operator.multiply(self.block, 0.5 / magnitude, self.block, -0.5).block
        self.product, self.product_norms = self.operator.multiply(self.block)
        self.pass_count += 2

    def run_iteration(self, reduced_precision: bool) -> Spectrum:
        """Filter the block, rotate it to its Ritz vectors, and return their spectrum."""
        self.second_product = []
        if not self.is_complete:
            self._apply_filter(reduced_precision)
        self.product = self.operator.multiply(self.block).block
        self.pass_count += 1
        is_two_sided = self.operator.is_two_sided
        spectrum = self._extract_singular_triplets() if is_two_sided else self._extract_eigenpairs()
        self.product_norms = spectrum.product_norms
        return spectrum

    def _extract_eigenpairs(self) -> Spectrum:
        basis, values = _compute_ritz_pairs(self.operator.project(self.block, self.product))
        rotation = self.operator.rotate([self.block, self.product], basis, values)
        self.block, self.product = rotation.blocks
        return Spectrum(values, rotation.residual_norms, [rotation.row_statistics])

    def _extract_singular_triplets(self) -> Spectrum:
        """Derive the triplets from the eigenpairs of L @ L on the searched side."""
        operator = self.operator
        self.second_product = operator.multiply(self.product).block
        self.pass_count += 1
        basis, squares = _compute_ritz_pairs(operator.project(self.block, self.second_product))
        searched = operator.rotate([self.block, self.second_product], basis, squares)
        self.block, self.second_product = searched.blocks
        opposite = operator.rotate([self.product], basis, squares)
        (self.product,) = opposite.blocks

        squared_error = max(_RELATIVE_SQUARED_ERROR * squares[0], _MIN_SQUARED_ERROR)
        values = np.sqrt(np.where(squares > squared_error, squares, 0))
        inverses = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
        residuals = np.maximum(searched.residual_norms - squared_error, 0) * inverses
        row_statistics = [searched.row_statistics, opposite.row_statistics.scale_vectors(inverses)]
        return Spectrum(values, residuals, row_statistics)

    def _apply_filter(self, reduced_precision: bool) -> None:
        """Multiply the block by the next filter, or by one of the highest degree that is stable."""
        cutoff = self.filter_cutoff
        # A two-sided filter must end on the side where it began.
        degree_step = 2 if self.operator.is_two_sided else 1
        previous = self.block
        previous_scale = 1.0
        self.block = self.product
        self.product = []
        scale = 1 / cutoff  # the recurrence starts from L @ block / cutoff
        degree = 1
        growth_ratio = 1.0
        while degree < self.filter_degree or degree % degree_step:
            if growth_ratio >= _MAX_REDUCED_PRECISION_GROWTH_RATIO:
                reduced_precision = False
            next_block, norms = self.operator.multiply(
                self.block, 2 * scale / cutoff, previous, previous_scale, reduced_precision
            )
            previous = self.block
            previous_scale = scale
            self.block = next_block
            scale = 1.0
            degree += 1
            self.pass_count += 1

            previous_ratio = max(growth_ratio, 1)
            log_gains = ChebyshevFilter(cutoff, degree).compute_log_gain(self.product_norms)
            growth_ratio = (norms * np.exp(-log_gains)).max()
            next_ratio = growth_ratio * (growth_ratio / previous_ratio) ** degree_step
            is_next_step_unstable = (
                next_ratio > _MAX_GROWTH_RATIO or norms.max() ** degree_step > _MAX_COLUMN_NORM
            )
            if is_next_step_unstable and degree % degree_step == 0:
                break
        self.applied_filters.append(ChebyshevFilter(cutoff, degree))


def _compute_ritz_pairs(projection: Projection) -> tuple[np.ndarray, np.ndarray]:
    """Return the Ritz vectors' coefficients and the Ritz values, by descending magnitude.

    Ritz vectors are the orthonormal combinations of a block's columns that best approximate
    eigenvectors. If the block is rank deficient, the last columns and values are zero.
    """
    gram, projected = projection
    norms = np.sqrt(np.diag(gram))
    norms[norms == 0] = 1
    gram_values, gram_vectors = np.linalg.eigh(gram / np.outer(norms, norms))
    is_spanned = gram_values > _GRAM_RANK_TOLERANCE * gram_values.max()
    whitening = gram_vectors[:, is_spanned] / np.sqrt(gram_values[is_spanned]) / norms[:, None]
    values, vectors = np.linalg.eigh(whitening.T @ (projected + projected.T) @ whitening / 2)
    order = np.argsort(-abs(values), kind="stable")
    padding = (0, len(gram) - len(values))
    basis = np.pad(whitening @ vectors[:, order], ((0, 0), padding))
    return basis, np.pad(values[order], padding)
