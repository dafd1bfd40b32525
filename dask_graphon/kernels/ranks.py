"""Ranks of integers in a narrow range, computed from a bitmap of the values that occur.

Bit `i` of `bitmap`, an array of uint64 words, stands for the value `min_value + i`.
"""

import numpy as np

from dask_graphon.kernels.jit import kernel

_WORD_SHIFT = 6
_WORD_BITS = 1 << _WORD_SHIFT
_ONE = np.uint64(1)
_ALTERNATE_BITS = np.uint64(0x5555555555555555)
_ALTERNATE_PAIRS = np.uint64(0x3333333333333333)
_ALTERNATE_NIBBLES = np.uint64(0x0F0F0F0F0F0F0F0F)
_ONE_PER_BYTE = np.uint64(0x0101010101010101)


@kernel
def _count_bits(word: np.uint64) -> np.int64:
    """Return the number of set bits. LLVM makes this one instruction if the CPU has it."""
    pair_counts = word - ((word >> _ONE) & _ALTERNATE_BITS)
    upper_pair_counts = (pair_counts >> np.uint64(2)) & _ALTERNATE_PAIRS
    nibble_counts = (pair_counts & _ALTERNATE_PAIRS) + upper_pair_counts
    byte_counts = (nibble_counts + (nibble_counts >> np.uint64(4))) & _ALTERNATE_NIBBLES
    return np.int64((byte_counts * _ONE_PER_BYTE) >> np.uint64(56))


@kernel
def _mark_values(values: np.ndarray, min_value: int, bitmap: np.ndarray) -> None:
    for value in values:
        offset = value - min_value
        bitmap[np.uint64(offset >> _WORD_SHIFT)] |= _ONE << np.uint64(offset & (_WORD_BITS - 1))


@kernel
def _list_marked_values(
    bitmap: np.ndarray, min_value: int, word_ranks: np.ndarray, out: np.ndarray
) -> None:
    """Write the marked values to `out`, and the number that precede each word to `word_ranks`."""
    count = 0
    for word_index in range(len(bitmap)):
        word = bitmap[word_index]
        word_ranks[word_index] = count
        while word:
            lowest_set_bit = _count_bits(~word & (word - _ONE))
            out[count] = min_value + _WORD_BITS * word_index + lowest_set_bit
            word &= word - _ONE
            count += 1


@kernel
def _rank_values(
    values: np.ndarray, min_value: int, bitmap: np.ndarray, word_ranks: np.ndarray, out: np.ndarray
) -> None:
    """Write to `out` the number of marked values below each of `values`."""
    for index in range(len(values)):
        offset = values[index] - min_value
        word_index = np.uint64(offset >> _WORD_SHIFT)
        lower_bits = (_ONE << np.uint64(offset & (_WORD_BITS - 1))) - _ONE
        out[index] = word_ranks[word_index] + _count_bits(bitmap[word_index] & lower_bits)


def rank_by_bitmap(
    chunks: list[np.ndarray], min_value: int, max_value: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct values of the int64 `chunks`, and every value's rank among them.

    The ranks of all chunks are concatenated. Values must lie in [min_value, max_value].
    """
    bitmap = np.zeros((max_value - min_value) // _WORD_BITS + 1, np.uint64)
    for chunk in chunks:
        _mark_values(chunk, min_value, bitmap)
    word_ranks = np.empty(len(bitmap), np.uint32)
    distinct_values = np.empty(int(np.bitwise_count(bitmap).sum()), np.int64)
    _list_marked_values(bitmap, min_value, word_ranks, distinct_values)
    ranks = np.empty(sum(len(chunk) for chunk in chunks), np.uint32)
    start = 0
    for chunk in chunks:
        _rank_values(chunk, min_value, bitmap, word_ranks, ranks[start : start + len(chunk)])
        start += len(chunk)
    return distinct_values, ranks
