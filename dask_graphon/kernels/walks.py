"""Selection of candidate targets by weighted walks over the lists of `kernels.adjacency`."""

import numpy as np

from dask_graphon.kernels.adjacency import DEGREE, DIRECTION_BITS, START, get_sampling_stride
from dask_graphon.kernels.heap import replace_minimum
from dask_graphon.kernels.jit import kernel


@kernel
def propagate_walks(
    sources: np.ndarray,
    seeds: np.ndarray,
    seed_weights: np.ndarray,
    nodes: np.ndarray,
    entries: np.ndarray,
    inverse_sqrt_degrees: np.ndarray,
    max_intermediate_degree: int,
    excluded_directions: int,
    eligible: np.ndarray,
    excluded_offsets: np.ndarray,
    excluded: np.ndarray,
    sums: np.ndarray,
    top_nodes: np.ndarray,
    top_scores: np.ndarray,
) -> None:
    """Select, for each source, the nodes that receive the most weight from its seed nodes.

    A seed adds `weight / sqrt(its degree)` to each neighbor, unless its degree exceeds
    `max_intermediate_degree`. A node's score is its sum times `degree ** -0.25`. The source itself
    is never selected, nor are its neighbors whose entries have a bit of `excluded_directions`.

    seeds, seed_weights: (sources, seeds per source), with -1 for no seed. If they have no columns,
        the seeds are the source's sampled neighbors, with the weights 1 / sqrt(degree).
    eligible: (nodes,) mask of the nodes that may be selected, or empty to allow all.
    excluded_offsets, excluded: CSR rows of further nodes to skip for each source.
    sums: (nodes,) workspace, all zeros before and after the call.
    top_nodes, top_scores: (sources, k) outputs, in heap order. Unused slots hold -1 and 0.
    """
    seed_count = seeds.shape[1]
    has_seeds = seed_count > 0
    reached = np.empty(len(sums) + 1, np.uint32)
    for row in range(len(sources)):
        source = sources[row]
        start = nodes[source, START]
        degree = nodes[source, DEGREE]
        sampled_offsets = range(start, start + degree, get_sampling_stride(degree))
        reached_count = np.uint64(0)
        for index in range(seed_count) if has_seeds else sampled_offsets:
            seed = seeds[row, index] if has_seeds else np.int64(entries[index] >> DIRECTION_BITS)
            if seed < 0 or nodes[seed, DEGREE] > max_intermediate_degree:
                continue
            seed_weight = seed_weights[row, index] if has_seeds else inverse_sqrt_degrees[seed]
            weight = inverse_sqrt_degrees[seed] * seed_weight
            seed_start = nodes[seed, START]
            for entry in entries[seed_start : seed_start + nodes[seed, DEGREE]]:
                neighbor = np.uint64(entry >> DIRECTION_BITS)
                reached[reached_count] = neighbor  # The next write replaces it unless it is new.
                reached_count += np.uint64(sums[neighbor] == 0)
                sums[neighbor] += weight

        sums[source] = 0
        for entry in entries[start : start + degree]:
            sums[entry >> DIRECTION_BITS] *= np.float32(entry & excluded_directions == 0)
        for node in excluded[excluded_offsets[row] : excluded_offsets[row + 1]]:
            sums[node] = 0

        top_nodes[row] = -1
        top_scores[row] = 0
        for node in reached[:reached_count]:
            score = sums[node] * np.sqrt(inverse_sqrt_degrees[node])
            sums[node] = 0
            if score > top_scores[row, 0] and (len(eligible) == 0 or eligible[node]):
                replace_minimum(top_scores, top_nodes, row, score, node)
