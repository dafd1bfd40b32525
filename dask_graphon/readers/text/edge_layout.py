"""Detection of an edge list's layout from its first lines."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dask_graphon.errors import InputError
from dask_graphon.readers.column_lookup import find_column, is_column_name
from dask_graphon.readers.column_names import find_matching_pair, is_entity_name
from dask_graphon.readers.dialect import DOUBLE_COLON
from dask_graphon.readers.partition_keys import PartitionKeys
from dask_graphon.readers.schema import Column, EdgeSchema
from dask_graphon.readers.text.column_checks import check_id_columns, check_not_matrix
from dask_graphon.readers.text.comments import (
    ANY_COMMENT_PATTERN,
    COMMENT_MARKERS,
    UNAMBIGUOUS_COMMENT_PATTERN,
    build_comment_pattern,
    make_ambiguous_comment_error,
)
from dask_graphon.readers.text.header import Header
from dask_graphon.readers.text.header_names import is_header_with_id_key, resolve_header
from dask_graphon.readers.text.ids import detect_id_formats
from dask_graphon.readers.text.layout import Layout, is_exported_table
from dask_graphon.readers.text.sample_rows import (
    Fields,
    RowSample,
    are_integers,
    starts_with_integers,
)
from dask_graphon.readers.text.separators import is_double_colon_separated, split_by_best_separator
from dask_graphon.readers.text.size_lines import count_size_lines

_JSON_START_PATTERN = re.compile(r'\s*(\[\s*[\[{"]|\{\s*"|[\[{]\s*$)')
_TRAILING_DICTIONARY_PATTERN = re.compile(r"\{.*\}\s*$")


@dataclass(frozen=True)
class _SampleTable:
    """The sampled edges as a table, whose columns are the stored ones and then partition keys."""

    rows: list[Fields]  # Only the rows with `field_count` fields are included.
    field_count: int
    header: Fields | None
    stored_names: list[Column]  # This includes a column that holds attribute dictionaries.
    dictionary_key: str | None
    partition_keys: PartitionKeys

    @property
    def column_names(self) -> list[Column]:
        return [*self.stored_names, *self.partition_keys]

    def get_column(self, index: int) -> list[str]:
        """Return the sampled values of a column. A partition key has only one."""
        if index < len(self.stored_names):
            return [row[index] for row in self.rows if index < len(row)]
        key_values = list(self.partition_keys.values())
        return [key_values[index - len(self.stored_names)] or ""]


def detect_edge_layout(
    lines: Sequence[str],
    schema: EdgeSchema,
    source_name: str,
    first_layout: Layout | None,
    partition_keys: PartitionKeys,
    count_file_rows: Callable[[], int],
) -> Layout | None:
    """Return the layout of the edge list that starts with `lines`, or None if it has no rows.

    `first_layout` belongs to the input's first file, of which this file may be a continuation.
    `count_file_rows` returns the number of lines in the whole file that start with a digit.
    """
    has_double_colons = is_double_colon_separated(lines, schema.dialect)
    if has_double_colons:
        lines = [line.replace(DOUBLE_COLON, "\t") for line in lines]
        schema = replace(schema, dialect=replace(schema.dialect, separator="\t"))
    sample = _split_rows(lines, schema, source_name)
    if not sample.rows:
        return None
    if _JSON_START_PATTERN.match(lines[sample.line_indices[0]]):
        raise InputError(f"{source_name} looks like JSON. Convert it to CSV or Parquet.")
    if schema.dialect.has_header is None and first_layout is None:
        size_line_count = count_size_lines(sample.rows, sample.field_count, count_file_rows)
        sample = sample.drop_leading_rows(size_line_count)

    first_row = sample.rows[0]
    if is_header_with_id_key(first_row, partition_keys, schema):
        header = Header(1, first_row)
        if len(first_row) == 1:  # A single column of names may contain any other separator.
            sample = RowSample.from_lines(lines, "\t", UNAMBIGUOUS_COMMENT_PATTERN)
    else:
        header = resolve_header(sample, schema, first_layout, source_name)

    table = _build_table(sample, header, partition_keys, schema)
    column_indices = _select_columns(table, schema, first_layout, source_name)
    layout = _build_layout(sample, header, table, column_indices)
    return replace(layout, has_double_colons=has_double_colons)


def _split_rows(lines: Sequence[str], schema: EdgeSchema, source_name: str) -> RowSample:
    """Split `lines`, after deciding whether lines such as `#python,#java` are comments or edges."""
    as_comments = split_by_best_separator(lines, ANY_COMMENT_PATTERN, schema, source_name)
    as_edges = split_by_best_separator(lines, UNAMBIGUOUS_COMMENT_PATTERN, schema, source_name)
    data_line_indices = set(as_comments.line_indices)
    ambiguous_rows = [
        row
        for line_index, row in zip(as_edges.line_indices, as_edges.rows, strict=True)
        if line_index not in data_line_indices and not schema.is_header(row)
    ]
    rows_after_header = as_comments.rows[1:]
    has_integer_ids = bool(rows_after_header) and all(map(starts_with_integers, rows_after_header))
    field_count = as_edges.field_count
    regular_count = sum(1 for row in ambiguous_rows if len(row) == field_count)
    if has_integer_ids or 2 * regular_count <= len(ambiguous_rows):
        return as_comments

    # Between spaces, a two-word comment looks like an edge. Only a target id such as #java shows
    # that ids in this file can start with a comment marker.
    target_ids = [row[1] for row in as_edges.rows if len(row) > 1]
    if as_edges.separator == " " and not _has_comment_marker(target_ids):
        raise make_ambiguous_comment_error(" ".join(ambiguous_rows[0]), source_name)
    return as_edges


def _has_comment_marker(ids: Sequence[str]) -> bool:
    return any(node_id.startswith(COMMENT_MARKERS) for node_id in ids)


def _build_table(
    sample: RowSample, header: Header, partition_keys: PartitionKeys, schema: EdgeSchema
) -> _SampleTable:
    data_rows = sample.rows[header.first_data_row :]
    field_count = len(header.names) if header.names and not data_rows else sample.field_count
    stored_names: list[Column] = [*(header.names or range(field_count))]
    dictionary_key = _find_dictionary_key(sample.last_row_line, header.names, schema)
    if dictionary_key and sample.separator == " ":  # The sample's rows exclude the dictionary.
        stored_names.append(dictionary_key)
    elif dictionary_key:
        stored_names[-1] = dictionary_key
    return _SampleTable(
        rows=[row for row in data_rows if len(row) == field_count],
        field_count=field_count,
        header=header.names,
        stored_names=stored_names,
        dictionary_key=dictionary_key,
        partition_keys={
            name: value for name, value in partition_keys.items() if name not in stored_names
        },
    )


def _find_dictionary_key(line: str, header: Fields | None, schema: EdgeSchema) -> str | None:
    """Return the attribute's name if it is not a column, and `line` ends with a dictionary."""
    column = next(iter(schema.attribute_columns.values()), None)
    if not is_column_name(column) or find_column(header or [], column) is not None:
        return None
    return str(column) if _TRAILING_DICTIONARY_PATTERN.search(line) else None


