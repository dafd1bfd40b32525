"""Features of node pairs, from the paths of two and three steps between them.

`nodes` and `entries` are the lists of `kernels.adjacency`. A three-step path is source - middle -
last - target. Work at hubs is bounded: it skips nodes above `max_intermediate_degree`, and only
about MAX_SAMPLED_NEIGHBORS evenly spaced neighbors of an endpoint are followed.
"""

import numpy as np

from dask_graphon.kernels.adjacency import (
    DEGREE,
    DIRECTION_BITS,
    DIRECTION_MASK,
    IN,
    IN_DEGREE,
    OUT,
    OUT_DEGREE,
    START,
    find_entry,
    get_sampling_stride,
)
from dask_graphon.kernels.jit import kernel
from dask_graphon.kernels.simd import prefetch

# The values of `kind`.
UNDIRECTED = 0
DIRECTED = 1
BIPARTITE = 2

# The feature columns. Degrees and paths exclude any edge from the source to the target.
LINKED = 0  # 1 if that edge exists
REVERSED = 1  # 1 if a directed graph has the edge from the target to the source
COMMON_NEIGHBORS = 2
SQRT_ALLOCATION = 3  # the sum of 1 / sqrt(degree) over common neighbors
RESOURCE_ALLOCATION = 4  # the sum of 1 / degree over common neighbors
# Four columns split that sum by direction at (source, target): OUT-OUT, OUT-IN, IN-OUT and IN-IN.
DIRECTED_ALLOCATION = 5
# A last node's similarity is the sum of 1 / sqrt(degree(middle) * degree(last)) over its paths.
THREE_STEP_SIMILARITY = 9  # the sum of similarities
THREE_STEP_ALLOCATION = 10  # the sum of 1 / (degree(middle) * degree(last)) over paths
THREE_STEP_MIXED = 11  # the sum of similarity / sqrt(degree(last))
THREE_STEP_SQUARED = 12  # the sum of squared similarities
THREE_STEP_MAX = 13  # the maximum similarity
THREE_STEP_FORWARD = 14  # the sum of similarities over the paths source -> middle <- last -> target
SOURCE_DEGREE = 15  # the source's degree
SOURCE_OUT_DEGREE = 16
SOURCE_IN_DEGREE = 17
SOURCE_NEIGHBOR_WEIGHT = 18  # the mean of 1 / sqrt(degree) over the source's sampled neighbors
TARGET_DEGREE = 19  # the target's degree
TARGET_OUT_DEGREE = 20
TARGET_IN_DEGREE = 21
TARGET_NEIGHBOR_WEIGHT = 22
FEATURE_COUNT = 23

# The columns of `workspace`, which describes each node's paths from the current source.
_TWO_STEP_SUMS = 0  # the sum of `_pack_weights` over the middle nodes of two-step paths
# The direction bits of an edge with the source and, above them, the sum of 1 / sqrt(degree(middle))
# over the paths source -> middle <- node.
_DIRECTIONS = 1

# Sums over paths are fixed-point integers, so that subtracting a known edge from them is exact.
_FIXED_POINT_ONE = 1 << 20
_HALF_BITS = 32
_LOW_HALF_MASK = (1 << _HALF_BITS) - 1
_BINARY_SEARCH_DEGREE_RATIO = 16


@kernel
def _pack_weights(weight: float) -> np.int64:
    """Return `weight` in the low half of an integer and its square in the high half."""
    scaled = _FIXED_POINT_ONE * weight
    return np.int64(scaled) | np.int64(scaled * weight) << _HALF_BITS


