"""Delta, Iceberg, Hudi and Spark streaming tables, whose logs say which files hold current rows."""

import re
from importlib.util import find_spec
from typing import Any

from dask_graphon.errors import InputError
from dask_graphon.readers.batches import InputPartition
from dask_graphon.readers.listing import FileEntry
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.tables.detection import TableFormat, find_enclosing_tables
from dask_graphon.storage.path import StoragePath

# These modules need optional dependencies.
lazy from dask_graphon.readers.tables.delta import open_delta_table
lazy from dask_graphon.readers.tables.iceberg import find_current_metadata, open_iceberg_table

_WHOLE_TABLE_PATTERN = re.compile(r"(?:/data)?(?:/\*\*?(?:\.parquet)?)*")
_UUID_PATTERN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def find_parent_tables(location: StoragePath, matches: list[FileEntry]) -> dict[str, TableFormat]:
    """Return the format, by path, of each table that contains matches of a path or glob."""
    # Every table format puts a UUID in its file names, so other single files need no requests.
    is_single_file = matches[0].path == location.path and not matches[0].is_directory
    if is_single_file and not _UUID_PATTERN.search(location.name):
        return {}
    return find_enclosing_tables(location, [match.path for match in matches])


def check_selects_whole_table(pattern: str, table_path: str, table_format: TableFormat) -> None:
    """Raise if `pattern` selects only some files of a table that must be read as a snapshot."""
    if table_format in (TableFormat.SPARK_STREAM, TableFormat.HUDI):
        return
    if not _WHOLE_TABLE_PATTERN.fullmatch(pattern.removeprefix(table_path)):
        raise InputError(
            f"{pattern} is inside the {table_format} table {table_path}, whose files include "
            f"deleted rows. Give the table's path, {table_path}."
        )


def open_table_snapshot(
    table: StoragePath,
    table_format: TableFormat,
    schema: EdgeSchema,
    storage_options: dict[str, Any] | None,
) -> list[InputPartition]:
    """Return the partitions of the current version of a Delta or Iceberg table."""
    if table_format is TableFormat.HUDI:
        raise InputError(
            f"{table.path} belongs to a Hudi table, a versioned table whose files include deleted "
            "rows. Export it to plain Parquet."
        )
    if table_format is TableFormat.ICEBERG:
        _require_extra("iceberg", "pyiceberg", table)
        return open_iceberg_table(find_current_metadata(table), schema)
    _require_extra("delta", "deltalake", table)
    return open_delta_table(table, schema, storage_options)


def open_iceberg_metadata(metadata_file: StoragePath, schema: EdgeSchema) -> list[InputPartition]:
    """Return the partitions of the version of an Iceberg table that `metadata_file` describes."""
    _require_extra("iceberg", "pyiceberg", metadata_file)
    return open_iceberg_table(metadata_file, schema)


def _require_extra(extra: str, package: str, table: StoragePath) -> None:
    if find_spec(package) is None:
        raise InputError(
            f"Reading the {extra.title()} table {table.path} requires {package}. "
            f"Install it with: pip install 'dask-graphon[{extra}]'"
        )
