"""A hash table that assigns consecutive codes to distinct strings, in order of first occurrence.

A word is an int64. `records` holds one record for each distinct string, from offset 1 on: a header
word, `code << 32 | byte_count`, and then the string's bytes, padded with zeros to whole words.

`slots` is the table, with linear probing and a length that is a power of two. A slot is 0 if it is
empty. Otherwise it holds the high bits of a string's hash above the offset of its record.
"""

import numpy as np

from dask_graphon.kernels.jit import kernel
from dask_graphon.kernels.simd import prefetch

_WORD_BYTES = 8
_OFFSET_MASK = (1 << 36) - 1
_LENGTH_BITS = 32
_LENGTH_MASK = (1 << _LENGTH_BITS) - 1
_FIRST_RECORD_OFFSET = 1
_HASH_MULTIPLIER = -0x61C8864680B583EB  # 2**64 divided by the golden ratio, as an int64
_PREFETCH_DISTANCE = 16  # in strings
_PREFETCH_RECORD_WORDS = 5  # A record may continue in the next cache line.


def make_word_view(data: np.ndarray) -> np.ndarray:
    """Return the overlapping words that start at each byte of `data`, and at its end."""
    padded = np.concatenate([data, np.zeros(_WORD_BYTES, np.uint8)])
    return np.ndarray(len(data) + 1, np.int64, padded.data, strides=(1,))


@kernel
def _count_words(byte_count: int) -> int:
    return (byte_count + _WORD_BYTES - 1) >> 3


@kernel
def _read_word(words: np.ndarray, start: int, stop: int) -> int:
    """Return the word at byte `start`, with zeros for any bytes from `stop` on."""
    word: int = words[np.uint64(start)]
    byte_count = stop - start
    return word if byte_count >= _WORD_BYTES else word & ((1 << 8 * byte_count) - 1)


@kernel
def _update_hash(state: int | np.int64, word: int) -> np.int64:
    product = (state ^ word) * _HASH_MULTIPLIER
    return product ^ np.int64(np.uint64(product) >> np.uint64(29))


@kernel
def _differs_from_record(
    records: np.ndarray, record_offset: int, words: np.ndarray, start: int, length: int
) -> bool:
    """Return whether the string of `length` bytes at byte `start` differs from a record's."""
    if records[record_offset] & _LENGTH_MASK != length:
        return True
    differing_bits = 0
    for index in range(_count_words(length)):
        word = _read_word(words, start + _WORD_BYTES * index, start + length)
        differing_bits |= records[np.uint64(record_offset + 1 + index)] ^ word
    return differing_bits != 0


@kernel
def intern_strings(
    offsets: np.ndarray,
    words: np.ndarray,
    slots: np.ndarray,
    records: np.ndarray,
    record_count: int,
    used_words: int,
    codes: np.ndarray,
) -> tuple[int, int]:
    """Look up strings, insert the new ones, and return the new `record_count` and `used_words`.

    offsets: (strings + 1,) byte offsets of the strings.
    words: the strings' bytes, from `make_word_view`.
    slots, records: the table, which must have capacity for all the strings.
    codes: (strings,) output.
    """
    string_count = len(codes)
    slot_mask = len(slots) - 1
    hashes = np.empty(string_count, np.int64)
    for index in range(string_count):
        stop = offsets[index + 1]
        state = _update_hash(0, stop - offsets[index])
        for word_start in range(offsets[index], stop, _WORD_BYTES):
            state = _update_hash(state, _read_word(words, word_start, stop))
        hashes[index] = _update_hash(state, 0)

    for index in range(string_count):
        # A slot is prefetched first, so that it is in the cache when its record is prefetched.
        distant_hash = hashes[min(index + 2 * _PREFETCH_DISTANCE, string_count - 1)]
        prefetch(slots, distant_hash & slot_mask)
        upcoming_hash = hashes[min(index + _PREFETCH_DISTANCE, string_count - 1)]
        upcoming_record = slots[upcoming_hash & slot_mask] & _OFFSET_MASK
        prefetch(records, upcoming_record)
        prefetch(records, upcoming_record + _PREFETCH_RECORD_WORDS)

        start = offsets[index]
        length = offsets[index + 1] - start
        slot = hashes[index] & slot_mask
        while slots[slot] and (
            (slots[slot] ^ hashes[index]) & ~_OFFSET_MASK
            or _differs_from_record(records, slots[slot] & _OFFSET_MASK, words, start, length)
        ):
            slot = (slot + 1) & slot_mask
        if not slots[slot]:
            slots[slot] = hashes[index] & ~_OFFSET_MASK | used_words
            records[used_words] = record_count << _LENGTH_BITS | length
            word_count = _count_words(length)
            for word_index in range(word_count):
                word = _read_word(words, start + _WORD_BYTES * word_index, start + length)
                records[used_words + 1 + word_index] = word
            record_count += 1
            used_words += 1 + word_count
        codes[index] = records[slots[slot] & _OFFSET_MASK] >> _LENGTH_BITS
    return record_count, used_words


@kernel
def rehash_records(records: np.ndarray, used_words: int, slots: np.ndarray) -> None:
    """Insert the records in `records[:used_words]` into `slots`, which is all zeros."""
    slot_mask = len(slots) - 1
    record_offset = _FIRST_RECORD_OFFSET
    while record_offset < used_words:
        length = records[record_offset] & _LENGTH_MASK
        record_stop = record_offset + 1 + _count_words(length)
        state = _update_hash(0, length)
        for offset in range(record_offset + 1, record_stop):
            state = _update_hash(state, records[offset])
        state = _update_hash(state, 0)
        slot = state & slot_mask
        while slots[slot]:
            slot = (slot + 1) & slot_mask
        slots[slot] = state & ~_OFFSET_MASK | record_offset
        record_offset = record_stop


@kernel
def unpack_records(records: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    """Write the strings in Arrow's layout to `offsets` (strings + 1,) and the bytes `data`."""
    record_bytes = records.view(np.uint8)
    record_offset = _FIRST_RECORD_OFFSET
    offsets[0] = 0
    for code in range(len(offsets) - 1):
        length = records[record_offset] & _LENGTH_MASK
        start = _WORD_BYTES * (record_offset + 1)
        for index in range(length):
            data[np.uint64(offsets[code] + index)] = record_bytes[np.uint64(start + index)]
        offsets[code + 1] = offsets[code] + length
        record_offset += 1 + _count_words(length)
