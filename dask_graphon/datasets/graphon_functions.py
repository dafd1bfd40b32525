"""Functions of two latent positions, and their validation."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from dask_graphon.errors import InputError

type GraphonFunction = Callable[[np.ndarray, np.ndarray], ArrayLike]

_RANGE_TOLERANCE = 1e-9
_SYMMETRY_SAMPLE_SIZE = 1000


def evaluate_function(function: GraphonFunction, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return `function(x, y)` as one value from 0 to 1 for each pair, or raise an InputError."""
    values = np.asarray(function(x, y), float)
    if values.shape not in ((), (len(x),)):
        raise InputError(
            "A graphon function must return one number for each pair; "
            f"got the shape {values.shape} for {len(x)} pairs."
        )
    is_valid = (values >= -_RANGE_TOLERANCE) & (values <= 1 + _RANGE_TOLERANCE)
    if not is_valid.all():
        raise InputError(
            f"A graphon function must return values from 0 to 1; got {values[~is_valid][0]:g}. "
            "Rescale the function, and set the density with rho."
        )
    return np.broadcast_to(values.clip(0, 1), len(x))


def check_symmetry(function: GraphonFunction, dimensions: int) -> None:
    """Raise an InputError if `function` is asymmetric on a sample of positions."""
    position_shape = (dimensions,) if dimensions > 1 else ()
    x, y = np.random.default_rng(0).random((2, _SYMMETRY_SAMPLE_SIZE, *position_shape))
    if not np.allclose(evaluate_function(function, x, y), evaluate_function(function, y, x)):
        raise InputError(
            "function must be symmetric, but function(x, y) differs from function(y, x). "
            "Use the mean of the two."
        )


def create_block_function(matrix: ArrayLike) -> GraphonFunction:
    """Return the step function with the values of `matrix` on blocks of equal size."""
    shape = np.shape(matrix)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"blocks must be a number or a square matrix; got the shape {shape}.")
    return partial(_look_up_blocks, np.array(matrix, float))


def compute_circle_distance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    distances: np.ndarray = 1 - abs(1 - 2 * abs(x - y))
    return distances


def compute_cosine_series(coefficients: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    values: np.ndarray = np.polynomial.chebyshev.chebval(np.cos(2 * np.pi * (x - y)), coefficients)
    return values


def _look_up_blocks(matrix: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    block_count = len(matrix)
    values: np.ndarray = matrix[(x * block_count).astype(int), (y * block_count).astype(int)]
    return values
