"""Detection of the field separator from the first lines of a file."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dask_graphon.errors import InputError
from dask_graphon.readers.dialect import DOUBLE_COLON, SEPARATORS, TextDialect
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.text.comments import ANY_COMMENT_PATTERN
from dask_graphon.readers.text.sample_rows import (
    ATTRIBUTE_DICTIONARY_PATTERN,
    RowSample,
    select_data_lines,
    starts_with_integers,
)

_DOUBLE_COLON_ROW_PATTERN = re.compile(r"[^\s,;|:]+::[^\s,;|:]+(::|\s*$)")
# Commas after the ids, in NetworkX's attributes or in a decimal number, are not separators.
_SPACE_SEPARATED_ROW_PATTERN = re.compile(
    rf"[^\s,;|]+ +[^\s,;|]+({ATTRIBUTE_DICTIONARY_PATTERN}| +-?\d+,\d+ *)"
)
_HEADER_SEARCH_ROWS = 3


class _SeparatorScore(NamedTuple):
    """How well a separator fits a sample. Scores are compared field by field, in this order."""

    has_regular_rows: bool  # A regular row has the most common length, and at least two fields.
    integer_row_count: int
    weighted_row_count: int


def is_double_colon_separated(lines: Sequence[str], dialect: TextDialect) -> bool:
    """Return whether `::` is the separator, rather than a part of ids such as fe80::1."""
    if dialect.separator:
        return dialect.separator == DOUBLE_COLON
    data_lines = select_data_lines(lines, ANY_COMMENT_PATTERN).values()
    match_count = sum(1 for line in data_lines if _DOUBLE_COLON_ROW_PATTERN.match(line))
    return 2 * match_count > len(data_lines) and not any("\t" in line for line in data_lines)


def split_by_best_separator(
    lines: Sequence[str], comment_pattern: str, schema: EdgeSchema, source_name: str
) -> RowSample:
    """Split `lines` by the user's separator, or else by the one that gives most regular rows."""
    if schema.dialect.separator:
        return RowSample.from_lines(lines, schema.dialect.separator, comment_pattern)
    data_lines = select_data_lines(lines, comment_pattern).values()
    match_count = sum(1 for line in data_lines if _SPACE_SEPARATED_ROW_PATTERN.fullmatch(line))
    if 2 * match_count > len(data_lines):
        return RowSample.from_lines(lines, " ", comment_pattern)

    candidates = [
        RowSample.from_lines(lines, separator, comment_pattern)
        for separator in SEPARATORS
        if separator == " " or any(separator in line for line in data_lines)
    ]
    best, *alternatives = sorted(candidates, key=_score_separator, reverse=True)
    if not _is_conclusive(best, schema):
        for alternative in alternatives:
            _check_not_ambiguous(best, alternative, source_name)
    return best


def _score_separator(sample: RowSample) -> _SeparatorScore:
    field_count = sample.field_count
    regular_rows = [row for row in sample.rows if len(row) == field_count and field_count >= 2]
    weighted_row_count = len(regular_rows)
    if sample.separator == " ":  # Names and titles contain spaces, so any other separator wins.
        weighted_row_count //= 2
    return _SeparatorScore(
        has_regular_rows=bool(regular_rows),
        integer_row_count=sum(1 for row in regular_rows if starts_with_integers(row)),
        weighted_row_count=weighted_row_count,
    )


def _is_conclusive(sample: RowSample, schema: EdgeSchema) -> bool:
    """Return whether the best separator can be accepted without examining the alternatives."""
    return (
        schema.is_node_list
        or sample.separator == "\t"
        or _score_separator(sample).integer_row_count > 0
        or any(map(schema.is_header, sample.rows[:_HEADER_SEARCH_ROWS]))
    )


def _check_not_ambiguous(best: RowSample, alternative: RowSample, source_name: str) -> None:
    """Raise an InputError if `alternative` resembles an edge list at least as much as `best`."""
    row_lengths = set(map(len, alternative.rows))
    is_table = len(alternative.rows) > 1 and len(row_lengths) == 1 and alternative.field_count > 1
    if not is_table:
        return
    shared_id_count = _count_shared_ids(best)
    # Ids such as TP53|7157 contain a vertical bar.
    may_split_ids = best.separator == "|" and shared_id_count == 0
    if may_split_ids or _count_shared_ids(alternative) > shared_id_count:
        raise InputError(
            f"The fields of {source_name} could be separated by {best.separator!r} or by "
            f"{alternative.separator!r}. Specify the separator with separator= (--separator)."
        )


def _count_shared_ids(sample: RowSample) -> int:
    """Return the number of values that occur in both of the first two columns, as node ids do."""
    first_column = {row[0] for row in sample.rows}
    second_column = {row[1] for row in sample.rows if len(row) > 1}
    return len(first_column & second_column)
