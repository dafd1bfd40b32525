"""Tables that are written in numbered parts, as Parquet or CSV."""

import csv
import io
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from dask_graphon.storage.path import StoragePath
from dask_graphon.writers.ownership import OWNERSHIP_MARKER

# Spreadsheets evaluate a cell that starts with this pattern as a formula. One more leading
# apostrophe keeps it as text.
FORMULA_PATTERN = r"'*[=+\-@\t\r]"
# The header of every exported CSV file starts with one of these.
EXPORT_HEADERS = (
    "src,dst,probability",
    "src,dst,weight",
    "src,dst,label,p_",
    'src,dst,label,"p_',
    "node,embedding_0",
    "node,community",
)
_COPY_BUFFER_BYTES = 4 << 20


@dataclass(frozen=True)
class PartWriter:
    """Writes the numbered parts of a table into a directory, from any worker."""

    directory: StoragePath
    format: str  # "parquet" or "csv"

    def get_part_path(self, part_index: int) -> StoragePath:
        return self.directory / f"part-{part_index:06d}.{self.format}"

    def __call__(self, part_index: int, tables: Iterable[pa.Table]) -> int:
        """Write `tables` as one part, with one in memory at a time. Return the row count."""
        with self.get_part_path(part_index).open_writer() as file:
            if self.format == "parquet":
                return _write_parquet(tables, file)
            return _write_csv(tables, file, include_header=part_index == 0)

    def concatenate_parts(self, part_count: int, output: IO[bytes]) -> None:
        """Copy the CSV parts to `output`, in order."""
        for part_index in range(part_count):
            with self.get_part_path(part_index).open_reader() as part:
                shutil.copyfileobj(part, output, _COPY_BUFFER_BYTES)


def _write_parquet(tables: Iterable[pa.Table], file: IO[bytes]) -> int:
    row_count = 0
    writer = None
    with ExitStack() as exit_stack:
        for table in tables:
            if writer is None:  # the schema is unknown until the first table
                writer = pq.ParquetWriter(file, table.schema, use_dictionary=False)
                exit_stack.enter_context(writer)
            writer.write_table(table)
            row_count += len(table)
        if writer is not None:
            writer.add_key_value_metadata({OWNERSHIP_MARKER: ""})
    return row_count


def _write_csv(tables: Iterable[pa.Table], file: IO[bytes], *, include_header: bool) -> int:
    row_count = 0
    options = pyarrow.csv.WriteOptions(include_header=False)  # Arrow would quote every name
    for table in tables:
        if include_header:
            file.write(_format_header(table.column_names))
            include_header = False
        pyarrow.csv.write_csv(_escape_formulas(table), file, options)
        row_count += len(table)
    return row_count


def _format_header(column_names: list[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(column_names)
    return line.getvalue().encode()


def _escape_formulas(table: pa.Table) -> pa.Table:
    columns = []
    for column in table.columns:
        if pa.types.is_primitive(column.type):
            columns.append(column)
        else:
            columns.append(pc.replace_substring_regex(column, f"^({FORMULA_PATTERN})", r"'\1"))
    return pa.table(columns, names=table.column_names)
