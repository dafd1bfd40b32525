"""Gathering selected rows of the matrix from its tiles."""

import numpy as np

from dask_graphon.kernels.jit import kernel


@kernel
def collect_rows(
    rows: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray | None,
    output_rows: np.ndarray,
    column_mask: np.ndarray,
    first_column: int,
    write_offsets: np.ndarray,
    out_indices: np.ndarray,
    out_values: np.ndarray,
) -> None:
    """Append the selected entries of a tile to CSR rows. If `out_indices` is empty, only count.

    output_rows: the output row for each row of the tile, or -1 to skip it.
    column_mask: whether to include each column of the tile.
    first_column: the tile's first column in the matrix.
    write_offsets: each output row's next offset in the outputs, advanced in place.
    out_indices, out_values: outputs for the entries' matrix columns and any values.
    """
    start = 0
    for row_index in range(len(rows)):
        output_row = output_rows[rows[row_index, 0]]
        stop = start + rows[row_index, 1]
        if output_row >= 0:
            for entry in range(start, stop):
                if not column_mask[indices[entry]]:
                    continue
                if len(out_indices):
                    out_indices[write_offsets[output_row]] = first_column + indices[entry]
                    if values is not None:
                        out_values[write_offsets[output_row]] = values[entry]
                write_offsets[output_row] += 1
        start = stop
