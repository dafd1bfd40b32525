"""Exact search for the largest inner products, pruned by bounds on cones of targets.

A vector's axial coordinate is its projection on a cone's axis. Its radial coordinate is its
distance from that axis.
"""

from typing import NamedTuple

import numpy as np

from dask_graphon.kernels.heap import build_heap, replace_minimum
from dask_graphon.kernels.jit import kernel
from dask_graphon.kernels.simd import LANES, is_any_above, load, make_zeros, store

LEAF_SIZE = 4 * LANES  # the number of targets that are scored at once
TARGET_BITS = 40  # A pair is encoded as `query << TARGET_BITS | target`.
_TARGET_MASK = (1 << TARGET_BITS) - 1
# A bound within float32 rounding of the threshold is a tie, and is pruned. Otherwise a graph with
# many equal scores would take quadratic time.
_TIE_TOLERANCE = 2e-6

type _LeafLimits = tuple[float, float, float, float]


class Cones(NamedTuple):
    """Targets grouped by direction. Each cone is sorted by decreasing norm and split in leaves."""

    first_leaf: np.ndarray  # (cones + 1,) offsets of the cones' leaves
    # (leaves, 4): the maximum and minimum axial coordinate, the maximum radial coordinate and the
    # maximum norm, over this leaf and the later leaves of its cone
    limits: np.ndarray
    leaves: np.ndarray  # (leaves, rank, LEAF) target vectors
    targets: np.ndarray  # (leaves, LEAF) node indices, with -1 in unused slots


class Queries(NamedTuple):
    """The vectors to search for."""

    vectors: np.ndarray  # (queries, rank)
    positions: np.ndarray  # (queries,) each query's node index among the targets, or -1
    heap: np.ndarray  # (queries,) the index of the heap that collects each query's pairs
    lengths: np.ndarray  # (queries,) the norms of `vectors`


class Exclusions(NamedTuple):
    """The targets to exclude, besides the query's own node."""

    indptr: np.ndarray  # `indptr` and `indices` are CSR rows of each query's excluded targets.
    indices: np.ndarray
    start: int  # Targets outside [start, stop) are excluded.
    stop: int
    ordered: bool  # whether to exclude targets with a lower node index than the query


class Heaps(NamedTuple):
    """The best pairs so far. A row is in the order of `kernels.heap` once it is full."""

    scores: np.ndarray  # (heaps, capacity)
    pairs: np.ndarray  # (heaps, capacity) encoded pairs
    sizes: np.ndarray  # (heaps,) the number of slots in use
    thresholds: np.ndarray  # (heaps,) the score that a pair must exceed to enter


@kernel
def _contains_value(values: np.ndarray, start: int, stop: int, value: int) -> bool:
    """Return whether the sorted `values[start:stop]` contains `value`."""
    if start == stop:
        return False
    while stop - start > 1:
        middle = (start + stop) >> 1
        is_in_upper_half = values[middle] <= value
        start = middle if is_in_upper_half else start
        stop = stop if is_in_upper_half else middle
    return bool(values[start] == value)


@kernel
def _score_leaf(
    vectors: np.ndarray,
    query: int,
    leaves: np.ndarray,
    leaf: int,
    threshold: float,
    out: np.ndarray,
) -> bool:
    """Write a leaf's scores to `out` (LEAF,), and return whether any exceeds `threshold`."""
    rank = vectors.shape[1]
    first = make_zeros()
    second = make_zeros()
    third = make_zeros()
    fourth = make_zeros()
    for column in range(rank):
        weight = vectors[np.uint64(query), column]
        offset = (leaf * rank + column) * LEAF_SIZE
        first += load(leaves, offset) * weight
        second += load(leaves, offset + LANES) * weight
        third += load(leaves, offset + 2 * LANES) * weight
        fourth += load(leaves, offset + 3 * LANES) * weight
    store(out, 0, first)
    store(out, LANES, second)
    store(out, 2 * LANES, third)
    store(out, 3 * LANES, fourth)
    in_first_half: bool = is_any_above(first, threshold) | is_any_above(second, threshold)
    in_second_half: bool = is_any_above(third, threshold) | is_any_above(fourth, threshold)
    return in_first_half | in_second_half


