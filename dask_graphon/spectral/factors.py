"""The stored factors of a solution, for which the estimate is (sources * signs) @ targets.T."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dask_graphon.graph.row_partitioning import ROW_ALIGNMENT, split_row_chunks, split_row_ranges
from dask_graphon.kinds import BySide, Side
from dask_graphon.linalg.shrinkage import SHRINKAGES, correct_for_unscaling, shrink_eigenvalues
from dask_graphon.linalg.solver import Solution
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.spectral.degree_term import denoise_strengths
from dask_graphon.spectral.design_matrix import (
    CONSTANT_COLUMN,
    FIRST_VECTOR_COLUMN,
    STRENGTH_COLUMN,
    DesignMatrix,
)
from dask_graphon.spectral.normalization import NodeColumn, RowColumn
from dask_graphon.spectral.operator import GraphOperator
from dask_graphon.spectral.vector_panel import VectorPanel, get_block_side
from dask_graphon.storage.manifest import ArrayName, get_array_name
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup

_SIDE_ARRAYS = (ArrayName.FACTORS, ArrayName.NEIGHBOR_WEIGHTS, ArrayName.FOLD_IN_MATRIX)


@dataclass(frozen=True)
class WrittenFactors:
    eigenvalues: np.ndarray  # the degree term's comes first, if there is one
    # For each shrinkage, the weight that it gives each component after the degree term.
    component_weights: dict[str, list[float]]
    array_names: list[str]


@dataclass(frozen=True)
class _FactorTransform:
    """The linear map from one side's design matrix to its factors."""

    degree_coefficients: np.ndarray  # one column for the degree term, or none
    vector_scales: np.ndarray
    centering_offsets: np.ndarray  # what centering subtracts from a product, per unit of strength

    @property
    def degree_term_count(self) -> int:
        return int(self.degree_coefficients.shape[1])

    @property
    def rank(self) -> int:
        return self.degree_term_count + len(self.vector_scales)

    @property
    def stored_width(self) -> int:
        """Zarr chunks cannot be empty, so a model of rank 0 stores one column of zeros."""
        return max(self.rank, 1)


def write_factor_arrays(
    operator: GraphOperator,
    solution: Solution[VectorPanel],
    shrinkage: str,
    gain: float,
    group: ZarrGroup,
    prefix: str = "",
) -> WrittenFactors:
    """Store the factors of `gain` times the estimate: any degree term, then the kept components."""
    selection = solution.selection
    columns = solution.columns
    centering = operator.scalings.source.centering
    designs = _create_design_matrices(operator, solution)
    values = solution.spectrum.values[columns]
    weights = {name: shrink_eigenvalues(selection, columns, name) for name in SHRINKAGES}

    eigenvalues = values
    strengths = None
    if centering:
        strengths = denoise_strengths(operator.context, designs, values, weights[shrinkage])
        solver_sides = [get_block_side(vectors.block) for vectors in solution.vectors]
        variances = np.array([strengths[side].noise_variances for side in solver_sides])
        weights["optimal"] = correct_for_unscaling(
            weights["optimal"], selection, columns, variances
        )
        squared_norms = strengths.map(lambda result: result.moments[STRENGTH_COLUMN])
        degree_eigenvalue = centering * np.sqrt(squared_norms.source * squared_norms.target)
        eigenvalues = np.concatenate([[degree_eigenvalue], values])

    vector_scales = np.sqrt(abs(weights[shrinkage]) * gain)
    for side, design in designs.items():
        if strengths is None:
            degree_coefficients = np.zeros((design.width, 0))
            offsets = 0 * values
        else:
            degree_coefficients = strengths[side].coefficients[:, None] * np.sqrt(centering * gain)
            offsets = centering * strengths[side.opposite].moments[FIRST_VECTOR_COLUMN:]
        transform = _FactorTransform(degree_coefficients, vector_scales, offsets)
        _write_node_arrays(operator.context, design, transform, group, side, prefix)
        fold_in_name = get_array_name(ArrayName.FOLD_IN_MATRIX, side, prefix)
        group.write(fold_in_name, _compute_fold_in_matrix(transform, values))

    return WrittenFactors(
        eigenvalues,
        {name: abs(signed_weights).tolist() for name, signed_weights in weights.items()},
        [get_array_name(name, side, prefix) for side in designs.sides for name in _SIDE_ARRAYS],
    )


