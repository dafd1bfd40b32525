"""Detection of a node list's layout. Its lines may have one field, and its ids may have spaces."""

from collections.abc import Sequence

from dask_graphon.errors import InputError
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.text.comments import ANY_COMMENT_PATTERN, UNAMBIGUOUS_COMMENT_PATTERN
from dask_graphon.readers.text.header import MAX_TITLE_ROWS, WORD_PATTERN, Header
from dask_graphon.readers.text.ids import detect_id_formats
from dask_graphon.readers.text.layout import Layout, is_exported_table
from dask_graphon.readers.text.sample_rows import RowSample, are_integers
from dask_graphon.readers.text.separators import split_by_best_separator


def detect_node_list_layout(
    lines: Sequence[str], schema: EdgeSchema, source_name: str
) -> Layout | None:
    """Return the layout of the node list that starts with `lines`, or None if it has no rows."""
    sample = split_by_best_separator(lines, UNAMBIGUOUS_COMMENT_PATTERN, schema, source_name)
    if not sample.rows:
        return None
    field_count = sample.field_count
    if _is_single_column(sample):
        sample = RowSample.from_lines(lines, "\t", UNAMBIGUOUS_COMMENT_PATTERN)
        field_count = 1
    header = _find_header(sample, field_count, schema, source_name)
    if field_count > 1 and header.names is None:
        _check_first_column_has_ids(sample, source_name)

    column_indices = schema.select_column_indices(header.names or range(field_count), source_name)
    data_rows = sample.rows[header.first_data_row :]
    ids = [row[column_indices[0]] for row in data_rows if len(row) == field_count]
    skipped_line_count = sample.count_lines_before(header.first_data_row)
    return Layout(
        separator=sample.separator,
        field_count=field_count,
        column_indices=column_indices,
        skipped_line_count=skipped_line_count,
        comment_pattern=ANY_COMMENT_PATTERN if are_integers(ids) else UNAMBIGUOUS_COMMENT_PATTERN,
        header=header.names,
        id_formats=detect_id_formats([ids]),
        has_escaped_formulas=is_exported_table(header.names, lines[skipped_line_count:]),
    )


def _is_single_column(sample: RowSample) -> bool:
    """Return whether each line is one id. A space is a separator only after an integer."""
    if sample.field_count == 1:
        return True
    data_rows = sample.rows[2:] or sample.rows  # The first two may be a title and a header.
    return sample.separator == " " and not are_integers(row[0] for row in data_rows)


def _find_header(
    sample: RowSample, field_count: int, schema: EdgeSchema, source_name: str
) -> Header:
    for index, row in enumerate(sample.rows[:MAX_TITLE_ROWS]):
        first_field = row[0]
        later_values = [later_row[0] for later_row in sample.rows[index + 1 :]]
        precedes_integers = bool(later_values) and are_integers(later_values)
        is_full_row = len(row) == field_count
        has_unnamed_index = field_count > 1 and not first_field
        if is_full_row and (schema.recognize_id_columns(row) or has_unnamed_index):
            if index > 0 and field_count == 1 and not precedes_integers:
                raise InputError(
                    f"Cannot tell whether {first_field!r} in {source_name} is a header or an id. "
                    "Put a header such as 'node' on the first line."
                )
            return Header(index + 1, row)
        if precedes_integers and WORD_PATTERN.fullmatch(first_field):
            return Header(index + 1, row)
        may_be_title = not is_full_row or " " in first_field or not all(row)
        if not may_be_title:
            break
    return Header(0, None)


def _check_first_column_has_ids(sample: RowSample, source_name: str) -> None:
    """Raise an InputError unless the first of several unnamed columns is clearly the ids."""
    row_count = len(sample.rows)
    has_distinct_values = row_count > 1 and len({row[0] for row in sample.rows}) == row_count
    if sample.separator == " " or not has_distinct_values:
        raise InputError(
            f"Cannot tell which fields of {source_name} are ids. "
            "Put one id on each line, below the header 'node'."
        )