@kernel
def _compute_radial(norm: np.float32, axial: np.float32) -> float:
    """Return a query's radial coordinate, with a margin for cancellation close to the axis."""
    squared = norm * norm * np.float32(1 + _TIE_TOLERANCE) - axial * axial
    radial: float = np.sqrt(max(squared, np.float32(0)))
    return radial


@kernel
def _get_leaf_limits(limits: np.ndarray, leaf: int) -> _LeafLimits:
    return limits[leaf, 0], limits[leaf, 1], limits[leaf, 2], limits[leaf, 3]


@kernel
def _can_exceed_threshold(
    norm: float, axial: float, radial: float, leaf_limits: _LeafLimits, threshold: float
) -> bool:
    """Return whether a target within `leaf_limits` could score above `threshold` for a query."""
    max_axial, min_axial, max_radial, max_norm = leaf_limits
    cone_bound = max(axial * max_axial, axial * min_axial) + radial * max_radial
    bound = min(cone_bound, norm * max_norm)
    return bound - _TIE_TOLERANCE * abs(bound) > threshold


@kernel
def find_improvable_queries(
    norms: np.ndarray,
    axials: np.ndarray,
    thresholds: np.ndarray,
    first_leaf: np.ndarray,
    limits: np.ndarray,
    stop_leaves: np.ndarray,
) -> np.ndarray:
    """Return a mask of the queries whose results these cones could still improve.

    norms, thresholds: (queries,).
    axials: (cones, queries) axial coordinates.
    first_leaf, limits: as in `Cones`.
    stop_leaves: (cones,), raised in place to just after the last leaf that any query needs.
    """
    is_improvable = np.zeros(len(norms), np.bool_)
    for cone in range(len(axials)):
        for query in range(len(norms)):
            norm = norms[query]
            axial = axials[cone, query]
            radial = _compute_radial(norm, axial)
            leaf = first_leaf[cone]
            while leaf < first_leaf[cone + 1]:
                leaf_limits = _get_leaf_limits(limits, leaf)
                if not _can_exceed_threshold(norm, axial, radial, leaf_limits, thresholds[query]):
                    break
                is_improvable[query] = True
                leaf = max(leaf + 1, stop_leaves[cone])
                stop_leaves[cone] = leaf
    return is_improvable


@kernel
def finalize_pairs(
    vectors: np.ndarray, cones: Cones, heaps: Heaps, heap_indices: np.ndarray
) -> None:
    """Finalize the provisional pairs that `scan_cones` put in the heaps at `heap_indices`.

    Each pair gets its target's node index, and a score that is summed in float64.
    """
    _, _, leaves, targets = cones
    scores, pairs, sizes, _ = heaps
    for heap in heap_indices:
        for index in range(sizes[heap]):
            if pairs[heap, index] >= 0:
                continue
            pair = ~pairs[heap, index]
            query = pair >> TARGET_BITS
            leaf = (pair & _TARGET_MASK) // LEAF_SIZE
            slot = (pair & _TARGET_MASK) % LEAF_SIZE
            total = 0.0
            for column in range(vectors.shape[1]):
                total += np.float64(vectors[query, column]) * leaves[leaf, column, slot]
            scores[heap, index] = total
            pairs[heap, index] = query << TARGET_BITS | targets[leaf, slot]