def _create_design_matrices(
    operator: GraphOperator, solution: Solution[VectorPanel]
) -> BySide[DesignMatrix]:
    vectors_by_side = {get_block_side(vectors.block): vectors for vectors in solution.vectors}

    def create_design_matrix(side: Side) -> DesignMatrix:
        block, norms = vectors_by_side[side]
        columns = solution.columns
        scaling = operator.scalings[side]
        return DesignMatrix(operator.sizes[side], scaling, block, columns, norms[columns])

    return BySide.build(operator.matrices.sides, create_design_matrix)


def _compute_fold_in_matrix(transform: _FactorTransform, eigenvalues: np.ndarray) -> np.ndarray:
    """Return the matrix that computes the factors of a new node.

    Its input is the row [1, the node's strength, the sum of its neighbors' factors weighted by
    their scales]. It repeats, for that row, the solver's last product and the steps after it.
    """
    input_width = FIRST_VECTOR_COLUMN + transform.stored_width
    if transform.rank == 0:
        return np.zeros((input_width, transform.stored_width))
    scales = transform.vector_scales
    to_design = np.zeros((input_width, FIRST_VECTOR_COLUMN + len(scales)))
    to_design[CONSTANT_COLUMN, CONSTANT_COLUMN] = 1
    to_design[STRENGTH_COLUMN, STRENGTH_COLUMN] = 1
    to_vectors = to_design[:, FIRST_VECTOR_COLUMN:]
    to_vectors[STRENGTH_COLUMN] = -transform.centering_offsets / eigenvalues
    inverses = np.divide(1, scales * eigenvalues, out=np.zeros(len(scales)), where=scales > 0)
    to_vectors[FIRST_VECTOR_COLUMN + transform.degree_term_count :] = np.diag(inverses)
    return np.hstack([to_design @ transform.degree_coefficients, to_vectors * scales])


def _write_node_arrays(
    context: ExecutionContext,
    design: DesignMatrix,
    transform: _FactorTransform,
    group: ZarrGroup,
    side: Side,
    prefix: str,
) -> None:
    """Store one side's factors, and each node's neighbor weight and scale."""
    row_count = design.row_count
    row_ranges = split_row_ranges(row_count)
    factors = group.create(
        get_array_name(ArrayName.FACTORS, side, prefix),
        (row_count, transform.stored_width),
        np.float32,
        min(ROW_ALIGNMENT, row_count),
    )
    rows_per_task = row_ranges[0].stop
    neighbor_weights = group.create(
        get_array_name(ArrayName.NEIGHBOR_WEIGHTS, side, prefix),
        (row_count, 2),
        np.float32,
        rows_per_task,
    )
    task = partial(_write_factor_rows, design, transform, factors, neighbor_weights)
    context.map_tasks(task, row_ranges)


def _write_factor_rows(
    design: DesignMatrix,
    transform: _FactorTransform,
    factors: ZarrArray,
    neighbor_weights: ZarrArray,
    row_range: slice,
) -> None:
    degree_coefficients = transform.degree_coefficients.astype(np.float32)
    vector_scales = transform.vector_scales.astype(np.float32)
    degree_columns = slice(0, transform.degree_term_count)
    vector_columns = slice(transform.degree_term_count, transform.rank)
    for rows in design.split_batches(row_range):
        batch = np.zeros((rows.stop - rows.start, transform.stored_width), np.float32)
        chunks = zip(split_row_chunks(rows), design.iterate_chunks(rows), strict=True)
        for chunk_rows, chunk in chunks:
            vectors = chunk.values[:, FIRST_VECTOR_COLUMN:]
            np.multiply(vectors, vector_scales, out=batch[chunk_rows, vector_columns])
            batch[chunk_rows, degree_columns] = np.maximum(chunk.values @ degree_coefficients, 0)
        factors.write(rows.start, batch)
    weights = design.scaling.row_statistics[row_range][:, RowColumn.NEIGHBOR_WEIGHT]
    scales = design.scaling.nodes[row_range][:, NodeColumn.SCALE]
    neighbor_weights.write(row_range.start, np.column_stack([weights, scales]))
