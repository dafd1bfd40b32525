"""Combining the weights of repeated edges."""

import numpy as np

from dask_graphon.kernels.jit import kernel

# Two weights are equal up to rounding if they agree to about four significant digits, or if their
# difference is within the float32 rounding error of a typical weight.
_RELATIVE_TOLERANCE = 1e-4
_ABSOLUTE_TOLERANCE = 1e-6  # in units of the typical weight


@kernel
def reduce_weights(keys: np.ndarray, weights: np.ndarray, use_max: bool) -> int:
    """Move the distinct sorted `keys` to the front, each with its maximum or mean weight.

    `weights` has the same length as `keys`. Both are overwritten. Returns the number of distinct
    keys.
    """
    key_count = 0
    start = 0
    while start < len(keys):
        total = 0.0
        maximum = 0.0
        stop = start
        while stop < len(keys) and keys[stop] == keys[start]:
            total += weights[stop]
            maximum = max(maximum, weights[stop])
            stop += 1
        keys[key_count] = keys[start]
        weights[key_count] = maximum if use_max else total / (stop - start)
        key_count += 1
        start = stop
    return key_count


@kernel
def merge_directions(keys: np.ndarray, weights: np.ndarray, unit: float) -> tuple[int, int]:
    """Sum the weights of each pair's two directions. The low bit of a key is its direction.

    `keys` is sorted and distinct, and `weights` has the same length. The pairs' keys, without that
    bit, and their sums move to the front of these arrays. `unit` is a typical weight. Returns the
    number of pairs, and the number of those whose directions differ by more than rounding.
    """
    pair_count = 0
    asymmetric_count = 0
    index = 0
    while index < len(keys):
        pair = keys[index] >> 1
        weight = np.float64(weights[index])
        index += 1
        if index < len(keys) and keys[index] >> 1 == pair:
            reverse_weight = np.float64(weights[index])
            index += 1
            tolerance = _RELATIVE_TOLERANCE * max(weight, reverse_weight)
            if abs(weight - reverse_weight) > tolerance + _ABSOLUTE_TOLERANCE * unit:
                asymmetric_count += 1
            weight += reverse_weight
        elif weight > 0:
            asymmetric_count += 1
        keys[pair_count] = pair
        weights[pair_count] = weight
        pair_count += 1
    return pair_count, asymmetric_count
