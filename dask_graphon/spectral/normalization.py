"""The per-node values that turn the adjacency matrix A into the decomposed L = S (A - c g g') S.

`scale` is the diagonal of S ** 2, `strength` is g and `centering` is c. The strengths are g = A w,
for the neighbor weights w. Sources and targets each have their own S and g.

For the plain matrix, S = I and c = 0. A matrix of residuals is scaled but not centered, and its g
only measures the size of each row.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from dask_graphon.graph.row_partitioning import add_matrix_product
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kernels.spmm import add_pair_product
from dask_graphon.kinds import BySide, Side
from dask_graphon.runtime.tall_array import TallArray

_DEGREE_SMOOTHING = 4  # low degrees are mostly noise
_MIN_VARIANCE_FRACTION = 0.2  # of a row's sum of squares


class NodeColumn(IntEnum):
    """The columns of `Scaling.nodes`, in the order that the product kernels read them."""

    SCALE = 0
    STRENGTH = 1


class RowColumn(IntEnum):
    """The columns of `Scaling.row_statistics`. The first are those of `WeightedRowStatistics`."""

    ENERGY = 0
    SPARSITY = 1
    LEVERAGE = 2
    REMOVED_DIAGONAL = 3
    UNIT_DIAGONAL = 4
    SQUARE_SUM = 5  # of the row's entries in A
    NEIGHBOR_WEIGHT = 6


AVERAGED_COLUMN_COUNT = RowColumn.UNIT_DIAGONAL + 1


@dataclass(frozen=True)
class Scaling:
    """The normalization of one side."""

    centering: float
    nodes: TallArray
    row_statistics: TallArray


def get_min_mean_degree(matrices: BySide[TiledMatrix]) -> float:
    """Return the mean degree of the sparser side."""
    return min(matrix.mean_degree for matrix in matrices.values())


def compute_neighbor_weights(
    matrix: TiledMatrix, degrees: np.ndarray, min_mean_degree: float
) -> np.ndarray:
    """Return the weights w in g = A w.

    They rise with the degree, so that g is one step from the degrees towards the leading
    eigenvector, but they saturate, so that hubs do not dominate g. Edges to a node that nearly all
    nodes link to vary less, so their weight rises again.
    """
    smoothed_degrees = degrees + _DEGREE_SMOOTHING
    saturation = smoothed_degrees / (smoothed_degrees + 2 * min_mean_degree)
    weights: np.ndarray = saturation * (1 + degrees / matrix.column_count)
    return weights


def compute_scales(
    matrix: TiledMatrix, row_sums: np.ndarray, square_sums: np.ndarray, prior: np.ndarray | float
) -> np.ndarray:
    """Return the reciprocal of the variance of each row's sum, regularized by `prior`."""
    centered_square_sums = square_sums - row_sums**2 / matrix.column_count
    variances = np.maximum(centered_square_sums, _MIN_VARIANCE_FRACTION * square_sums)
    scales: np.ndarray = 1 / (variances + prior)
    return scales


def estimate_neighbor_weights_and_scales(
    matrices: BySide[TiledMatrix],
    side: Side,
    degrees: np.ndarray,
    row_sums: np.ndarray,
    square_sums: np.ndarray,
) -> np.ndarray:
    """Return a column of neighbor weights and one of scales, for new rows on `side`.

    Each row's own edge weights determine its prior.
    """
    matrix = matrices[side]
    min_mean_degree = get_min_mean_degree(matrices)
    mean_squares = np.divide(square_sums, degrees, out=np.ones(len(degrees)), where=square_sums > 0)
    scales = compute_scales(matrix, row_sums, square_sums, min_mean_degree * mean_squares)
    return np.column_stack([compute_neighbor_weights(matrix, degrees, min_mean_degree), scales])


def compute_neighbor_sums(matrix: TiledMatrix, blocks: range, pair: TallArray) -> np.ndarray:
    """Return (matrix[blocks] @ pair).T, where `pair` has two columns."""
    rows = matrix.get_row_range(blocks)
    sums = np.zeros((rows.stop - rows.start, 2))
    add_matrix_product(add_pair_product, matrix, blocks, pair, sums)
    return sums.T
