"""Sampling from a degree-corrected block model, in time proportional to the number of edges."""

import numpy as np

from dask_graphon.kernels.jit import kernel

EDGES_PER_TASK = 1 << 21  # the number of edges to draw in one task

# The output has spare capacity, so that sampling rarely has to be repeated.
_CAPACITY_FACTOR = 1.1
_EXTRA_CAPACITY = 1000

# The first node of each block followed by the node count, and each node's weight.
type _BlockedNodes = tuple[np.ndarray, np.ndarray]


@kernel
def _sample_rows(
    rows: np.ndarray,
    sources: _BlockedNodes,
    targets: _BlockedNodes,
    rates: np.ndarray,
    is_undirected: bool,
    rng: np.random.Generator,
    out: np.ndarray,
) -> int:
    """Write edges to `out` (capacity, 2), and return their number, which may exceed the capacity.

    Weights decrease within a block, so one candidate's probability bounds those of the later ones.
    The loop skips a geometric number of candidates at that bound, and then accepts one with the
    ratio of its probability to the bound.
    """
    source_starts, source_weights = sources
    target_starts, target_weights = targets
    edge_count = 0
    source_block = 0
    for source in rows:
        while source >= source_starts[source_block + 1]:
            source_block += 1
        first_block = source_block if is_undirected else 0
        min_target = source + 1 if is_undirected else 0
        for target_block in range(first_block, len(rates)):
            target = max(target_starts[target_block], min_target)
            stop = target_starts[target_block + 1]
            rate = source_weights[source] * rates[source_block, target_block]
            bound = min(1.0, rate * target_weights[min(target, stop - 1)])
            while target < stop and bound > 0:
                if bound < 1:
                    target += int(min(rng.standard_exponential() / -np.log1p(-bound), stop))
                if target >= stop:
                    break
                probability = min(1.0, rate * target_weights[target])
                if rng.random() * bound < probability:
                    if edge_count < len(out):
                        out[edge_count, 0] = source
                        out[edge_count, 1] = target
                    edge_count += 1
                target += 1
                bound = probability
    return edge_count


def draw_pairs(
    rows: np.ndarray,
    sides: list[_BlockedNodes],
    rates: np.ndarray,
    expected: float,
    seed: list[int],
) -> tuple[np.ndarray, np.random.Generator]:
    """Return the (edges, 2) sampled edges from `rows`, and the generator for further draws.

    A pair is an edge with probability `min(1, source weight * target weight * rate)`.

    rows: sorted source indices.
    sides: the sources and the targets. With one item, the graph is undirected and only pairs with
        source < target are drawn. Weights must decrease within each block.
    rates: (source blocks, target blocks).
    expected: the expected number of edges.
    """
    is_undirected = len(sides) == 1
    sources = sides[0]
    targets = sources if is_undirected else sides[1]
    capacity = int(_CAPACITY_FACTOR * expected) + _EXTRA_CAPACITY
    while True:
        rng = np.random.default_rng(seed)
        edges = np.empty((capacity, 2), np.int64)
        edge_count = _sample_rows(rows, sources, targets, rates, is_undirected, rng, edges)
        if edge_count <= capacity:
            return edges[:edge_count], rng
        capacity = edge_count
