"""Splitting of a block of delimited lines into text columns, with Arrow's CSV reader."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.csv

from dask_graphon.errors import InputError
from dask_graphon.kernels.text import drop_padding
from dask_graphon.readers.ids import TEXT_TYPE
from dask_graphon.readers.text.blocks import make_encoding_error
from dask_graphon.readers.text.comments import make_ambiguous_comment_error
from dask_graphon.readers.text.layout import Layout
from dask_graphon.readers.text.quotes import (
    MAX_EXCERPT_LENGTH,
    check_no_rows_inside_quotes,
    escape_stray_quotes,
    quote_field,
)
from dask_graphon.readers.text.sample_rows import ATTRIBUTE_DICTIONARY_PATTERN

_MAX_ROW_EXCERPT_LENGTH = 200
_SENTINEL_FIELD = '""'
_TRAILING_COMMENT_PATTERN = re.compile(rb"(?m)(?<=\d)[ \t]+#[ \t][^\n\"]*$")
_MARKED_LINE_PATTERN = re.compile(rb"(?m)^[#%][^\r\n]*")
_DICTIONARY_FIELD_PATTERN = re.compile(rb"(?m)\{.*\}(?=[ \t\r]*$)")
_DICTIONARY_SUFFIX_PATTERN = re.compile(f"(?m){ATTRIBUTE_DICTIONARY_PATTERN}(\r?)$".encode())


def read_stored_columns(block: bytes, layout: Layout, source_name: str) -> list[pa.Array]:
    """Return the selected columns of `block` as text, except those that are partition keys."""
    block = _normalize_encoding(block, source_name)
    # If this last row of empty fields is parsed as such, no quote before it was left open.
    sentinel_row = _SENTINEL_FIELD + layout.separator * (layout.field_count - 1)
    block = _normalize_block(block, layout, source_name) + f"\n{sentinel_row}\n".encode()
    table = _parse_csv(block, layout, source_name)

    [last_row] = table[-1:].to_pylist()
    unclosed_text = "".join(last_row.values())
    if unclosed_text:
        raise InputError(
            f"{source_name} has a quote that is not closed, near "
            f"{unclosed_text[:MAX_EXCERPT_LENGTH]!r}. Close or remove it."
        )
    has_quotes = block.count(b'"') > len(_SENTINEL_FIELD)
    if has_quotes and block.count(b"\n") > len(table) + 1:  # Some field may span lines.
        check_no_rows_inside_quotes(block, layout.separator, layout.field_count, source_name)
    return [column.combine_chunks()[:-1] for column in table.columns]


def _normalize_encoding(block: bytes, source_name: str) -> bytes:
    """Validate UTF-8, and remove the byte-order marks that concatenated files contain."""
    if block.isascii():
        return block
    try:
        return block.decode().replace("\n\ufeff", "\n").encode()
    except UnicodeDecodeError:
        raise make_encoding_error(source_name) from None


def _normalize_block(block: bytes, layout: Layout, source_name: str) -> bytes:
    """Return `block` as standard CSV, without comments or padding around the fields.

    Regular expressions are slow, so a substring search first shows whether each step is needed.
    """
    if layout.has_double_colons:
        block = block.replace(b"::", b"\t")
    if b"#" in block or b"%" in block or b"---" in block or block.rstrip().endswith(b")"):
        block = _remove_comments(block, layout, source_name)
    if layout.separator == " ":
        if layout.dictionary_key:  # The dictionary becomes one field.
            block = _DICTIONARY_FIELD_PATTERN.sub(lambda match: quote_field(match[0]), block)
        elif b"{" in block:
            block = _DICTIONARY_SUFFIX_PATTERN.sub(rb"\1", block)
        block = block.replace(b"\t", b" ")
    elif layout.separator == "\t":
        block = escape_stray_quotes(block)
    if b" " not in block:
        return block
    output = np.empty(len(block), np.uint8)
    byte_count = drop_padding(np.frombuffer(block, np.uint8), ord(layout.separator), output)
    return output[:byte_count].tobytes()


def _remove_comments(block: bytes, layout: Layout, source_name: str) -> bytes:
    block = re.sub(f"(?m)^{layout.comment_pattern}[^\n]*".encode(), b"", block)
    if layout.has_integer_ids:
        block = _TRAILING_COMMENT_PATTERN.sub(b"", block)
    if layout.has_ambiguous_comments:
        match = _MARKED_LINE_PATTERN.search(block)
        if match:
            raise make_ambiguous_comment_error(match[0].decode(), source_name)
    return block


def _parse_csv(block: bytes, layout: Layout, source_name: str) -> pa.Table:
    names = [str(index) for index in range(layout.field_count)]
    selected_names = [names[index] for index in layout.column_indices if index < len(names)]
    invalid_row_causes = []

    def handle_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        is_blank = not row.text.strip(f'{layout.separator} \t"')
        if is_blank:
            return "skip"
        invalid_row_causes.append(
            f"has the row {row.text[:_MAX_ROW_EXCERPT_LENGTH]!r}, of {row.actual_columns} fields "
            f"and not {layout.field_count}"
        )
        return "error"

    read_options = pyarrow.csv.ReadOptions(
        column_names=names, use_threads=False, block_size=len(block) + 1
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=handle_invalid_row
    )
    convert_options = pyarrow.csv.ConvertOptions(
        check_utf8=False,
        column_types=dict.fromkeys(selected_names, TEXT_TYPE),
        include_columns=selected_names,
    )
    try:
        buffer = pa.py_buffer(block)
        return pyarrow.csv.read_csv(buffer, read_options, parse_options, convert_options)
    except pa.ArrowInvalid as error:
        cause = invalid_row_causes[0] if invalid_row_causes else f"cannot be read ({error})"
        raise InputError(
            f"{source_name} {cause}. Give every row the same fields, and close every quote."
        ) from None
