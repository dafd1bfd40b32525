"""The layout of adjacency lists, and basic operations on them.

`entries` holds every node's sorted list of neighbors, whichever way their edges point. An entry is
`neighbor << DIRECTION_BITS`, plus OUT if an edge leads to the neighbor and IN if one comes from it.
`nodes` is (nodes, 4), with the columns named below.
"""

import numpy as np

from dask_graphon.kernels.jit import kernel

OUT = 1
IN = 2
DIRECTION_MASK = OUT | IN
DIRECTION_BITS = 2

# The columns of `nodes`.
START = 0  # the offset of the node's list in `entries`
DEGREE = 1  # the length of the list
OUT_DEGREE = 2  # the number of its entries with the OUT bit
IN_DEGREE = 3  # the number of its entries with the IN bit

MAX_SAMPLED_NEIGHBORS = 256


@kernel
def get_sampling_stride(degree: int) -> int:
    """Return the step that visits at most MAX_SAMPLED_NEIGHBORS of a list's `degree` entries."""
    return (degree + MAX_SAMPLED_NEIGHBORS - 1) // MAX_SAMPLED_NEIGHBORS if degree else 1


@kernel
def find_entry(entries: np.ndarray, start: int, stop: int, node: int) -> int:
    """Return the offset of `node` in the list `entries[start:stop]`, or -1 if it is absent."""
    if start == stop:
        return -1
    while stop - start > 1:
        middle = (start + stop) >> 1
        is_in_upper_half = entries[np.uint64(middle)] >> DIRECTION_BITS <= node
        start = middle if is_in_upper_half else start
        stop = stop if is_in_upper_half else middle
    return start if entries[np.uint64(start)] >> DIRECTION_BITS == node else -1


@kernel
def count_triangles(nodes: np.ndarray, entries: np.ndarray, out: np.ndarray) -> None:
    """Add the number of triangles at each node to `out` (nodes,).

    Each triangle is visited once, from its node with the highest index.
    """
    marked_by = np.full(len(nodes), -1)
    for highest in range(len(nodes)):
        start = nodes[highest, START]
        for entry in entries[start : start + nodes[highest, DEGREE]]:
            middle = entry >> DIRECTION_BITS
            if middle >= highest:
                break
            marked_by[middle] = highest
            middle_start = nodes[middle, START]
            for middle_entry in entries[middle_start : middle_start + nodes[middle, DEGREE]]:
                lowest = middle_entry >> DIRECTION_BITS
                if lowest >= middle:
                    break
                if marked_by[lowest] == highest:
                    out[highest] += 1
                    out[middle] += 1
                    out[lowest] += 1
