"""Quotes in delimited text: multiline fields, and stray quotes that only appear to open one."""

import re

from dask_graphon.errors import InputError

MAX_EXCERPT_LENGTH = 80  # An error message shows at most this much of a field.

_QUOTED_FIELD = rb'"(?:[^"\r\n]|"")*+" *(?=[\t\r\n]|\Z)'
_UNMATCHED_QUOTE = re.compile(rb"(?:^|(?<=\t))(?!%s)\"" % _QUOTED_FIELD, re.MULTILINE)
_TAB_SEPARATED_FIELD = re.compile(rb"(?:^|(?<=\t))(?:(?P<quoted>%s)|[^\t\r\n]+)" % _QUOTED_FIELD)


def split_records(block: bytes) -> list[bytes]:
    """Return the lines of a block, joining those that one quoted field spans."""
    lines = block.splitlines(keepends=True)
    records: list[list[bytes]] = []
    is_open = False
    for index, line in enumerate(lines):
        has_odd_quotes = line.count(b'"') % 2 == 1
        if is_open:
            records[-1].append(line)
            is_open = not has_odd_quotes
        else:
            records.append([line])
            is_open = (
                has_odd_quotes
                and re.search(rb'(^|[,;\t|])"', line) is not None
                and not _is_whole_tab_separated_row(lines, index)
            )
    return [b"".join(record) for record in records]


def _is_whole_tab_separated_row(lines: list[bytes], index: int) -> bool:
    """Return whether the next line has as many tabs, and so does not continue a quoted field."""
    tab_count = lines[index].count(b"\t")
    later_lines = (lines[later_index] for later_index in range(index + 1, len(lines)))
    next_line = next(filter(bytes.strip, later_lines), lines[index])
    return tab_count > 0 and next_line.count(b"\t") == tab_count


def escape_stray_quotes(block: bytes) -> bytes:
    """Quote the fields of tab-separated rows that start with a literal quote.

    Most programs write tab-separated text without any quoting.
    """
    if b'"' not in block or not _UNMATCHED_QUOTE.search(block):
        return block
    records = split_records(block)
    return b"".join(
        _TAB_SEPARATED_FIELD.sub(_escape_field, record) if _is_single_line(record) else record
        for record in records
    )


def _is_single_line(record: bytes) -> bool:
    return len(record.splitlines()) == 1


def _escape_field(match: re.Match[bytes]) -> bytes:
    field = match[0]
    has_stray_quote = field.startswith(b'"') and not match["quoted"]
    return quote_field(field) if has_stray_quote else field


def quote_field(field: bytes) -> bytes:
    return b'"%s"' % field.replace(b'"', b'""')


def check_no_rows_inside_quotes(
    block: bytes, separator: str, field_count: int, source_name: str
) -> None:
    """Raise an InputError if a quoted field spans lines that could each be a row."""
    delimiter = re.escape(separator).encode()
    row_start = re.compile(rb"[^\s%s]+%s\S" % (delimiter, delimiter))
    for record in split_records(block):
        first_line, *other_lines = record.splitlines()
        if not other_lines or first_line.count(separator.encode()) < field_count - 1:
            continue
        if all(
            line.count(separator.encode()) >= field_count - 1 and row_start.match(line)
            for line in other_lines
            if line
        ):
            excerpt = first_line[:MAX_EXCERPT_LENGTH].decode(errors="replace")
            raise InputError(
                f"{source_name} has a quoted field that spans rows, from {excerpt!r}. "
                "Close or remove its quote."
            )