@kernel
def _find_best_cones(axials: np.ndarray, first_leaf: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return, for each query, the cone with the largest product of axial coordinates."""
    query_count = axials.shape[1]
    best_cones = np.empty(query_count, np.int32)
    best_products = np.empty(query_count, np.float32)
    for query in range(query_count):
        best_cones[query] = 0
        best_products[query] = -np.inf
    for cone in range(len(axials)):
        if first_leaf[cone] < first_leaf[cone + 1]:
            max_axial = limits[first_leaf[cone], 0]
            for query in range(query_count):
                product = axials[cone, query] * max_axial
                best_cones[query] = cone if product > best_products[query] else best_cones[query]
                best_products[query] = max(best_products[query], product)
    return best_cones


@kernel
def scan_cones(
    queries: Queries,
    batch: np.ndarray,
    axials: np.ndarray,
    cones: Cones,
    exclusions: Exclusions,
    heaps: Heaps,
) -> None:
    """Insert into `heaps` every pair that beats their thresholds, for the queries at `batch`.

    `axials` is (cones, batch): the queries' axial coordinates. New pairs are provisional, and are
    stored as `~(query << TARGET_BITS | slot in cones)`. Call `finalize_pairs` before other cones.

    Each query visits its best cone first, which raises its threshold early. A leaf is scored
    against all the queries that still need it while it is in the CPU cache.
    """
    vectors, query_nodes, heap_indices, query_norms = queries
    first_leaf, limits, leaves, targets = cones
    excluded_offsets, excluded, target_start, target_stop, excludes_lower = exclusions
    heap_scores, heap_pairs, sizes, thresholds = heaps
    batch_size = len(batch)
    cone_count = len(axials)
    capacity = heap_scores.shape[1]
    active = np.empty(batch_size, np.int64)  # indices in `batch` that still need the current cone
    radials = np.empty(batch_size, np.float32)
    norms = np.empty(batch_size, np.float32)
    scores = np.empty(LEAF_SIZE, np.float32)
    for index in range(batch_size):
        norms[index] = query_norms[batch[index]]
    best_cones = _find_best_cones(axials, first_leaf, limits)

    for visit in range(2 * cone_count):
        cone = visit % cone_count
        is_first_pass = visit < cone_count
        active_count = 0
        for index in range(batch_size):
            active[active_count] = index
            active_count += int((best_cones[index] == cone) == is_first_pass)
        for index in range(batch_size):
            radials[index] = _compute_radial(norms[index], axials[cone, index])

        for leaf in range(first_leaf[cone], first_leaf[cone + 1]):
            leaf_limits = _get_leaf_limits(limits, leaf)
            previous_count = active_count
            active_count = 0
            for active_index in range(previous_count):
                index = active[active_index]
                active[active_count] = index
                threshold = thresholds[heap_indices[batch[index]]]
                is_active = _can_exceed_threshold(
                    norms[index], axials[cone, index], radials[index], leaf_limits, threshold
                )
                active_count += int(is_active)
            if active_count == 0:
                break

            for active_index in range(active_count):
                query = batch[active[active_index]]
                heap = heap_indices[query]
                source = query_nodes[query]
                if not _score_leaf(vectors, query, leaves, leaf, thresholds[heap], scores):
                    continue
                for slot in range(LEAF_SIZE):
                    if scores[slot] <= thresholds[heap]:
                        continue
                    target = targets[leaf, slot]
                    if not target_start <= target < target_stop:
                        continue
                    if target == source or (excludes_lower and target < source):
                        continue
                    start = excluded_offsets[query]
                    if _contains_value(excluded, start, excluded_offsets[query + 1], target):
                        continue
                    pair = ~(query << TARGET_BITS | leaf * LEAF_SIZE + slot)
                    size = sizes[heap]
                    if size < capacity:
                        heap_scores[heap, size] = scores[slot]
                        heap_pairs[heap, size] = pair
                        sizes[heap] = size + 1
                        if size + 1 < capacity:
                            continue
                        build_heap(heap_scores, heap_pairs, heap)
                    else:
                        replace_minimum(heap_scores, heap_pairs, heap, scores[slot], pair)
                    thresholds[heap] = heap_scores[heap, 0]
