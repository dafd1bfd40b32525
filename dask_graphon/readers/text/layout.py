"""The description of a delimited text file that is needed to parse any block of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from dask_graphon.readers.schema import Column
from dask_graphon.readers.text.ids import IdFormat
from dask_graphon.writers.table_parts import EXPORT_HEADERS

_EXPORT_SAMPLE_LINES = 20


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How the rows of one file are formatted, and which of their columns to read.

    Attributes
    ----------
    separator
        The field separator. A space stands for any run of spaces and tabs.
    field_count
        The number of fields in every row.
    column_indices
        The id columns, and then the attribute columns. An index of `field_count` or more selects
        from `partition_key_values`.
    skipped_line_count
        The number of lines before the first data row: titles, comments and the header.
    comment_pattern
        The regular expression that matches the start of a comment between the rows.
    header
        The names of the stored columns, if the file has any.
    selected_names
        The name of each column in `column_indices`, or its index if it has no name.
    id_formats
        The format of each id column.
    partition_key_values
        The values of the partition keys, which act as columns after the stored ones.
    dictionary_key
        The key to read from the NetworkX attribute dictionary in the last column.
    has_escaped_formulas
        Whether an apostrophe precedes ids that look like spreadsheet formulas, as in our exports.
    has_integer_ids
        Whether the ids in the first rows are all integers.
    has_ambiguous_comments
        Whether a row that starts with # or % could be either a comment or an edge. This is so if
        spaces separate the fields, and no id in the first rows starts with those characters.
    has_double_colons
        Whether `::` separates the fields. It is replaced by a tab, which is then `separator`.
    """

    separator: str
    field_count: int
    column_indices: tuple[int, ...]
    skipped_line_count: int
    comment_pattern: str
    header: list[str] | None = None
    selected_names: tuple[Column, ...] = ()
    id_formats: tuple[IdFormat, ...] = ()
    partition_key_values: tuple[str | None, ...] = ()
    dictionary_key: str | None = None
    has_escaped_formulas: bool = False
    has_integer_ids: bool = False
    has_ambiguous_comments: bool = False
    has_double_colons: bool = False


def is_exported_table(header: list[str] | None, data_lines: Sequence[str]) -> bool:
    """Return whether this package wrote the file, and so escaped the ids that are formulas."""
    header_line = ",".join(header or [])
    if not header_line.startswith(EXPORT_HEADERS):
        return False
    if "weight" not in header_line:
        return True
    # Other files often have the header src,dst,weight too, but they seldom quote every id.
    return all(line.startswith('"') or ',"' in line for line in data_lines[:_EXPORT_SAMPLE_LINES])
