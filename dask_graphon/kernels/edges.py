"""Conversion of edges to the tiles of the adjacency matrix.

A matrix entry is encoded as one integer key. From the high bits down, it holds the column group,
the row within its row block, the column within its group, and a tag. The tag is the label's code
or, for a weighted edge, an optional bit for the direction in which the edge was listed. Sorting a
row block's keys therefore orders them by tile, and then by row.

An edge's endpoints arrive as codes, which index `source_locations` and `target_locations`. A
node's location is `row_block << POSITION_BITS | node_index`.
"""

import math

import numpy as np

from dask_graphon.kernels.jit import kernel
from dask_graphon.kernels.simd import prefetch

NODE_INDEX_BITS = 40
_NODE_INDEX_MASK = (1 << NODE_INDEX_BITS) - 1
# With more bits, a pass of the radix sort writes to more addresses than the cache has lines.
_MAX_DIGIT_BITS = 11
_PREFETCH_DISTANCE = 24  # in edges

# The columns of `block_layouts`.
_FIRST_ROW = 0
_ROW_BITS = 1
_COLUMN_BITS = 2
_TAG_BITS = 3


@kernel
def _add_block_counts(locations: np.ndarray, node_counts: np.ndarray, out: np.ndarray) -> None:
    for code in range(len(locations)):
        out[np.uint64(locations[code] >> NODE_INDEX_BITS)] += node_counts[code]


@kernel
def count_entries(
    source_codes: np.ndarray,
    target_codes: np.ndarray,
    source_locations: np.ndarray,
    target_locations: np.ndarray,
    has_one_id_space: bool,
    block_counts: np.ndarray,
) -> None:
    """Add each row block's number of entries to `block_counts`. Self-loops have no entries."""
    source_counts = np.zeros(len(source_locations), np.uint32)
    target_counts = np.zeros(len(target_locations), np.uint32)
    for edge in range(len(source_codes)):
        increment = np.uint32((source_codes[edge] != target_codes[edge]) | (not has_one_id_space))
        source_counts[source_codes[edge]] += increment
        target_counts[target_codes[edge]] += increment
    _add_block_counts(source_locations, source_counts, block_counts)
    _add_block_counts(target_locations, target_counts, block_counts)


