"""A hash of node pairs, which assigns edges to random folds without storing the assignment."""

import numpy as np

from dask_graphon.kernels.jit import kernel

# The constants and shifts are those of SplitMix64.
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


@kernel
def _hash_pair(source: int, target: int, is_unordered: bool, seed: int) -> float:
    is_swapped = is_unordered and target < source
    first = target if is_swapped else source
    second = source if is_swapped else target
    bits = np.uint64(first << 32 | second) + np.uint64(seed) * _SECOND_MULTIPLIER
    bits = (bits ^ bits >> np.uint64(30)) * _FIRST_MULTIPLIER
    bits = (bits ^ bits >> np.uint64(27)) * _SECOND_MULTIPLIER
    bits ^= bits >> np.uint64(31)
    mantissa = np.int64(bits >> np.uint64(11))  # A float64 holds 53 bits.
    return float(mantissa) * 2.0**-53


@kernel
def hash_pairs(
    sources: np.ndarray, targets: np.ndarray, is_unordered: bool, seed: int, out: np.ndarray
) -> None:
    """Write each pair's hash, which is uniform on [0, 1), to `out`. All arrays are (pairs,).

    If `is_unordered`, the pairs (u, v) and (v, u) have the same hash.
    """
    for index in range(len(out)):
        out[index] = _hash_pair(sources[index], targets[index], is_unordered, seed)


@kernel
def mark_outside_fold(
    rows: np.ndarray,
    indices: np.ndarray,
    tile_origin: tuple[int, int],
    is_transposed: bool,
    is_unordered: bool,
    seed: int,
    hash_range: tuple[float, float],
    is_kept: np.ndarray,
    kept_counts: np.ndarray,
) -> None:
    """Mark the entries of a tile whose hashes lie outside the half-open `hash_range`.

    tile_origin: the tile's first row and first column in the matrix.
    is_transposed: whether the matrix's rows are targets.
    is_kept: (entries,) output mask.
    kept_counts: (non-empty rows,) output, the number of marked entries in each row.
    """
    first_row, first_column = tile_origin
    hash_start, hash_stop = hash_range
    start = 0
    for row_index in range(len(rows)):
        row = first_row + rows[row_index, 0]
        stop = start + rows[row_index, 1]
        kept_count = 0
        for entry in range(start, stop):
            column = first_column + indices[np.uint64(entry)]
            source = column if is_transposed else row
            target = row if is_transposed else column
            pair_hash = _hash_pair(source, target, is_unordered, seed)
            is_outside = (pair_hash < hash_start) | (pair_hash >= hash_stop)
            is_kept[np.uint64(entry)] = is_outside
            kept_count += int(is_outside)
        kept_counts[row_index] = kept_count
        start = stop
