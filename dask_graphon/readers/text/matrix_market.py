"""Matrix Market's coordinate format: a banner, comments, a size line, and one entry on each line.

An entry has a one-based row and column and, unless the matrix is a `pattern`, a value.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dask_graphon.errors import InputError
from dask_graphon.kinds import GraphKind
from dask_graphon.readers.batches import EdgeBatch
from dask_graphon.readers.in_memory import check_square
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.text.blocks import count_numeric_rows, read_all_blocks
from dask_graphon.readers.text.comments import ANY_COMMENT_PATTERN
from dask_graphon.readers.text.layout import Layout
from dask_graphon.readers.text.numbers import parse_numbers
from dask_graphon.readers.text.sample_rows import select_data_lines
from dask_graphon.readers.text.tokenizer import read_stored_columns
from dask_graphon.storage.path import StoragePath

_VALUE_TYPES = ("pattern", "integer", "unsigned-integer", "real", "double")
_SYMMETRIES = ("general", "symmetric")
_SIZE_LINE_PATTERN = re.compile(r"\s*[0-9]{1,18}(\s+[0-9]{1,18}){2}\s*")


def is_matrix_market(lines: Sequence[str], source_name: str) -> bool:
    """Return whether a file starts with the banner. A .mtx file without one is an error."""
    has_banner = re.match(r"%+\s*matrixmarket\s", _get_banner(lines)) is not None
    if not has_banner and re.search(r"\.mtx(\.\w+)?$", source_name.lower()):
        raise InputError(
            f"{source_name} lacks the %%MatrixMarket line, so its first row may be sizes or an "
            "edge. Add that line or, for a plain edge list, rename the file."
        )
    return has_banner


@dataclass(frozen=True)
class MatrixMarketParser:
    """Parses blocks of one Matrix Market file."""

    layout: Layout
    shape: tuple[int, int]
    entry_count: int
    is_mirrored: bool  # Each entry stands for an edge in both directions.
    schema: EdgeSchema

    @classmethod
    def from_lines(
        cls, lines: Sequence[str], schema: EdgeSchema, source_name: str
    ) -> MatrixMarketParser:
        """Parse the banner and the size line, which are among the file's first `lines`."""
        value_type, symmetry = _parse_banner(lines, source_name)
        size_line_index = _find_size_line(lines, source_name)
        row_count, column_count, entry_count = map(int, lines[size_line_index].split())
        shape = (row_count, column_count)
        has_values = value_type != "pattern"
        _check_schema(schema, shape, source_name, has_values=has_values)
        field_count = 3 if has_values else 2
        layout = Layout(
            separator=" ",
            field_count=field_count,
            column_indices=tuple(range(field_count)),
            skipped_line_count=size_line_index + 1,
            comment_pattern=ANY_COMMENT_PATTERN,
        )
        is_mirrored = symmetry == "symmetric" and schema.kind is not GraphKind.UNDIRECTED
        return cls(layout, shape, entry_count, is_mirrored, schema)

    @property
    def declared_nodes(self) -> list[range]:
        """The ids of all rows and of all columns, including those without entries."""
        return [range(1, size + 1) for size in self.shape]

    @property
    def is_rectangular(self) -> bool:
        row_count, column_count = self.shape
        return row_count != column_count

    def parse(self, block: bytes, source_name: str) -> EdgeBatch:
        columns = self._parse_entries(block, source_name)
        if len(columns) > 2:  # A stored zero is not an edge.
            is_edge = columns[2] != 0
            columns = [column[is_edge] for column in columns[: self.schema.column_count]]
        if self.is_mirrored:
            columns = _append_transposed_entries(columns)
        return EdgeBatch.from_columns(columns, self.schema, source_name)

    def check_entry_count(self, file: StoragePath) -> list[EdgeBatch]:
        """Raise an InputError if `file` is truncated. Return no batches, to act as a partition."""
        line_count = sum(_count_lines(block.content) for block in read_all_blocks(file))
        if line_count == self.layout.skipped_line_count + self.entry_count:
            return []
        # Blank lines may explain the difference. This slower count excludes them.
        entry_count = count_numeric_rows(file) - 1  # The size line is not an entry.
        if entry_count != self.entry_count:
            raise InputError(
                f"{file.path} has {entry_count:,} entries, but its size line says "
                f"{self.entry_count:,}. Write or copy it again."
            )
        return []

    def _parse_entries(self, block: bytes, source_name: str) -> list[np.ndarray]:
        """Return the rows, the columns and, if the matrix has them, the values."""
        text_columns = read_stored_columns(block, self.layout, source_name)
        try:
            coordinates = [text.cast(pa.int64()).to_numpy() for text in text_columns[:2]]
            values = [parse_numbers(text, " ", source_name).to_numpy() for text in text_columns[2:]]
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{source_name} has an entry that is not numeric ({error}). Correct it."
            ) from None
        for indices, size in zip(coordinates, self.shape, strict=True):
            if ((indices < 1) | (indices > size)).any():
                raise InputError(
                    f"{source_name} has an entry outside its {self.shape} matrix. "
                    "Rows and columns are numbered from 1."
                )
        return [*coordinates, *values]


def _get_banner(lines: Sequence[str]) -> str:
    """Return the first non-blank line, in lowercase."""
    return next(filter(str.strip, lines), "").strip().lower()


def _parse_banner(lines: Sequence[str], source_name: str) -> tuple[str, str]:
    """Return the value type and the symmetry that the banner declares."""
    match _get_banner(lines).split():
        case [_, _, *_, "coordinate", value_type, symmetry]:
            if value_type in _VALUE_TYPES and symmetry in _SYMMETRIES:
                return value_type, symmetry
    raise InputError(
        f"{source_name} is Matrix Market, but not a general or symmetric coordinate matrix of real "
        "numbers. Read it with scipy.io.mmread, and pass a sparse array to read_edges."
    )


def _find_size_line(lines: Sequence[str], source_name: str) -> int:
    """Return the index of the line that gives the numbers of rows, columns and entries."""
    index = min(select_data_lines(lines, ANY_COMMENT_PATTERN), default=0)
    if not _SIZE_LINE_PATTERN.fullmatch(lines[index]):
        raise InputError(
            f"{source_name}, line {index + 1}, must give the numbers of rows, columns and entries. "
            "Add them."
        )
    return index


def _check_schema(
    schema: EdgeSchema, shape: tuple[int, int], source_name: str, *, has_values: bool
) -> None:
    """Raise an InputError if the user's options do not apply to the matrix."""
    if schema.is_kind_explicit:  # Otherwise a rectangular matrix is read as bipartite.
        check_square(shape, schema, source_name)
    if schema.id_columns or schema.is_node_list:
        raise InputError(
            f"{source_name} is a matrix, whose entries run from rows to columns. "
            "Give a table instead."
        )
    if schema.attribute_columns and not has_values:
        attribute = next(iter(schema.attribute_columns))
        raise InputError(
            f"{source_name} is a pattern matrix, which has no values. "
            f"Leave out {attribute.option_name}."
        )


def _append_transposed_entries(columns: list[np.ndarray]) -> list[np.ndarray]:
    source_ids, target_ids, *values = columns
    is_off_diagonal = source_ids != target_ids
    transposed_columns = [target_ids, source_ids, *values]
    return [
        np.concatenate([column, transposed_column[is_off_diagonal]])
        for column, transposed_column in zip(columns, transposed_columns, strict=True)
    ]


def _count_lines(content: bytes) -> int:
    line_feed_count = content.count(b"\n")
    return line_feed_count if content.endswith(b"\n") else line_feed_count + 1
