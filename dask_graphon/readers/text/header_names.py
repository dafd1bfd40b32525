"""The column names of an edge list: from its header, a comment, or the first file of the input."""

from dask_graphon.errors import InputError
from dask_graphon.readers.column_lookup import find_column, is_column_name
from dask_graphon.readers.column_names import find_matching_pair
from dask_graphon.readers.partition_keys import PartitionKeys
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.text.header import (
    MAX_TITLE_ROWS,
    ROWS_SEARCHED_AFTER_TITLES,
    Header,
    find_header,
)
from dask_graphon.readers.text.layout import Layout
from dask_graphon.readers.text.sample_rows import Fields, RowSample, split_fields


def is_header_with_id_key(row: Fields, partition_keys: PartitionKeys, schema: EdgeSchema) -> bool:
    """Return whether `row` names one id column, and a partition key names the other."""
    names = [*row, *partition_keys]
    if schema.id_columns:
        matches = [find_column(names, name) for name in schema.id_columns if is_column_name(name)]
        indices = [index for index in matches if index is not None]
    else:
        indices = list(schema.recognize_id_columns(names) or ())
    return bool(indices) and min(indices) < len(row) <= max(indices)


def resolve_header(
    sample: RowSample, schema: EdgeSchema, first_layout: Layout | None, source_name: str
) -> Header:
    """Return where the edges start, and the column names from wherever the input states them."""
    if first_layout is None:
        header = find_header(sample, schema, source_name, has_header=schema.dialect.has_header)
    else:
        header = _find_later_file_header(sample, schema, first_layout, source_name)
    names = header.names or _find_commented_names(sample, schema)
    has_data_rows = header.first_data_row < len(sample.rows)
    if names and has_data_rows and len(names) == sample.field_count - 1:
        data_sample = sample.drop_leading_rows(header.first_data_row)
        names = _add_missing_name(names, data_sample, schema, source_name)
    return Header(header.first_data_row, names)


def _find_later_file_header(
    sample: RowSample, schema: EdgeSchema, first_layout: Layout, source_name: str
) -> Header:
    """Return the header of a file after the first, whose names it inherits if it has none."""
    leading_rows = sample.rows[: MAX_TITLE_ROWS + ROWS_SEARCHED_AFTER_TITLES]
    if any(schema.is_header(row) or _repeats_header(row, first_layout) for row in leading_rows):
        starts_with_header = _repeats_header(leading_rows[0], first_layout)
        has_header = True if starts_with_header else schema.dialect.has_header
        return find_header(sample, schema, source_name, has_header=has_header)

    _check_same_layout(sample, first_layout, source_name)
    has_header = bool(first_layout.header and schema.dialect.has_header)
    header = find_header(sample, schema, source_name, has_header=has_header)
    return Header(header.first_data_row, header.names or first_layout.header)


def _repeats_header(row: Fields, layout: Layout) -> bool:
    return sorted(row) == sorted(layout.header or [])


def _check_same_layout(sample: RowSample, first_layout: Layout, source_name: str) -> None:
    field_count = sample.field_count
    if first_layout.dictionary_key is not None and sample.separator == " ":
        field_count += 1  # The sample's rows exclude the attribute dictionary.
    if sample.separator != first_layout.separator or field_count != first_layout.field_count:
        raise InputError(
            f"{source_name} is not laid out like the first file: it has {field_count} fields "
            f"separated by {sample.separator!r}, not {first_layout.field_count} separated by "
            f"{first_layout.separator!r}. Select the edge files with a glob."
        )


def _find_commented_names(sample: RowSample, schema: EdgeSchema) -> Fields | None:
    """Return the names in a comment above the first row, such as `# FromNodeId ToNodeId`."""
    preamble = sample.lines[: sample.count_lines_before(0)]
    last_line = next((line for line in reversed(preamble) if line.strip()), "")
    fields = split_fields(last_line.lstrip("#% \t"), sample.separator)
    if len(fields) != sample.field_count:
        return None
    return fields if schema.is_header(fields) or find_matching_pair(fields) else None


def _add_missing_name(
    names: Fields, data_sample: RowSample, schema: EdgeSchema, source_name: str
) -> Fields:
    """Return `names` with an empty name for the one column that the header omits.

    R omits the name of the first column, which holds row names that are distinct and usually
    quoted. Other programs omit the name of the last column.
    """
    rows = data_sample.rows
    has_distinct_first_column = len({row[0] for row in rows}) == len(rows)
    has_empty_last_column = not any(row[-1] for row in rows)
    if has_empty_last_column or not has_distinct_first_column:
        return [*names, ""]
    has_positional_ids = schema.id_columns and not any(map(is_column_name, schema.id_columns))
    if data_sample.last_row_line.startswith('"') or has_positional_ids:
        return ["", *names]
    raise InputError(
        f"The rows of {source_name} have one more field than its header, {names}. "
        "Give the id columns' positions from 0 with columns= (--columns)."
    )
