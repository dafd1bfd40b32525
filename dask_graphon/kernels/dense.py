"""Copies between (rows, LANES) float32 panels and the wider matrices that BLAS takes.

Callers pass in reused buffers, because on a `distributed` worker every large temporary array
takes new pages from the operating system.
"""

import numpy as np

from dask_graphon.kernels.jit import kernel
from dask_graphon.kernels.simd import LANES, load, make_zeros, store, widen_lanes


@kernel
def copy_unscaled_panel(
    panel: np.ndarray, inverse_scales: np.ndarray, out: np.ndarray, first_column: int
) -> None:
    """Write `panel * inverse_scales[:, None]` to the float64 `out`, from `first_column` on."""
    for row in range(len(panel)):
        vector = widen_lanes(load(panel, row * LANES)) * inverse_scales[row]
        store(out, row * out.shape[1] + first_column, vector)


@kernel
def copy_unscaled_lanes(
    panel: np.ndarray,
    scales: np.ndarray,
    lanes: np.ndarray,
    norms: np.ndarray,
    out: np.ndarray,
    first_column: int,
) -> None:
    """Write `panel[:, lanes] / scales[:, None] / norms` to `out`, from `first_column` on."""
    inverse_norms = 1 / norms
    for row in range(len(panel)):
        inverse_scale = 1 / scales[row]
        for index in range(len(lanes)):
            value = panel[row, np.uint64(lanes[index])]
            out[row, np.uint64(first_column + index)] = value * inverse_scale * inverse_norms[index]


@kernel
def split_ritz_pairs(
    vectors: np.ndarray,
    products: np.ndarray,
    ritz_values: np.ndarray,
    scales: np.ndarray,
    first_column: int,
    vector_panel: np.ndarray,
    product_panel: np.ndarray,
) -> np.ndarray:
    """Copy LANES columns of Ritz vectors and their products to panels, from `first_column` on.

    vectors: (rows, columns). The copied columns are overwritten with `vectors**2 / scales`.
    products: (rows, columns), the operator applied to `vectors`.
    ritz_values: (columns,).
    scales: (rows,).
    vector_panel, product_panel: (rows, LANES) outputs.

    Returns the copied columns' sums of `(products - vectors * ritz_values)**2 / scales`.
    """
    squared_residuals = make_zeros()
    for row in range(len(vectors)):
        offset = row * vectors.shape[1] + first_column
        inverse_scale = np.float32(1) / scales[row]
        vector = load(vectors, offset)
        product = load(products, offset)
        store(vector_panel, row * LANES, vector)
        store(product_panel, row * LANES, product)
        store(vectors, offset, vector * vector * inverse_scale)
        residual = product - vector * load(ritz_values, first_column)
        squared_residuals += residual * residual * inverse_scale
    sums = np.empty(LANES, np.float32)
    store(sums, 0, squared_residuals)
    return sums
