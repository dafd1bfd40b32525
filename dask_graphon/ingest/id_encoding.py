"""Factorization of id columns into their sorted distinct ids and a code for each row.

An id's code is its rank among the distinct ids.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dask_graphon.kernels import interning
from dask_graphon.kernels.ranks import rank_by_bitmap
from dask_graphon.kinds import Side
from dask_graphon.readers.ids import (
    TEXT_TYPE,
    build_text_array,
    cast_ids,
    get_common_id_type,
    get_text_buffers,
)

_INTERN_BATCH_SIZE = 1 << 14
_WORD_BYTES = 8
_BITS_PER_BYTE = 8
_MAX_BITMAP_BITS_PER_ID = 64  # Integers in a wider range are hashed instead.

# Upper bounds on the memory of factorization.
_BYTES_PER_INTEGER_ID = 70
_BYTES_PER_TEXT_ID = 130
_BYTES_PER_TEXT_BYTE = 5
_BYTES_PER_INTERNED_ROW = 16  # for its code, and the copies that `finish` makes
_EXTRA_TEXT_BYTES_PER_ID = 12  # for padding to whole words, or for the digits of an integer


def estimate_factorize_bytes[Size: (int, np.ndarray)](
    id_count: int, text_bytes: Size | None = None
) -> Size | int:
    """Return the peak memory of `factorize`. `text_bytes` is the ids' size, if they are text."""
    if text_bytes is None:
        return _BYTES_PER_INTEGER_ID * id_count
    byte_count: Size = _BYTES_PER_TEXT_ID * id_count + _BYTES_PER_TEXT_BYTE * text_bytes
    return byte_count


def factorize(columns: list[pa.Array]) -> tuple[pa.Array, np.ndarray]:
    """Return the sorted distinct ids, and the concatenated codes of `columns`."""
    encoder = IdEncoder()
    for column in columns:
        encoder.add(column)
    return encoder.finish()


class IdEncoder:
    """Factorizes columns that arrive one at a time. If any id is text, all become text.

    Text is interned as it arrives, so that only its distinct values stay in memory.
    """

    def __init__(self) -> None:
        # These hold integer ids until text arrives, and from then on codes in `_strings`.
        self._columns: dict[Side, list[pa.Array | np.ndarray]] = {side: [] for side in Side}
        self._row_count = 0
        self._strings = _StringTable()

    def add(self, column: pa.Array, side: Side = Side.SOURCE) -> None:
        """Add a column. In the result, the codes of the targets follow those of all sources."""
        self._row_count += len(column)
        is_text = column.type == TEXT_TYPE
        if is_text and not self._has_text:
            for earlier_columns in self._columns.values():
                earlier_columns[:] = map(self._strings.intern, earlier_columns)
        if is_text or self._has_text:
            self._columns[side].append(self._strings.intern(column))
        else:
            self._columns[side].append(column)

    def estimate_bytes_with(self, columns: list[pa.Array]) -> int:
        """Return the peak memory that the encoder would need if `columns` were added."""
        added_count = sum(map(len, columns))
        if not self._has_text and all(column.type != TEXT_TYPE for column in columns):
            return estimate_factorize_bytes(self._row_count + added_count)
        # In the worst case, every id that has not been interned yet is distinct.
        new_count = added_count if self._has_text else added_count + self._row_count
        added_bytes: int = sum(column.nbytes for column in columns)
        text_bytes = self._strings.text_bytes + added_bytes + _EXTRA_TEXT_BYTES_PER_ID * new_count
        factorize_bytes = estimate_factorize_bytes(self._strings.count + new_count, text_bytes)
        return _BYTES_PER_INTERNED_ROW * self._row_count + factorize_bytes

    def finish(self) -> tuple[pa.Array, np.ndarray]:
        """Return the sorted distinct ids and every row's code. The encoder cannot be reused."""
        columns = self._columns[Side.SOURCE] + self._columns[Side.TARGET]
        if not self._has_text:
            return _factorize_integers(columns)
        distinct_ids = self._strings.extract_strings()
        codes = np.concatenate(columns)
        return _apply_order(distinct_ids, codes, argsort_text(distinct_ids))

    @property
    def _has_text(self) -> bool:
        return self._strings.count > 0


def _factorize_integers(columns: list[pa.Array]) -> tuple[pa.Array, np.ndarray]:
    id_type = get_common_id_type(column.type for column in columns if isinstance(column, pa.Array))
    ids = pa.chunked_array(
        [cast_ids(column, id_type) for column in columns if len(column)], id_type
    )
    min_id, max_id = pc.min_max(ids).as_py().values()
    if id_type == pa.int64() and len(ids) and max_id - min_id < _MAX_BITMAP_BITS_PER_ID * len(ids):
        chunks = [chunk.to_numpy() for chunk in ids.chunks]
        sorted_ids, codes = rank_by_bitmap(chunks, min_id, max_id)
        return pa.array(sorted_ids), codes
    codes, distinct_ids = pd.factorize(ids.to_numpy())
    return _apply_order(pa.array(distinct_ids, id_type), codes, np.argsort(distinct_ids))


