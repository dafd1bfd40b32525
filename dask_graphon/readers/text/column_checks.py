"""Checks that the first rows of a text file agree with the default choice of id columns."""

import re
from collections.abc import Sequence
from itertools import pairwise

from dask_graphon.errors import InputError
from dask_graphon.readers.text.sample_rows import are_integers

type TextColumn = Sequence[str]

_FRACTION = re.compile(r"[+-]?\d*[.,]\d*[1-9]\d*([eE]-\d+)?")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_ZERO = re.compile(r"0([.,]0*)?([eE][+-]?0+)?")
_ZERO_OR_ONE = re.compile(r"[01]([.,]0*)?([eE][+-]?0+)?")
_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.](19|20)\d\d)([T ]\d\d?:.*)?")
_UNIX_SECONDS = range(6 * 10**8, 2 * 10**9 + 5 * 10**8)
# If two columns have this fraction of their distinct values in common, they may be one id space.
_MIN_OVERLAP = 0.2
_MIN_PATH_OVERLAP = 0.8
_MIN_NUMERIC_RELATION_ROWS = 50
_MIN_CONCLUSIVE_MATRIX_SIZE = 6
_UNIX_SECONDS_DIGITS = 10
_UNIX_TIME_LENGTHS = (9, 10, 13)  # The longest is in milliseconds.
_MAX_RATING_LEVELS = 12


def check_not_matrix(
    rows: Sequence[Sequence[str]], header: Sequence[str] | None, source_name: str
) -> None:
    """Raise an InputError if the rows are those of a dense matrix, or of a transposed edge list."""
    columns = list(zip(*rows, strict=True))
    if _is_transposed(columns):
        raise InputError(
            f"{source_name} has shape ({len(rows)}, {len(columns)}), but an edge list has shape "
            "(m, 2). Transpose it, or choose the id columns with columns= (--columns)."
        )
    if _is_matrix(columns, header):
        raise InputError(
            f"{source_name} looks like a matrix, not an edge list. Save it as Matrix Market or "
            "SciPy's .npz, or choose the id columns with columns= (--columns)."
        )


def check_id_columns(columns: Sequence[TextColumn], source_name: str) -> None:
    """Raise an InputError if the first two of up to three columns evidently do not hold ids."""
    cause = _find_contradiction(columns[0], columns[1], columns[2:])
    if cause:
        raise InputError(
            f"Cannot tell the id columns of {source_name}: {cause}, as in "
            f"{[column[0] for column in columns]}. Choose them with columns= (--columns), by name "
            "or by position from 0."
        )


def _matches_all(pattern: re.Pattern[str], column: TextColumn) -> bool:
    return all(map(pattern.fullmatch, column))


def _is_transposed(columns: Sequence[TextColumn]) -> bool:
    row_count = len(columns[0])
    is_wide = row_count in (2, 3) and len(columns) > 2 * row_count
    return is_wide and all(are_integers(column[:2]) for column in columns)


def _is_matrix(columns: Sequence[TextColumn], header: Sequence[str] | None) -> bool:
    """Return whether the columns form a numeric matrix, whose first column may be row names."""
    first_column = columns[0]
    row_count = len(first_column)
    if row_count < 3 or len(columns) < 3:
        return False
    if not all(_matches_all(_NUMBER, column) for column in columns[1:]):
        return False
    if header is not None and list(header[1 : row_count + 1]) == list(first_column):
        return True
    has_row_names = not _matches_all(_NUMBER, first_column)
    if has_row_names and len(set(first_column)) < row_count:
        return False
    if has_row_names and header is not None and not header[0]:
        return True
    entries = columns[1:] if has_row_names or len(columns) > 3 else columns
    if all(_matches_all(_ZERO_OR_ONE, column) for column in entries):
        return True
    if not has_row_names and row_count == len(columns):
        diagonal = {column[index] for index, column in enumerate(columns)}
        return len(diagonal) == 1 or row_count >= _MIN_CONCLUSIVE_MATRIX_SIZE
    # A column of ids is not mostly zeros unless the list is sorted by it.
    zero_counts = [sum(1 for value in column if _ZERO.fullmatch(value)) for column in columns[1:]]
    is_wide = len(columns) >= _MIN_CONCLUSIVE_MATRIX_SIZE
    return is_wide and all(2 * count > row_count for count in zero_counts[:3])


