"""Node ids as Arrow arrays of three types: int64, uint64 (only if int64 is too small) and text."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dask_graphon.errors import InputError, LimitError
from dask_graphon.readers.arrow_arrays import convert_to_arrow

TEXT_TYPE = pa.large_string()
ID_TYPES = {"int64": pa.int64(), "uint64": pa.uint64(), "string": TEXT_TYPE}
MAX_ID_BYTES = 4096
INT64_LIMIT = 2**63  # This is the smallest positive integer that int64 cannot hold.

_INTEGER_ID_BYTES = 8
_CANONICAL_INTEGER_PATTERN = r"^(0|-?[1-9][0-9]{0,19})$"
_INTEGER_SAMPLE_SIZE = 64
# By bit width, the magnitude from which a float no longer distinguishes consecutive integers.
_EXACT_FLOAT_LIMITS = {16: 2**11, 32: 2**24, 64: 2**53}
_UUID_BYTES = 16
_UUID_HYPHEN_OFFSETS = [8, 12, 16, 20]


def normalize_ids(values: Any, source_name: str) -> pa.Array:
    """Convert an array or sequence of ids to one of `ID_TYPES`."""
    ids = _convert_ids_to_arrow(values, source_name)
    if pa.types.is_dictionary(ids.type):
        ids = ids.dictionary_decode()
    if ids.null_count or (pa.types.is_floating(ids.type) and pc.any(pc.is_nan(ids)).as_py()):
        raise InputError(f"{source_name} has a null id. Drop those rows, or fill in their ids.")
    if not len(ids):
        return pa.array([], pa.int64())
    try:
        normalized_ids = _cast_to_id_type(ids, source_name)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        normalized_ids = None
    if normalized_ids is None:
        raise InputError(
            f"{source_name} holds {ids.type} values such as {ids[0].as_py()!r}, but ids must be "
            "whole numbers or text. Name the id columns with columns= (--columns), or convert them."
        )
    return normalized_ids


def get_id_type_name(id_type: pa.DataType) -> str:
    return next(name for name, candidate in ID_TYPES.items() if candidate == id_type)


def get_max_id_bytes(ids: pa.Array) -> int:
    """Return the size of the longest id, in bytes."""
    if ids.type != TEXT_TYPE:
        return _INTEGER_ID_BYTES
    return pc.max(pc.binary_length(ids)).as_py() or 0


def parse_integers(text: pa.Array) -> pa.Array:
    """Return `text` as integers if every value prints back the same, and otherwise unchanged.

    A value such as `007` or `+7` therefore keeps the whole column as text.
    """
    sample = text[:_INTEGER_SAMPLE_SIZE]
    if not pc.all(pc.match_substring_regex(sample, _CANONICAL_INTEGER_PATTERN)).as_py():
        return text
    for integer_type in (pa.int64(), pa.uint64()):
        try:
            integers = text.cast(integer_type)
        except pa.ArrowInvalid:
            continue
        # A value that parses and starts with a digit from 1 to 9 always prints back the same.
        offsets, data = get_text_buffers(text.cast(TEXT_TYPE))
        first_bytes = data[offsets[:-1]]
        unverified_indices = np.flatnonzero(first_bytes <= ord("0"))
        printed = integers.take(unverified_indices).cast(text.type)
        if printed.equals(text.take(unverified_indices)):
            return integers
    return text


def get_common_id_type(id_types: Iterable[pa.DataType]) -> pa.DataType:
    """Return the type to which ids of all of `id_types` are cast."""
    distinct_types = set(id_types)
    if TEXT_TYPE in distinct_types:
        return TEXT_TYPE
    return pa.uint64() if pa.uint64() in distinct_types else pa.int64()


def cast_ids(ids: pa.Array, id_type: pa.DataType) -> pa.Array:
    """Cast `ids` to the type that `get_common_id_type` returned."""
    try:
        return ids.cast(id_type)
    except pa.ArrowInvalid:
        raise InputError(
            "Some ids are negative and others are 2**63 or more. Store the ids as text."
        ) from None


def cast_ids_or_null(ids: pa.Array, id_type: pa.DataType) -> pa.Array:
    """Cast the ids of a query to a graph's `id_type`, with null for those that it cannot hold.

    The ids 7 and "7" name the same node.
    """
    if ids.type == id_type or id_type == TEXT_TYPE:
        return ids.cast(id_type)
    text = ids.cast(TEXT_TYPE)
    decimal_type = pa.decimal128(21, 0)  # It holds every match of the pattern.
    is_integer = pc.match_substring_regex(text, _CANONICAL_INTEGER_PATTERN)
    numbers = pc.if_else(is_integer, text, None).cast(decimal_type)
    limits = np.iinfo(str(id_type))
    min_id = pa.scalar(str(limits.min)).cast(decimal_type)
    max_id = pa.scalar(str(limits.max)).cast(decimal_type)
    is_in_range = pc.and_(pc.greater_equal(numbers, min_id), pc.less_equal(numbers, max_id))
    return pc.if_else(is_in_range, numbers, None).cast(id_type)


def get_text_buffers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the int64 offsets, starting at 0, and the UTF-8 bytes of a `TEXT_TYPE` array."""
    _, offset_buffer, data_buffer = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[text.offset : text.offset + len(text) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)
    return offsets - offsets[0], data[offsets[0] : offsets[-1]]


