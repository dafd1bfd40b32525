"""Id columns of text files, in which integers may be written as 7.0 or 1e+05, and nulls as NA."""

import re
from collections.abc import Sequence
from decimal import Decimal
from enum import Enum, auto

import pyarrow as pa
import pyarrow.compute as pc

from dask_graphon.errors import InputError
from dask_graphon.readers.ids import TEXT_TYPE, parse_integers

# R, pandas, SQL dumps and spreadsheets write a null in these ways.
_NULL = r"(?i:na|n/a|#n/a|nan|null|none|<na>|\\N)"
_INTEGER = r"[+-]?[0-9]+"
_TRAILING_ZEROS = r"(-?[0-9]+)\.0+"
_SCIENTIFIC = r"-?[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}"
_MAX_EXACT_INTEGER = 2**53
_MAX_SHORT_MANTISSA_DIGITS = 4  # Spreadsheets and %g round to five digits or more.


class IdFormat(Enum):
    """The type of the ids in a column's first rows."""

    NAMES = auto()
    INTEGERS = auto()


def detect_id_formats(columns: Sequence[Sequence[str]]) -> tuple[IdFormat, ...]:
    """Return the format of each id column. A column of nulls alone follows the other column."""
    integer_form = re.compile(f"{_INTEGER}|{_TRAILING_ZEROS}|{_SCIENTIFIC}")
    non_null_columns = [
        [value for value in column if value and not re.fullmatch(_NULL, value)]
        for column in columns
    ]
    all_values = [value for column in non_null_columns for value in column]
    formats = []
    for column in non_null_columns:
        values = column or all_values
        is_integer = bool(values) and all(map(integer_form.fullmatch, values))
        formats.append(IdFormat.INTEGERS if is_integer else IdFormat.NAMES)
    return tuple(formats)


def parse_ids(text: pa.Array, id_format: IdFormat, source_name: str) -> pa.Array:
    """Return a column as integers if all of its values are, and otherwise as text."""
    ids = parse_integers(text)
    if ids.type != TEXT_TYPE or id_format is IdFormat.NAMES:
        return ids
    text = pc.replace_substring_regex(text, f"^{_TRAILING_ZEROS}$", r"\1")
    is_scientific = pc.match_substring_regex(text, f"^{_SCIENTIFIC}$")
    if pc.any(is_scientific).as_py():
        values = text.filter(is_scientific).dictionary_encode()
        integers = [
            _expand_scientific(value, source_name) for value in values.dictionary.to_pylist()
        ]
        text = pc.replace_with_mask(
            text, is_scientific, pa.array(integers, TEXT_TYPE).take(values.indices)
        )
    _check_no_nulls(text, source_name)
    return parse_integers(text)


def _check_no_nulls(text: pa.Array, source_name: str) -> None:
    non_integers = text.filter(pc.invert(pc.match_substring_regex(text, f"^{_INTEGER}$")))
    if pc.all(pc.match_substring_regex(non_integers, f"^{_NULL}$")).as_py():
        raise InputError(
            f"{source_name} has a null id, written as {non_integers[0].as_py()} among integers. "
            "Drop those rows, or fill in their ids."
        )


def _expand_scientific(text: str, source_name: str) -> str:
    """Return the integer that `text` stands for, unless its writer may have rounded it."""
    number = Decimal(text.replace(",", "."))
    digit_count = len(number.as_tuple().digits)
    has_every_digit = digit_count > number.adjusted()
    # R chooses this notation only where it is exact and shorter.
    is_from_r = "e" in text and digit_count <= _MAX_SHORT_MANTISSA_DIGITS
    is_exact = number == int(number) and abs(number) < _MAX_EXACT_INTEGER
    if not (is_exact and (has_every_digit or is_from_r)):
        raise InputError(
            f"{source_name} has the id {text} among integers, which may have lost digits. "
            "Write the ids as integers."
        )
    return str(int(number))