def _find_contradiction(
    first: TextColumn, second: TextColumn, others: Sequence[TextColumn]
) -> str | None:
    """Return why the first two columns are not the ids, or None if nothing suggests so."""
    if _matches_all(_DATE, first) or _matches_all(_DATE, second):
        return "one of the default columns holds dates"
    if not others:
        return None
    third = others[0]
    if _holds_fractions(first, second) or _holds_fractions(second, first):
        return "one of the first two columns holds fractions"
    if len(first) < 3 or any(map(_FRACTION.fullmatch, third)) or _matches_all(_DATE, third):
        return None
    if _is_relation_column(second, first, third):
        return "the second column looks like a relation between the first and the third"
    shares_no_ids = set(first).isdisjoint(second)
    if (
        shares_no_ids
        and len(set(second) & set(third)) > 1
        and _compute_overlap(second, third) > _MIN_OVERLAP
    ):
        return "the second and third columns share ids, but the first does not"
    if len(first) > _MAX_RATING_LEVELS and len(set(third)) > _MAX_RATING_LEVELS:
        if _is_row_number_column(first, second):
            return "the first column looks like a row number"
        if _holds_sorted_times(first) and not any(map(_is_unix_time, second)):
            return "the first column looks like a time"
    return None


def _holds_fractions(column: TextColumn, other_column: TextColumn) -> bool:
    has_fraction = _matches_all(_NUMBER, column) and any(map(_FRACTION.fullmatch, column))
    return has_fraction and not any(map(_FRACTION.fullmatch, other_column))


def _compute_overlap(first: TextColumn, second: TextColumn) -> float:
    return len(set(first) & set(second)) / max(len(set(first)), len(set(second)))


def _is_relation_column(middle: TextColumn, heads: TextColumn, tails: TextColumn) -> bool:
    """Return whether the rows are triples such as (ann, knows, bo), with few relations."""
    relation_count = len(set(middle))
    tail_count = len(set(tails))
    if _matches_all(_NUMBER, middle):
        is_small_set = len(middle) >= _MIN_NUMERIC_RELATION_ROWS and 5 * relation_count < tail_count
        return is_small_set and _compute_overlap(heads, tails) > _MIN_OVERLAP
    if not set(heads).isdisjoint(middle):
        return False
    shares_ids = not set(heads).isdisjoint(tails)
    if _matches_all(_NUMBER, tails):  # They may be counts that coincide with ids.
        return shares_ids and 2 * relation_count < tail_count
    return shares_ids or (
        4 * relation_count <= tail_count and not any(" " in tail for tail in tails)
    )


def _is_row_number_column(column: TextColumn, next_column: TextColumn) -> bool:
    if not are_integers(column):
        return False
    is_consecutive = all(int(later) - int(earlier) == 1 for earlier, later in pairwise(column))
    # A path or a ring also has consecutive sources, but each of them is a target once.
    is_path = (
        len(set(next_column)) == len(next_column)
        and _compute_overlap(column, next_column) > _MIN_PATH_OVERLAP
    )
    return is_consecutive and not is_path


def _is_unix_time(value: str) -> bool:
    if len(value) not in _UNIX_TIME_LENGTHS or not value.isdecimal():
        return False
    return int(value[:_UNIX_SECONDS_DIGITS]) in _UNIX_SECONDS


def _holds_sorted_times(column: TextColumn) -> bool:
    if not all(map(_is_unix_time, column)):
        return False
    is_sorted = all(int(earlier) <= int(later) for earlier, later in pairwise(column))
    return is_sorted and 2 * len(set(column)) > len(column)
