"""The first lines of a file, split into fields so that its layout can be detected."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from dask_graphon.readers.text.quotes import escape_stray_quotes

type Fields = list[str]

INTEGER_PATTERN = re.compile(r"[+-]?\d+")
ATTRIBUTE_DICTIONARY_PATTERN = r"[ \t]+\{.*\}[ \t]*"  # NetworkX writes one after each edge.
_NUMBERS_WITH_COMMENT_PATTERN = re.compile(r'^(?P<numbers>[-\d\s.,;|]*\d)[ \t]+#[ \t][^"]*$')


@dataclass(frozen=True)
class RowSample:
    """The first lines of a file, and the rows that result from one choice of separator.

    Blank lines and comments are not rows. `line_indices` has the index in `lines` of each row.
    """

    lines: Sequence[str]
    separator: str
    rows: list[Fields]
    line_indices: list[int]

    @classmethod
    def from_lines(cls, lines: Sequence[str], separator: str, comment_pattern: str) -> RowSample:
        rows = []
        line_indices = []
        for line_index, line in select_data_lines(lines, comment_pattern).items():
            fields = split_fields(line, separator)
            if any(fields):
                rows.append(fields)
                line_indices.append(line_index)
        return cls(lines, separator, rows, line_indices)

    @property
    def field_count(self) -> int:
        """The most common length of a row. Later rows win a tie, since titles come first."""
        if not self.rows:
            return 0
        [(length, _)] = Counter(map(len, reversed(self.rows))).most_common(1)
        return length

    @property
    def last_row_line(self) -> str:
        """The text of the last row, before it was split."""
        return self.lines[self.line_indices[-1]]

    def drop_leading_rows(self, row_count: int) -> RowSample:
        return replace(self, rows=self.rows[row_count:], line_indices=self.line_indices[row_count:])

    def count_lines_before(self, row_index: int) -> int:
        """Return the number of lines before a row. `row_index` may be one past the last row."""
        if row_index < len(self.rows):
            return self.line_indices[row_index]
        return self.line_indices[-1] + 1


def select_data_lines(lines: Sequence[str], comment_pattern: str) -> dict[int, str]:
    """Return the lines that are neither blank nor comments, by their index in `lines`."""
    return {
        index: line
        for index, line in enumerate(lines)
        if line.strip() and not re.match(comment_pattern, line)
    }


def split_fields(line: str, separator: str) -> Fields:
    """Return the fields of `line`, without quotes, padding or a trailing comment."""
    line = re.sub("[\r\n]", " ", line[: csv.field_size_limit()])
    line = _NUMBERS_WITH_COMMENT_PATTERN.sub(r"\g<numbers>", line)
    if separator == " ":
        line = re.sub(f"{ATTRIBUTE_DICTIONARY_PATTERN}$", "", line).replace("\t", " ").strip()
    elif separator == "\t":
        line = escape_stray_quotes(line.encode()).decode()
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [field.strip() for field in next(reader, [])]


def are_integers(values: Iterable[str]) -> bool:
    return all(map(INTEGER_PATTERN.fullmatch, values))


def starts_with_integers(fields: Fields) -> bool:
    """Return whether a row begins with two integers, as an edge with integer ids does."""
    return len(fields) >= 2 and are_integers(fields[:2])