def build_text_array(offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    """Return a `TEXT_TYPE` array over int64 offsets and UTF-8 bytes, without copying them."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(TEXT_TYPE, len(offsets) - 1, buffers)


def _convert_ids_to_arrow(values: Any, source_name: str) -> pa.Array:
    if isinstance(values, np.ndarray):
        if isinstance(values.dtype, np.dtypes.StringDType):
            values = values.astype(object)
        elif not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder())
    try:
        ids = convert_to_arrow(values)
    except pa.ArrowException, OverflowError, TypeError:
        return _convert_mixed_objects(values, source_name)
    if not isinstance(ids, pa.ChunkedArray):
        return ids
    if ids.num_chunks == 1:
        return ids.chunk(0)
    if ids.type == pa.string():  # Its 32-bit offsets could overflow in the combined array.
        ids = ids.cast(TEXT_TYPE)
    return ids.combine_chunks()


def _convert_mixed_objects(values: Iterable[object], source_name: str) -> pa.Array:
    """Convert objects that have no common Arrow type: text among numbers, or very large ints."""
    for value in values:
        if not isinstance(value, str | int | np.integer):
            raise InputError(
                f"{source_name} has the id {value!r}. Ids must be whole numbers or text."
            ) from None
    return parse_integers(pa.array([str(value) for value in values], TEXT_TYPE))


def _cast_to_id_type(ids: pa.Array, source_name: str) -> pa.Array | None:
    """Return `ids` as one of `ID_TYPES`, or None if their type cannot represent ids."""
    if ids.type == pa.uuid():
        return _format_uuids(ids.storage)
    if ids.type == pa.uint64() and pc.max(ids).as_py() >= INT64_LIMIT:
        return ids
    if pa.types.is_integer(ids.type):
        return ids.cast(pa.int64())
    if pa.types.is_floating(ids.type):
        _check_floats_are_exact(ids, source_name)
        return ids.cast(pa.int64())
    if pa.types.is_decimal(ids.type):
        return parse_integers(ids.cast(pa.decimal128(38, 0)).cast(TEXT_TYPE))
    if "string" in str(ids.type) or "binary" in str(ids.type):
        text = ids.cast(TEXT_TYPE)
        _check_id_length(text, source_name)
        return text
    return None


def _check_floats_are_exact(ids: pa.Array, source_name: str) -> None:
    if abs(ids.to_numpy()).max() >= _EXACT_FLOAT_LIMITS[ids.type.bit_width]:
        raise InputError(
            f"{source_name} has floating-point ids too large to be exact. "
            "Store them as integers or text."
        )


def _check_id_length(ids: pa.Array, source_name: str) -> None:
    max_id_bytes = get_max_id_bytes(ids)
    if max_id_bytes > MAX_ID_BYTES:
        raise LimitError(
            f"{source_name} has an id of {max_id_bytes:,} bytes; the limit is {MAX_ID_BYTES:,}. "
            "Hash such ids."
        )


def _format_uuids(uuids: pa.FixedSizeBinaryArray) -> pa.Array:
    """Return 16-byte values in the canonical form: lowercase hexadecimal in groups 8-4-4-4-12."""
    _, data_buffer = uuids.buffers()
    data = data_buffer.slice(_UUID_BYTES * uuids.offset, _UUID_BYTES * len(uuids))
    digits = np.frombuffer(data.to_pybytes().hex().encode(), np.uint8).reshape(len(uuids), -1)
    characters = np.insert(digits, _UUID_HYPHEN_OFFSETS, ord("-"), axis=1)
    offsets = characters.shape[1] * np.arange(len(uuids) + 1, dtype=np.int64)
    return build_text_array(offsets, characters.ravel())