def _select_columns(
    table: _SampleTable, schema: EdgeSchema, first_layout: Layout | None, source_name: str
) -> tuple[int, ...]:
    """Return the indices of the columns to read. A later file follows the first file's names."""
    names = table.column_names
    if first_layout is not None:
        first_names = first_layout.selected_names
        if table.header and all(is_column_name(name) and name in names for name in first_names):
            schema = schema.bind_columns(first_names)
        return schema.select_column_indices(names, source_name)

    column_indices = schema.select_column_indices(names, source_name)
    are_ids_stored = max(column_indices[:2]) < table.field_count
    if schema.id_columns is None and table.rows and are_ids_stored:
        _check_default_id_columns(table, column_indices, schema, source_name)
    return column_indices


def _check_default_id_columns(
    table: _SampleTable, column_indices: tuple[int, ...], schema: EdgeSchema, source_name: str
) -> None:
    """Raise an InputError if the values contradict id columns that the user did not choose."""
    has_standard_names = bool(schema.recognize_id_columns(table.column_names))
    if not has_standard_names:
        check_not_matrix(table.rows, table.header, source_name)
    id_indices = column_indices[:2]
    has_id_names = table.header is not None and (
        has_standard_names
        or all(is_entity_name(table.header[index]) for index in id_indices)
        or find_matching_pair(table.header) == id_indices
    )
    checked_indices = list(id_indices)
    if not has_id_names:  # The next unused column may be the true id column.
        _, target_index = id_indices
        later_indices = range(target_index + 1, table.field_count)
        unused_indices = [index for index in later_indices if index not in column_indices]
        checked_indices += unused_indices[:1]
    check_id_columns([[row[index] for row in table.rows] for index in checked_indices], source_name)


def _build_layout(
    sample: RowSample, header: Header, table: _SampleTable, column_indices: tuple[int, ...]
) -> Layout:
    # If a selected column lies beyond the most common row length, the shorter rows are errors.
    stored_count = len(table.stored_names)
    has_short_rows = any(table.field_count <= index < stored_count for index in column_indices)
    id_columns = [table.get_column(index) for index in column_indices[:2]]
    all_ids = [node_id for column in id_columns for node_id in column]
    has_integer_ids = are_integers(all_ids)
    skipped_line_count = sample.count_lines_before(header.first_data_row)
    preamble = sample.lines[:skipped_line_count]
    return Layout(
        separator=sample.separator,
        field_count=stored_count if has_short_rows or table.partition_keys else table.field_count,
        column_indices=column_indices,
        skipped_line_count=skipped_line_count,
        comment_pattern=build_comment_pattern(
            sample.separator, sample.field_count, preamble, has_integer_ids=has_integer_ids
        ),
        header=header.names,
        selected_names=tuple(table.column_names[index] for index in column_indices),
        id_formats=detect_id_formats(id_columns),
        partition_key_values=tuple(table.partition_keys.values()),
        dictionary_key=table.dictionary_key,
        has_escaped_formulas=is_exported_table(header.names, sample.lines[skipped_line_count:]),
        has_integer_ids=has_integer_ids,
        has_ambiguous_comments=sample.separator == " " and not _has_comment_marker(all_ids),
    )
