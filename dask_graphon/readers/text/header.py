"""Heuristics that classify the first rows of an edge list as titles, a header, or edges."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dask_graphon.errors import InputError
from dask_graphon.readers.column_lookup import find_column, is_column_name
from dask_graphon.readers.column_names import find_matching_pair, is_entity_name
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.text.sample_rows import (
    INTEGER_PATTERN,
    Fields,
    RowSample,
    starts_with_integers,
)

MAX_TITLE_ROWS = 10
ROWS_SEARCHED_AFTER_TITLES = 3
# A column name may end in a number, whereas an id such as B00X has digits anywhere.
WORD_PATTERN = re.compile(r"\D+(\d+\W*)?")

_NUMBER_PATTERN = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")
# This matches names such as `source`, but not `node1` or `u`, which are also common ids.
_UNLIKELY_ID_PATTERN = re.compile(r"(?!node|vertex|id)\D{2,}")
_NULL_WORDS = ("", "na", "n/a", "nan", "null", "none")
_MIN_LONG_ID_LENGTH = 12
# The row 0,1 is suspect if at least this many rows follow it, all with ids of at least this value.
_MIN_LARGE_ID_ROWS = 20
_MIN_LARGE_ID = 100


class Header(NamedTuple):
    """The result of header detection."""

    first_data_row: int  # This is the number of rows that hold titles and the header.
    names: Fields | None


def find_header(
    sample: RowSample, schema: EdgeSchema, source_name: str, *, has_header: bool | None
) -> Header:
    """Return where the edges start, and the column names. If `has_header` is None, infer it."""
    if has_header is False:
        return Header(0, None)
    rows = sample.rows
    is_required = bool(has_header)
    title_count = _count_title_rows(sample)
    header = _find_known_header(rows, title_count, schema, source_name, is_required=is_required)
    if header is None:
        header = _find_header_above_integers(
            rows, title_count, source_name, is_required=is_required
        )
    if header is not None:
        return header

    first_row, *later_rows = rows[title_count:]
    if is_required or _is_header(first_row, later_rows, source_name):
        return Header(title_count + 1, first_row)
    # Without a header to mark their end, titles are only recognized above rows of integers.
    return Header(title_count if starts_with_integers(first_row) else 0, None)


def _count_title_rows(sample: RowSample) -> int:
    field_count = sample.field_count
    max_count = min(MAX_TITLE_ROWS, len(sample.rows) - 1)
    title_count = 0
    while title_count < max_count and _is_title(sample.rows[title_count], field_count):
        title_count += 1
    return title_count


def _is_title(row: Fields, field_count: int) -> bool:
    has_other_length = len(row) not in (field_count, field_count - 1)
    non_empty_count = sum(1 for field in row if field)
    return (has_other_length or non_empty_count < 2) and not INTEGER_PATTERN.fullmatch(row[0])


def _find_known_header(
    rows: list[Fields], title_count: int, schema: EdgeSchema, source_name: str, *, is_required: bool
) -> Header | None:
    """Return the first row with the column names that the user gave, or with standard names."""
    for index, row in enumerate(rows[: title_count + ROWS_SEARCHED_AFTER_TITLES]):
        if schema.is_header(row):
            if is_required or _has_attribute_name(row, schema):
                return Header(index + 1, row)
            # Concatenated files repeat their header.
            later_rows = [later_row for later_row in rows[index + 1 :] if later_row != row]
            if not any(_resembles_edge(candidate, later_rows) for candidate in rows[: index + 1]):
                return Header(index + 1, row)
            # An example is source,target above an edge of a node whose id is "source".
            if all(_UNLIKELY_ID_PATTERN.fullmatch(field.lower()) for field in row[:2]):
                raise _make_ambiguous_row_error(row, source_name)
        if starts_with_integers(row):
            break
    return None


def _has_attribute_name(row: Fields, schema: EdgeSchema) -> bool:
    names = filter(is_column_name, schema.attribute_columns.values())
    return any(find_column(row, name) is not None for name in names)


def _find_header_above_integers(
    rows: list[Fields], title_count: int, source_name: str, *, is_required: bool
) -> Header | None:
    """Handle rows of text that are followed only by edges with integer ids."""
    searched_indices = range(title_count, min(MAX_TITLE_ROWS, len(rows)))
    integer_indices = (index for index in searched_indices if starts_with_integers(rows[index]))
    first_edge_index = next(integer_indices, title_count)
    text_row_count = first_edge_index - title_count
    edge_rows = rows[first_edge_index:]
    if text_row_count == 0 or len(edge_rows) < 2 or not all(map(starts_with_integers, edge_rows)):
        return None
    last_text_row = rows[first_edge_index - 1]
    if is_required:
        return Header(first_edge_index, last_text_row)
    # The first row is either a title with as many fields as an edge, or an edge with text ids.
    leading_fields = rows[title_count][:2]
    if all(leading_fields) and (text_row_count > 1 or _has_number(leading_fields)):
        raise _make_ambiguous_row_error(last_text_row, source_name)
    return None


def _is_header(row: Fields, later_rows: list[Fields], source_name: str) -> bool:
    """Return whether a row without known names is a header. Raise if that is ambiguous."""
    ids = row[:2]
    later_ids = {field for later_row in later_rows for field in later_row[:2]}
    # pandas numbers the columns that have no names, and leaves the index column's name empty.
    positions = [str(index) for index in range(len(row))]
    if len(row) > 2 and row == ["", *positions[:-1]]:
        return True
    if later_rows and row == positions and later_ids.isdisjoint(ids):
        return _is_positional_header(row, later_ids, len(later_rows), source_name)
    if _has_number(ids):
        return False
    if not later_rows:
        return all(map(_is_entity_word, ids))

    numeric_indices = [index for index in range(len(row)) if _names_numbers(row, index, later_rows)]
    if any(index >= len(ids) for index in numeric_indices):
        return True
    if _resembles_edge(row, later_rows):
        if later_ids.isdisjoint(ids) and _is_numbered_pair(ids):
            raise _make_ambiguous_row_error(row, source_name)
        return False
    if numeric_indices or _has_column_names(row):
        return True
    if _has_number(row) or _have_fixed_length([*ids, *later_ids]):
        return False
    raise _make_ambiguous_row_error(row, source_name)


def _is_positional_header(
    row: Fields, later_ids: set[str], later_row_count: int, source_name: str
) -> bool:
    """Return whether the row 0,1 holds column positions, given that no later edge has those ids."""
    if not any(map(_NUMBER_PATTERN.fullmatch, later_ids)):
        return True
    if later_row_count >= _MIN_LARGE_ID_ROWS and all(map(_is_large_integer, later_ids)):
        raise _make_ambiguous_row_error(row, source_name)
    return False


def _is_large_integer(field: str) -> bool:
    return INTEGER_PATTERN.fullmatch(field) is not None and int(field) >= _MIN_LARGE_ID


def _has_number(fields: Sequence[str]) -> bool:
    return any(map(_NUMBER_PATTERN.fullmatch, fields))


def _names_numbers(row: Fields, column_index: int, later_rows: list[Fields]) -> bool:
    """Return whether a field of `row` is a word, and all fields below it are numbers."""
    name = row[column_index]
    is_word = WORD_PATTERN.fullmatch(name) and not _NUMBER_PATTERN.fullmatch(name)
    if not is_word or name.lower() in _NULL_WORDS:
        return False
    column = [later_row[column_index] for later_row in later_rows if len(later_row) > column_index]
    return bool(column) and all(map(_NUMBER_PATTERN.fullmatch, column))


def _resembles_edge(row: Fields, later_rows: list[Fields]) -> bool:
    """Return whether a row's ids recur later, or differ from later ids only in their digits."""
    ids = row[:2]
    later_ids = {field for later_row in later_rows for field in later_row[:2] if field}
    if not later_ids.isdisjoint(ids):
        return True
    later_templates = set(map(_mask_digits, later_ids))
    return len(ids) == 2 and all(_mask_digits(field) in later_templates for field in ids)