@kernel
def _fill_workspace(
    source: int,
    nodes: np.ndarray,
    entries: np.ndarray,
    inverse_sqrt_degrees: np.ndarray,
    max_intermediate_degree: int,
    is_directed: bool,
    workspace: np.ndarray,
) -> float:
    """Record the paths from `source`. Return its sampled neighbors' sum of 1 / sqrt(degree)."""
    start = nodes[source, START]
    degree = nodes[source, DEGREE]
    stop = start + degree
    for entry in entries[start:stop]:
        workspace[entry >> DIRECTION_BITS, _DIRECTIONS] = entry & DIRECTION_MASK
    weight_sum = 0.0
    for offset in range(start, stop, get_sampling_stride(degree)):
        middle = entries[offset] >> DIRECTION_BITS
        upcoming_node = entries[min(offset + 2, stop - 1)] >> DIRECTION_BITS
        prefetch(entries, nodes[upcoming_node, START])
        weight_sum += inverse_sqrt_degrees[middle]
        if nodes[middle, DEGREE] <= max_intermediate_degree:
            weights = _pack_weights(inverse_sqrt_degrees[middle])
            middle_start = nodes[middle, START]
            middle_entries = entries[middle_start : middle_start + nodes[middle, DEGREE]]
            for entry in middle_entries:
                workspace[np.uint64(entry >> DIRECTION_BITS), _TWO_STEP_SUMS] += weights
            if is_directed and entries[offset] & OUT:
                # `entry & IN` is 0 or IN, so the product is 0 or the shifted weight.
                multiplier = (weights & _LOW_HALF_MASK) * ((1 << DIRECTION_BITS) // IN)
                for entry in middle_entries:
                    last = np.uint64(entry >> DIRECTION_BITS)
                    workspace[last, _DIRECTIONS] += multiplier * (entry & IN)
    return weight_sum


@kernel
def _clear_workspace(
    source: int,
    nodes: np.ndarray,
    entries: np.ndarray,
    max_intermediate_degree: int,
    workspace: np.ndarray,
) -> None:
    """Zero the rows that `_fill_workspace` wrote for `source`."""
    start = nodes[source, START]
    degree = nodes[source, DEGREE]
    for entry in entries[start : start + degree]:
        workspace[entry >> DIRECTION_BITS, _DIRECTIONS] = 0
    for offset in range(start, start + degree, get_sampling_stride(degree)):
        middle = entries[offset] >> DIRECTION_BITS
        if nodes[middle, DEGREE] <= max_intermediate_degree:
            middle_start = nodes[middle, START]
            for entry in entries[middle_start : middle_start + nodes[middle, DEGREE]]:
                last = np.uint64(entry >> DIRECTION_BITS)
                workspace[last, _TWO_STEP_SUMS] = 0
                workspace[last, _DIRECTIONS] = 0


@kernel
def _write_common_neighbor_features(
    source: int,
    target: int,
    nodes: np.ndarray,
    entries: np.ndarray,
    inverse_sqrt_degrees: np.ndarray,
    is_directed: bool,
    workspace: np.ndarray,
    features: np.ndarray,
) -> None:
    """Write the exact sums over common neighbors to one pair's row, `features`.

    This scans the target's list or, if that is far longer than the source's, searches it.
    """
    target_start = nodes[target, START]
    target_stop = target_start + nodes[target, DEGREE]
    use_search = _BINARY_SEARCH_DEGREE_RATIO * nodes[source, DEGREE] < nodes[target, DEGREE]
    scanned_node = source if use_search else target
    start = nodes[scanned_node, START]
    count = 0.0
    weight_sum = 0.0
    squared_weight_sum = 0.0
    for entry in entries[start : start + nodes[scanned_node, DEGREE]]:
        neighbor = entry >> DIRECTION_BITS
        source_bits = workspace[np.uint64(neighbor), _DIRECTIONS] & DIRECTION_MASK
        target_bits = entry & DIRECTION_MASK
        weight = inverse_sqrt_degrees[np.uint64(neighbor)]
        if use_search:
            offset = find_entry(entries, target_start, target_stop, neighbor)
            target_bits = int(offset >= 0) * (entries[offset] & DIRECTION_MASK)
        indicator = np.float64((source_bits > 0) & (target_bits > 0))
        count += indicator
        weight_sum += indicator * weight
        squared_weight_sum += indicator * weight * weight
        if is_directed and indicator:
            for combination in range(4):
                source_bit = source_bits >> (combination >> 1) & 1
                target_bit = target_bits >> (combination & 1) & 1
                allocation = weight * weight * (source_bit & target_bit)
                features[DIRECTED_ALLOCATION + combination] += allocation
    features[COMMON_NEIGHBORS] = count
    features[SQRT_ALLOCATION] = weight_sum
    features[RESOURCE_ALLOCATION] = squared_weight_sum


@kernel
def _write_three_step_features(
    source: int,
    target: int,
    nodes: np.ndarray,
    entries: np.ndarray,
    inverse_sqrt_degrees: np.ndarray,
    hub_weight: np.float32,
    kind: int,
    direct_weights: np.int64,
    workspace: np.ndarray,
    features: np.ndarray,
) -> None:
    """Write the sums over the target's sampled neighbors to one pair's row, `features`.

    Last nodes whose 1 / sqrt(degree) is at most `hub_weight` add no paths. `direct_weights` is what
    the paths that start along the pair's own edge added to `workspace`, and is subtracted.
    """
    start = nodes[target, START]
    source_stride = get_sampling_stride(nodes[source, DEGREE])
    target_stride = get_sampling_stride(nodes[target, DEGREE])
    direct_forward = (direct_weights & _LOW_HALF_MASK) * (workspace[target, _DIRECTIONS] & OUT)
    similarity_sum = 0.0
    allocation_sum = 0.0
    mixed_sum = 0.0
    squared_sum = 0.0
    max_similarity = 0.0
    forward_sum = 0.0
    neighbor_weight_sum = 0.0
    sampled_count = 0
    for offset in range(start, start + nodes[target, DEGREE], target_stride):
        entry = entries[np.uint64(offset)]
        if entry >> DIRECTION_BITS == source:
            continue
        last = np.uint64(entry >> DIRECTION_BITS)
        last_weight = inverse_sqrt_degrees[last]
        neighbor_weight_sum += last_weight
        sampled_count += 1
        weight = np.float64(last_weight * np.float32(last_weight > hub_weight))
        two_step_sums = workspace[last, _TWO_STEP_SUMS] - direct_weights
        similarity = (two_step_sums & _LOW_HALF_MASK) * weight
        similarity_sum += similarity
        allocation_sum += (two_step_sums >> _HALF_BITS) * weight * weight
        if kind != UNDIRECTED:
            mixed_sum += similarity * weight
            squared_sum += similarity * similarity
            max_similarity = max(max_similarity, similarity)
            forward = (workspace[last, _DIRECTIONS] >> DIRECTION_BITS) - direct_forward
            forward_sum += forward * weight * ((entry & IN) // IN)
    scale = source_stride * target_stride / _FIXED_POINT_ONE
    features[THREE_STEP_SIMILARITY] = similarity_sum * scale
    features[THREE_STEP_ALLOCATION] = allocation_sum * scale
    features[THREE_STEP_MIXED] = mixed_sum * scale
    features[THREE_STEP_SQUARED] = squared_sum * scale * source_stride / _FIXED_POINT_ONE
    features[THREE_STEP_MAX] = max_similarity * source_stride / _FIXED_POINT_ONE
    features[THREE_STEP_FORWARD] = forward_sum * scale if kind == DIRECTED else 0.0
    features[TARGET_NEIGHBOR_WEIGHT] = neighbor_weight_sum / max(sampled_count, 1)


@kernel
def _write_degree_features(
    source: int,
    target: int,
    nodes: np.ndarray,
    direction_bits: int,
    is_directed: bool,
    features: np.ndarray,
) -> None:
    """Write a pair's edge indicators, and its degrees without its own edge, to `features`."""
    edge_count = direction_bits & OUT
    has_reverse_edge = is_directed and direction_bits & IN != 0
    # A reverse edge keeps the two nodes in each other's lists.
    removed_entry_count = 0 if has_reverse_edge else edge_count
    features[LINKED] = edge_count
    features[REVERSED] = 1 if has_reverse_edge else 0
    features[SOURCE_DEGREE] = nodes[source, DEGREE] - removed_entry_count
    features[SOURCE_OUT_DEGREE] = nodes[source, OUT_DEGREE] - edge_count
    features[SOURCE_IN_DEGREE] = nodes[source, IN_DEGREE]
    features[TARGET_DEGREE] = nodes[target, DEGREE] - removed_entry_count
    features[TARGET_OUT_DEGREE] = nodes[target, OUT_DEGREE]
    features[TARGET_IN_DEGREE] = nodes[target, IN_DEGREE] - edge_count


@kernel
def compute_path_features(
    sources: np.ndarray,
    targets: np.ndarray,
    nodes: np.ndarray,
    entries: np.ndarray,
    inverse_sqrt_degrees: np.ndarray,
    max_intermediate_degree: int,
    kind: int,
    workspace: np.ndarray,
    out: np.ndarray,
) -> None:
    """Compute the features of each pair. Consecutive pairs with the same source reuse its paths.

    sources, targets: (pairs,) row indices in `nodes`.
    inverse_sqrt_degrees: (nodes,) float32.
    workspace: (nodes, 2) int64, all zeros before and after the call.
    out: (pairs, feature columns) output, all zeros before the call.
    """
    is_directed = kind == DIRECTED
    hub_weight = np.float32((max_intermediate_degree + 0.5) ** -0.5)
    last_row = len(sources) - 1
    source_weight_sum = 0.0
    for row in range(len(sources)):
        source = sources[row]
        target = targets[row]
        features = out[row]
        if row == 0 or source != sources[row - 1]:
            source_weight_sum = _fill_workspace(
                source, nodes, entries, inverse_sqrt_degrees, max_intermediate_degree,
                is_directed, workspace,
            )  # fmt: skip
        prefetch(entries, nodes[targets[min(row + 1, last_row)], START])
        direction_bits = workspace[target, _DIRECTIONS] & DIRECTION_MASK
        if kind != BIPARTITE:
            _write_common_neighbor_features(
                source, target, nodes, entries, inverse_sqrt_degrees, is_directed, workspace,
                features,
            )  # fmt: skip

        # If the target is among the source's sampled neighbors, remove its contributions.
        start = nodes[source, START]
        degree = nodes[source, DEGREE]
        stride = get_sampling_stride(degree)
        sampled_count = (degree + stride - 1) // stride
        weight_sum = source_weight_sum
        direct_weights = np.int64(0)
        if direction_bits > 0:
            target_offset = find_entry(entries, start, start + degree, target)
            if (target_offset - start) % stride == 0:
                sampled_count -= 1
                weight_sum -= inverse_sqrt_degrees[target]
                if nodes[target, DEGREE] <= max_intermediate_degree:
                    direct_weights = _pack_weights(inverse_sqrt_degrees[target])

        features[SOURCE_NEIGHBOR_WEIGHT] = weight_sum / sampled_count if sampled_count else 0
        _write_three_step_features(
            source, target, nodes, entries, inverse_sqrt_degrees, hub_weight, kind,
            direct_weights, workspace, features,
        )  # fmt: skip
        _write_degree_features(source, target, nodes, direction_bits, is_directed, features)
        if row == last_row or source != sources[row + 1]:
            _clear_workspace(source, nodes, entries, max_intermediate_degree, workspace)
