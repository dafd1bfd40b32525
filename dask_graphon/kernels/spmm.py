"""Products of one sparse tile with dense columns, and the row-wise steps around them.

The package's docstring describes `rows`, `indices` and `values`. A panel is a C-contiguous float32
array of shape (nodes, LANES).
"""

import numpy as np

from dask_graphon.kernels.jit import kernel
from dask_graphon.kernels.simd import (
    LANES,
    load,
    make_zeros,
    pack_bfloat16,
    prefetch,
    store,
    unpack_bfloat16,
    widen_lanes,
)

_PREFETCH_DISTANCE = 32  # in entries; enough to hide the latency of main memory
# Long rows are summed in blocks, or the float32 rounding error would grow with the degree.
_SUM_BLOCK_SIZE = 256


@kernel
def add_panel_product(
    rows: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray | None,
    panel: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add `tile @ panel` to the panel `out`."""
    start = 0
    last_entry = len(indices) - 1
    for row_index in range(len(rows)):
        out_offset = np.int64(rows[row_index, 0]) * LANES
        stop = start + rows[row_index, 1]
        while start < stop:
            block_stop = min(start + _SUM_BLOCK_SIZE, stop)
            total = make_zeros()
            for entry in range(start, block_stop):
                upcoming_entry = np.uint64(min(entry + _PREFETCH_DISTANCE, last_entry))
                prefetch(panel, np.int64(indices[upcoming_entry]) * LANES)
                vector = load(panel, np.int64(indices[np.uint64(entry)]) * LANES)
                total += vector if values is None else vector * values[np.uint64(entry)]
            store(out, out_offset, load(out, out_offset) + total)
            start = block_stop


@kernel
def add_packed_product(
    rows: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray | None,
    packed: np.ndarray,
    first_out: np.ndarray,
    second_out: np.ndarray,
) -> None:
    """Add the tile's products with the two panels in `packed` to `first_out` and `second_out`.

    This takes the time of one product, and is accurate to about three digits.
    """
    start = 0
    last_entry = len(indices) - 1
    for row_index in range(len(rows)):
        out_offset = np.int64(rows[row_index, 0]) * LANES
        first_total = make_zeros()
        second_total = make_zeros()
        for entry in range(start, start + rows[row_index, 1]):
            upcoming_entry = np.uint64(min(entry + _PREFETCH_DISTANCE, last_entry))
            prefetch(packed, np.int64(indices[upcoming_entry]) * LANES)
            offset = np.int64(indices[np.uint64(entry)]) * LANES
            first, second = unpack_bfloat16(load(packed, offset))
            first_total += first if values is None else first * values[np.uint64(entry)]
            second_total += second if values is None else second * values[np.uint64(entry)]
        store(first_out, out_offset, load(first_out, out_offset) + first_total)
        store(second_out, out_offset, load(second_out, out_offset) + second_total)
        start += rows[row_index, 1]


@kernel
def pack_panels(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """Write the panels `first` and `second` to the one panel `out`, as pairs of bfloat16."""
    for offset in range(0, out.size, LANES):
        store(out, offset, pack_bfloat16(load(first, offset), load(second, offset)))


@kernel
def add_pair_product(
    rows: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray | None,
    vectors: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add `tile**2 @ vectors[:, 0]` and `tile @ vectors[:, 1]` to the two columns of `out`.

    The square is element-wise, and the sums are in float64.
    """
    start = 0
    for row_index in range(len(rows)):
        squared_total = 0.0
        total = 0.0
        for entry in range(start, start + rows[row_index, 1]):
            value = 1.0 if values is None else np.float64(values[np.uint64(entry)])
            column = indices[np.uint64(entry)]
            squared_total += value * value * vectors[column, 0]
            total += value * vectors[column, 1]
        out[rows[row_index, 0], 0] += squared_total
        out[rows[row_index, 0], 1] += total
        start += rows[row_index, 1]


@kernel
def start_step(
    out: np.ndarray, node_weights: np.ndarray, previous: np.ndarray, coefficient: float
) -> None:
    """Set the panel `out` to `coefficient * previous / scale`. `previous` may be `out`.

    `node_weights` is (nodes, 2), and holds each row's scale and strength.
    """
    for row in range(len(out)):
        factor = coefficient / node_weights[row, 0]
        store(out, row * LANES, load(previous, row * LANES) * factor)


@kernel
def finish_step(
    out: np.ndarray, node_weights: np.ndarray, center: np.ndarray, gain: float
) -> np.ndarray:
    """Set the panel `out` to `gain * scale * (out - strength * center)`.

    `node_weights` is as in `start_step`, and `center` is (LANES,). Returns a (2, LANES) array with
    the column sums of `strength * out` and of `out**2 / scale`.
    """
    weighted_sums = widen_lanes(make_zeros())
    squared_sums = widen_lanes(make_zeros())
    for row in range(len(out)):
        scale = node_weights[row, 0]
        strength = node_weights[row, 1]
        vector = (load(out, row * LANES) - load(center, 0) * strength) * (gain * scale)
        store(out, row * LANES, vector)
        vector64 = widen_lanes(vector)
        weighted_sums += vector64 * strength
        squared_sums += vector64 * vector64 * (1 / scale)
    sums = np.empty((2, LANES))
    store(sums, 0, weighted_sums)
    store(sums, LANES, squared_sums)
    return sums