def _mask_digits(field: str) -> str:
    return re.sub(r"\d+", "0", field)


def _is_numbered_pair(fields: Fields) -> bool:
    """Return whether two fields are like protein1 and protein2, which could be names or ids."""
    stem = fields[0][:-1]
    return stem.isalpha() and fields == [f"{stem}1", f"{stem}2"]


def _is_entity_word(field: str) -> bool:
    return is_entity_name(field) and not re.search(r"\d", field)


def _has_column_names(row: Fields) -> bool:
    """Return whether a row has names such as customer_id and article_id, or gene1 and gene2."""
    entity_count = sum(1 for field in row if _is_entity_word(field))
    return entity_count >= 2 or find_matching_pair(row) is not None


def _have_fixed_length(ids: Sequence[str]) -> bool:
    """Return whether the ids are all single letters, or long codes of one length such as UUIDs.

    Short codes do not count, because a column name often has the same length by coincidence.
    """
    lengths = set(map(len, ids))
    if len(lengths) != 1:
        return False
    length = lengths.pop()
    return length <= 1 or length >= _MIN_LONG_ID_LENGTH


def _make_ambiguous_row_error(row: Fields, source_name: str) -> InputError:
    return InputError(
        f"Cannot tell whether the row {row} of {source_name} is a header or an edge. "
        "Specify header=True or False (--header or --no-header)."
    )