@kernel
def bucket_edges(
    source_codes: np.ndarray,
    target_codes: np.ndarray,
    source_locations: np.ndarray,
    target_locations: np.ndarray,
    has_one_id_space: bool,
    weights: np.ndarray | None,
    labels: np.ndarray | None,
    block_layouts: np.ndarray,
    write_offsets: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write each edge's two entries, one for each direction, grouped by row block.

    weights, labels: (edges,), or None.
    block_layouts: (row blocks, 4): the first row, and the key's bits for row, column and tag.
    write_offsets: each row block's next offset in the outputs, advanced in place.
    keys, values: (entries,) outputs. `values` receives the weights, if there are any.
    """
    edge_count = len(source_codes)
    for edge in range(edge_count):
        upcoming_edge = np.uint64(min(edge + _PREFETCH_DISTANCE, edge_count - 1))
        prefetch(source_locations, source_codes[upcoming_edge])
        prefetch(target_locations, target_codes[upcoming_edge])
        if source_codes[edge] == target_codes[edge] and has_one_id_space:
            continue
        source_location = source_locations[source_codes[edge]]
        target_location = target_locations[target_codes[edge]]
        for direction in range(2):
            row_location = source_location if direction == 0 else target_location
            column_location = target_location if direction == 0 else source_location
            block = np.uint64(row_location >> NODE_INDEX_BITS)
            row = (row_location & _NODE_INDEX_MASK) - block_layouts[block, _FIRST_ROW]
            column = column_location & _NODE_INDEX_MASK
            column_bits = block_layouts[block, _COLUMN_BITS]
            group_and_row = (column >> column_bits) << block_layouts[block, _ROW_BITS] | row
            key = group_and_row << column_bits | column & ((1 << column_bits) - 1)
            offset = np.uint64(write_offsets[block])
            if labels is not None:
                key = key << block_layouts[block, _TAG_BITS] | labels[edge]
            if weights is not None:
                values[offset] = weights[edge]
                if block_layouts[block, _TAG_BITS]:
                    key = key << 1 | direction
            keys[offset] = key
            write_offsets[block] += 1


@kernel
def sort_by_digit(
    keys: np.ndarray,
    values: np.ndarray | None,
    shift: int,
    digit_bits: int,
    out_keys: np.ndarray,
    out_values: np.ndarray,
) -> None:
    """Write `keys` and any `values` to the outputs, stably sorted by the digit at bit `shift`."""
    mask = (1 << digit_bits) - 1
    write_offsets = np.zeros((1 << digit_bits) + 1, np.uint32)
    for key in keys:
        write_offsets[np.uint64((key >> shift & mask) + 1)] += 1
    for lower_digit in range(mask):
        write_offsets[lower_digit + 1] += write_offsets[lower_digit]
    for index in range(len(keys)):
        digit = np.uint64(keys[index] >> shift & mask)
        offset = write_offsets[digit]
        out_keys[offset] = keys[index]
        write_offsets[digit] = offset + 1
        if values is not None:
            out_values[offset] = values[index]


def sort_entries(
    entries: list[np.ndarray], buffers: list[np.ndarray], key_bits: int
) -> list[np.ndarray]:
    """Radix-sort `entries`, which is [keys] or [keys, values], by the keys' low `key_bits` bits.

    `buffers` holds arrays of the same shapes and types. Both lists are overwritten, and the one
    that holds the result is returned.
    """
    pass_count = math.ceil(key_bits / _MAX_DIGIT_BITS)
    digit_bits = math.ceil(key_bits / pass_count)
    has_values = len(entries) > 1
    for shift in range(0, key_bits, digit_bits):
        values = entries[1] if has_values else None
        out_keys = buffers[0]
        out_values = buffers[1] if has_values else out_keys
        sort_by_digit(entries[0], values, shift, digit_bits, out_keys, out_values)
        sorted_entries = buffers
        buffers = entries
        entries = sorted_entries
    return entries


@kernel
def merge_duplicate_keys(
    keys: np.ndarray, values: np.ndarray | None, sums: np.ndarray | None
) -> int:
    """Move the distinct values of the sorted `keys` to the front, and return their number.

    The optional output `sums` receives each distinct key's sum of `values`, or its number of
    occurrences if `values` is None. It may be `values`.
    """
    key_count = 0
    previous_key = -1
    total = 0.0
    for index in range(len(keys)):
        key = keys[index]
        is_new = key != previous_key
        previous_key = key
        key_count += int(is_new)
        keys[np.uint64(key_count - 1)] = key
        if sums is not None:
            value = 1.0 if values is None else values[index]
            total = value + (0.0 if is_new else total)
            sums[np.uint64(key_count - 1)] = total
    return key_count


@kernel
def select_majority_labels(
    keys: np.ndarray, counts: np.ndarray, label_bits: int, labels: np.ndarray
) -> tuple[int, int]:
    """Write each pair's most frequent label code to `labels`, or 0 (no label) for a tie.

    `keys` is sorted and distinct, and `counts` holds each key's number of occurrences. The pairs'
    keys, without their label bits, move to the front of `keys`. Returns the number of pairs, and
    the number of those that had more than one label.
    """
    pair_count = 0
    conflict_count = 0
    previous_pair = -1
    max_count = 0.0
    label_count = 0
    for index in range(len(keys)):
        pair = keys[index] >> label_bits
        label = keys[index] & ((1 << label_bits) - 1)
        if pair != previous_pair:
            keys[pair_count] = pair
            labels[pair_count] = 0
            pair_count += 1
            previous_pair = pair
            max_count = 0.0
            label_count = 0
        if label:
            label_count += 1
            if label_count == 2:
                conflict_count += 1
            if counts[index] >= max_count:
                labels[pair_count - 1] = label if counts[index] > max_count else 0
                max_count = counts[index]
    return pair_count, conflict_count


@kernel
def decode_tile_keys(
    keys: np.ndarray, row_bits: int, column_bits: int, rows: np.ndarray, indices: np.ndarray
) -> int:
    """Decode one tile's sorted, distinct, untagged `keys` into the outputs `rows` and `indices`.

    Returns the number of non-empty rows, which is how much of `rows` was written.
    """
    row_count = 0
    row_start = 0
    previous_row = -1
    for index in range(len(keys)):
        group_and_row = keys[index] >> column_bits
        is_new_row = group_and_row != previous_row
        previous_row = group_and_row
        row_count += int(is_new_row)
        row_start = index if is_new_row else row_start
        indices[index] = keys[index] & ((1 << column_bits) - 1)
        rows[np.uint64(row_count - 1), 0] = group_and_row & ((1 << row_bits) - 1)
        rows[np.uint64(row_count - 1), 1] = index + 1 - row_start
    return row_count
