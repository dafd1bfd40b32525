"""The degree term c g g' of a centered estimate, with the sampling noise removed from g.

The strengths g are regressed on a constant and the kept vectors. The residual is partly signal and
partly sampling noise. The fraction of it to remove is the one that minimizes Stein's unbiased
estimate of the squared error.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.row_partitioning import CHUNK_ROWS
from dask_graphon.kinds import BySide, Side
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.spectral.design_matrix import (
    FIRST_VECTOR_COLUMN,
    STRENGTH_COLUMN,
    DesignMatrix,
)
from dask_graphon.spectral.normalization import RowColumn

_REGRESSION_RANK_TOLERANCE = 1e-6


@dataclass(frozen=True)
class DenoisedStrengths:
    """The result for one side."""

    coefficients: np.ndarray  # the denoised strengths are the design matrix times these
    noise_variances: np.ndarray  # of each kept vector, with the scaling undone
    moments: np.ndarray  # the design matrix's column sums, weighted by scale * strength


class _InnerProducts(NamedTuple):
    gram: np.ndarray  # of the design matrix
    moments: np.ndarray


def denoise_strengths(
    context: ExecutionContext,
    designs: BySide[DesignMatrix],
    eigenvalues: np.ndarray,
    component_weights: np.ndarray,
) -> BySide[DenoisedStrengths]:
    """Denoise each side's strengths, given the kept components and their signed weights."""
    centering = designs.source.scaling.centering
    inner_products = designs.map(partial(_compute_inner_products, context))
    # The estimate is (one side's design matrix * column_weights) @ (the other side's).T.
    column_weights = np.concatenate([[0, centering], component_weights])

    def denoise_side(side: Side) -> DenoisedStrengths:
        gram, moments = inner_products[side]
        opposite = inner_products[side.opposite]
        residual = _regress_strengths(gram)
        # This is how the noise in a row affects the residual through the vectors.
        sensitivity = np.zeros(len(gram))
        sensitivity[FIRST_VECTOR_COLUMN:] = residual[FIRST_VECTOR_COLUMN:] / eigenvalues
        sum_noise = partial(
            _sum_noise,
            row_norm_form=gram * np.outer(column_weights, column_weights),
            sensitivity=sensitivity,
            centered_sensitivity=float(centering * opposite.moments @ sensitivity),
        )
        # A side's noise comes from its neighbors, so it is summed over the opposite side.
        noise = designs[side.opposite].sum_over_rows(context, sum_noise)

        opposite_squared_norm = opposite.gram[STRENGTH_COLUMN, STRENGTH_COLUMN]
        residual_energy = centering * opposite_squared_norm * (residual @ gram @ residual)
        noise_fraction = 0.0
        if residual_energy > 0:
            noise_fraction = float(np.clip(noise[STRENGTH_COLUMN] / residual_energy, 0, 1))
        raw_coefficients = np.zeros(len(gram))
        raw_coefficients[STRENGTH_COLUMN] = 1
        return DenoisedStrengths(
            coefficients=raw_coefficients - noise_fraction * residual,
            noise_variances=noise[FIRST_VECTOR_COLUMN:] / np.diag(gram)[FIRST_VECTOR_COLUMN:],
            moments=moments,
        )

    return BySide.build(designs.sides, denoise_side)


def _regress_strengths(gram: np.ndarray) -> np.ndarray:
    """Return the coefficients of the strengths' residual, after regression on the other columns."""
    is_regressor = np.arange(len(gram)) != STRENGTH_COLUMN
    norms = np.sqrt(np.diag(gram))[is_regressor]
    correlations = gram[np.ix_(is_regressor, is_regressor)] / np.outer(norms, norms)
    targets = gram[is_regressor, STRENGTH_COLUMN] / norms
    solution, *_ = np.linalg.lstsq(correlations, targets, rcond=_REGRESSION_RANK_TOLERANCE)
    residual = np.ones(len(gram))
    residual[is_regressor] = -solution / norms
    return residual


def _compute_inner_products(context: ExecutionContext, design: DesignMatrix) -> _InnerProducts:
    sums = design.sum_over_rows(context, _sum_inner_products)
    return _InnerProducts(gram=sums[: design.width], moments=sums[design.width])


def _sum_inner_products(design: DesignMatrix, row_range: slice) -> np.ndarray:
    """Return the Gram matrix of these rows, with their moments as one more row."""
    sums = np.zeros((design.width + 1, design.width))
    for values, scales, _ in design.iterate_chunks(row_range):
        sums[: design.width] += values.T @ values
        sums[design.width] += (scales * values[:, STRENGTH_COLUMN]) @ values
    return sums


def _sum_noise(
    design: DesignMatrix,
    row_range: slice,
    *,
    row_norm_form: np.ndarray,
    sensitivity: np.ndarray,
    centered_sensitivity: float,
) -> np.ndarray:
    """Return the sampling noise that these rows add to each column of the opposite side.

    For the strengths, it is the part that affects their residual. `row_norm_form` is the quadratic
    form that maps a row of `design` to the squared norm of that row of the estimate.
    """
    noise = np.zeros(design.width)
    buffer = np.empty((CHUNK_ROWS, design.width), np.float32)
    row_norm_form = row_norm_form.astype(np.float32)
    sensitivity = sensitivity.astype(np.float32)
    for values, scales, row_statistics in design.iterate_chunks(row_range):
        chunk_buffer = buffer[: len(values)]
        transformed = np.matmul(values, row_norm_form, out=chunk_buffer)
        explained = np.einsum("ij,ij->i", transformed, values)
        # Without edge weights, this is the row's sum of p * (1 - p).
        variances = np.maximum(row_statistics[:, RowColumn.SQUARE_SUM] - explained, 0)
        direct_effects = row_statistics[:, RowColumn.NEIGHBOR_WEIGHT] * (1 - centered_sensitivity)
        effects = direct_effects + scales * (values @ sensitivity)
        noise[STRENGTH_COLUMN] += (variances * values[:, STRENGTH_COLUMN]) @ effects
        column_noise = (variances * scales * scales) @ np.square(values, out=chunk_buffer)
        noise[FIRST_VECTOR_COLUMN:] += column_noise[FIRST_VECTOR_COLUMN:]
    return noise