def _apply_order(
    distinct_ids: pa.Array, codes: np.ndarray, order: np.ndarray
) -> tuple[pa.Array, np.ndarray]:
    """Return `distinct_ids` in `order`, and `codes` changed to index the reordered ids."""
    ranks = np.empty(len(order), np.uint32)
    ranks[order] = np.arange(len(order), dtype=np.uint32)
    return distinct_ids.take(order), ranks[codes]


class _StringTable:
    """A hash table that numbers distinct strings. `kernels.interning` describes its layout."""

    def __init__(self) -> None:
        self.count = 0
        self._used_words = 1  # No record is at offset 0, because that marks an empty slot.
        self._slots = np.zeros(1, np.int64)
        self._records = np.zeros(1, np.int64)

    @property
    def text_bytes(self) -> int:
        """An upper bound on the size of the strings: the records without their header words."""
        return _WORD_BYTES * (self._used_words - self.count)

    def intern(self, column: pa.Array) -> np.ndarray:
        """Add the ids in `column` as text, and return their codes in this table."""
        codes = np.empty(len(column), np.uint32)
        for start in range(0, len(column), _INTERN_BATCH_SIZE):
            rows = slice(start, start + _INTERN_BATCH_SIZE)
            offsets, data = get_text_buffers(column[rows].cast(TEXT_TYPE))
            self._reserve_capacity(len(offsets), len(data))
            self.count, self._used_words = interning.intern_strings(
                offsets,
                interning.make_word_view(data),
                self._slots,
                self._records,
                self.count,
                self._used_words,
                codes[rows],
            )
        return codes

    def extract_strings(self) -> pa.Array:
        """Return the strings in the order of their codes, and free the table's memory."""
        offsets = np.empty(self.count + 1, np.int64)
        data = np.empty(self.text_bytes, np.uint8)
        interning.unpack_records(self._records, offsets, data)
        del self._slots, self._records
        return build_text_array(offsets, data)

    def _reserve_capacity(self, string_count: int, byte_count: int) -> None:
        # Each string needs a header word, and up to one word of padding.
        required_words = self._used_words + 2 * string_count + byte_count // _WORD_BYTES
        if required_words > len(self._records):
            records = np.empty(2 * required_words, np.int64)
            records[: self._used_words] = self._records[: self._used_words]
            self._records = records
        required_slots = 2 * (self.count + string_count)  # The table is at most half full.
        if required_slots > len(self._slots):
            self._slots = np.zeros(1 << required_slots.bit_length(), np.int64)
            interning.rehash_records(self._records, self._used_words, self._slots)


def argsort_text(text: pa.Array) -> np.ndarray:
    """Return the order that sorts `text` by its UTF-8 bytes.

    Integers sort faster than strings, so only strings with equal sort keys are compared as text.
    """
    keys = _compute_sort_keys(text)
    order = np.argsort(keys)
    equals_next = np.diff(keys[order]) == 0
    is_tied = np.r_[equals_next, False] | np.r_[False, equals_next]
    tied_indices = order[is_tied]
    order[is_tied] = tied_indices[pc.sort_indices(text.take(tied_indices)).to_numpy()]
    return order


def _compute_sort_keys(text: pa.Array) -> np.ndarray:
    """Return the 8 bytes after the prefix that all strings have, as big-endian integers."""
    offsets, data = get_text_buffers(text)
    min_text, max_text = pc.min_max(text.cast(pa.large_binary())).as_py().values()
    starts = offsets[:-1] + _count_common_bytes(min_text, max_text)
    key_bytes = np.minimum(offsets[1:] - starts, _WORD_BYTES)
    excess_bits = (_BITS_PER_BYTE * (_WORD_BYTES - key_bytes)).astype(np.uint64)
    keys: np.ndarray = interning.make_word_view(data)[starts].view(np.uint64).byteswap()
    # The shifts clear the bytes that lie past the end of a short string.
    keys >>= excess_bits
    keys <<= excess_bits
    return keys


def _count_common_bytes(min_text: bytes, max_text: bytes) -> int:
    """Return the length of the common prefix. `min_text` must not sort after `max_text`."""
    mismatches = (index for index, byte in enumerate(min_text) if byte != max_text[index])
    return next(mismatches, len(min_text))
