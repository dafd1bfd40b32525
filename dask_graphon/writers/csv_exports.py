"""Recognition of exported CSV files, which are plain CSV and so carry no marker.

An export has one of a few exact headers, and its rows are in the format of Arrow's CSV writer:
text is always quoted, numbers are in their shortest form, and every line ends in a line feed.
"""

import csv
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

import numpy as np

from dask_graphon.storage.path import StoragePath

_SAMPLE_BYTES = 1 << 20
# A sample ends inside a row, which is far shorter than a tenth of the sample.
_MIN_PARSED_SAMPLE_BYTES = 0.9 * _SAMPLE_BYTES
_MIN_ESTIMATE_DIGITS = 5  # 99.9% of float32 values need at least this many significant digits
_MAX_PROBABILITY_FLOOR = 0.01  # LinkPredictor clips at 1% of the density, often a round number
_TEXT = r'"(?:[^"]|"")*+"'
_INTEGER = r"0|-?[1-9]\d*"
_FLOAT = r"-?(?:0|[1-9]\d*)(?:\.\d*[1-9])?(?:e[+-]\d+)?|nan|-?inf"
_PROBABILITY = r"-?0|1|0\.\d*[1-9]|[1-9](?:\.\d*[1-9])?e-\d+|nan|"
_FIELD_PATTERNS = {
    "src": f"{_TEXT}|{_INTEGER}",
    "dst": f"{_TEXT}|{_INTEGER}",
    "node": f"{_TEXT}|{_INTEGER}",
    "probability": _PROBABILITY,
    "weight": _FLOAT,
    "rank": r"[1-9]\d*",
    "label": f"{_TEXT}|{_FLOAT}|true|false|",
    "label_probability": _PROBABILITY,
    "community": r"0|[1-9]\d*",
    "embedding": _FLOAT,
    "p": _PROBABILITY,
}
_HEADER_PATTERN = re.compile(
    r"(?:src,dst,(?:probability|weight)(?:,rank)?(?:,label,label_probability)?"
    r'|src,dst,label(?:,p_[^,"\r\n]*|,"p_(?:[^"]|"")*+")+'
    r"|node(?:,embedding_\d+)+"
    r"|node,community)\n"
)
# Users' own files often have exactly these columns.
_COMMON_COLUMNS = (["src", "dst", "weight"], ["node", "community"])


def read_export_columns(file: StoragePath) -> list[str]:
    """Return the column names of `file`, or an empty list if no export has its header."""
    columns, _ = _parse_header(_read_text(file, 0))
    return columns


def is_csv_export(file: StoragePath, new_columns: Sequence[str] | None) -> bool:
    """Return whether `file` is an export, judging by its first and last megabyte.

    `new_columns` are the columns of the export that would replace it, or None if not yet known.
    """
    size = file.fs.size(file.path)
    head = _read_text(file, 0)
    columns, offset = _parse_header(head)
    if not columns:
        return False
    row_pattern = ",".join(f"({_get_field_pattern(column)})" for column in columns) + "\n"
    row_regex = re.compile(row_pattern)
    rows = []
    while match := row_regex.match(head, offset):
        rows.append(match.groups())
        offset = match.end()
    if size <= _SAMPLE_BYTES:
        is_well_formed = offset == size
    else:
        tail = _read_text(file, size - _SAMPLE_BYTES)
        has_valid_tail = re.search(rf"\n{row_pattern}\Z", tail) is not None
        is_well_formed = has_valid_tail and offset > _MIN_PARSED_SAMPLE_BYTES
    return is_well_formed and (not rows or _has_exported_values(columns, rows, new_columns))


def _has_exported_values(
    columns: list[str],
    rows: list[tuple[str, ...]],
    new_columns: Sequence[str] | None,
) -> bool:
    """Return whether well-formed `rows` have values that an export would, unlike a user's file."""
    # Other writers quote the header too, or only the fields that need it.
    id_fields = rows[0][:2]
    if any(re.fullmatch(r'"[^",\r\n]*"', field) for field in id_fields):
        return True
    value_column = columns[-1]
    if columns in _COMMON_COLUMNS and new_columns is not None and value_column not in new_columns:
        return False
    if columns == ["node", "community"]:
        node_ids = [int(node) for node, _ in rows if not node.startswith('"')]
        return all(previous < current for previous, current in pairwise(node_ids))
    if columns in (["src", "dst", "probability"], ["src", "dst", "weight"]):
        value_fields = [value for _, _, value in rows]
        return _are_estimates(value_fields, is_weight=value_column == "weight")
    return True


def _are_estimates(fields: list[str], *, is_weight: bool) -> bool:
    """Return whether `fields` are computed values, as opposed to counts or rounded scores."""
    clipped_values = {"", "nan", "0", "-0"} if is_weight else {"", "nan", "0", "-0", "1"}
    values = set(fields) - clipped_values
    if is_weight:
        with np.errstate(over="ignore"):
            if any(float(str(np.float32(value))) != float(value) for value in values):
                return False
    elif len(values) == 1 and float(min(values)) <= _MAX_PROBABILITY_FLOOR:
        return True
    digit_counts = [len(Decimal(value).normalize().as_tuple().digits) for value in values]
    return not values or max(digit_counts) >= _MIN_ESTIMATE_DIGITS


def _get_field_pattern(column: str) -> str:
    prefix, _, _ = column.partition("_")  # as in "embedding_3" and "p_cat"
    return _FIELD_PATTERNS.get(column) or _FIELD_PATTERNS[prefix]


def _parse_header(text: str) -> tuple[list[str], int]:
    """Return the columns of an export's header and the offset of its first row."""
    match = _HEADER_PATTERN.match(text)
    if match is None:
        return [], 0
    return next(csv.reader([match.group()])), match.end()


def _read_text(file: StoragePath, offset: int) -> str:
    """Return a sample from `offset`, decoded so that one character is one byte."""
    with file.open_reader() as stream:
        stream.seek(offset)
        return stream.read(_SAMPLE_BYTES).decode("latin-1")
