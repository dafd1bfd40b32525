"""Finding the files at a path, directory, glob or URL, and opening each with its format's reader.

To add an input format, write a function that returns its `InputPartition`s, and register it:

- a format of single files in `FILE_FORMATS`;
- a format that occupies a directory in `DIRECTORY_FORMATS`;
- a table with a transaction log in `TableFormat` and `open_table_snapshot`.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from fsspec.utils import infer_compression

from dask_graphon.errors import InputError
from dask_graphon.readers.batches import InputPartition
from dask_graphon.readers.graphs.files import is_graph_file, open_graph_file
from dask_graphon.readers.listing import (
    FileEntry,
    expand_pattern,
    explain_denied_access,
    is_hidden,
    list_ancestors,
    list_files,
    map_requests,
)
from dask_graphon.readers.parquet import PARQUET_SUFFIXES, is_parquet_file, open_parquet_partitions
from dask_graphon.readers.partition_keys import PartitionKeys, parse_partition_keys
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.tables.detection import (
    ICEBERG_METADATA_PATTERN,
    TableFormat,
    find_listed_tables,
)
from dask_graphon.readers.tables.spark_log import remove_uncommitted_files
from dask_graphon.readers.text.files import open_text_partitions
from dask_graphon.readers.versioned_tables import (
    check_selects_whole_table,
    find_parent_tables,
    open_iceberg_metadata,
    open_table_snapshot,
)
from dask_graphon.storage.path import PathLike, StoragePath, check_no_overlap, resolve_path
from dask_graphon.storage.store import is_store
lazy from dask_graphon.readers.zarr.edges import open_zarr_partitions

type KeysByPath = dict[str, PartitionKeys]

_ZARR_METADATA_NAME = "zarr.json"


@dataclass(frozen=True)
class FileFormat:
    """A format in which each file can be read by itself."""

    matches_file: Callable[[FileEntry], bool]
    open_partitions: Callable[[list[FileEntry], EdgeSchema, KeysByPath], list[InputPartition]]
    never_empty_suffixes: tuple[str, ...] = ()  # Such a file of zero bytes is incomplete.


@dataclass(frozen=True)
class DirectoryFormat:
    """A format that occupies a directory, and is identified by any one of its marker files."""

    marker_names: tuple[str, ...]
    open_partitions: Callable[[StoragePath, EdgeSchema], list[InputPartition]]


def _open_graph_files(
    files: list[FileEntry], schema: EdgeSchema, _partition_keys: KeysByPath
) -> list[InputPartition]:
    return [partition for file in files for partition in open_graph_file(file.location, schema)]


def _open_text_files(
    files: list[FileEntry], schema: EdgeSchema, partition_keys: KeysByPath
) -> list[InputPartition]:
    locations = [file.location for file in files]
    sizes = {file.path: file.size for file in files if file.size is not None}
    return open_text_partitions(locations, schema, partition_keys, sizes)


def _open_zarr_directory(directory: StoragePath, schema: EdgeSchema) -> list[InputPartition]:
    # This wrapper delays the slow import of zarr until a zarr store is read.
    return open_zarr_partitions(directory, schema)


_PARQUET = FileFormat(is_parquet_file, open_parquet_partitions, PARQUET_SUFFIXES)

# A file has the first format that matches it. Text matches every file, so it must be last.
FILE_FORMATS = (
    _PARQUET,
    FileFormat(
        lambda file: is_graph_file(file.location),
        _open_graph_files,
        never_empty_suffixes=(".npz", ".gml", ".graphml", ".gexf", ".paj"),
    ),
    FileFormat(lambda file: True, _open_text_files),
)
DIRECTORY_FORMATS = (
    DirectoryFormat((_ZARR_METADATA_NAME, ".zarray", ".zgroup"), _open_zarr_directory),
)


def open_file_partitions(
    url: PathLike, schema: EdgeSchema, storage_options: dict[str, Any] | None
) -> list[InputPartition]:
    """Return the partitions of the edge list or node list at a path, directory, glob or URL."""
    location = resolve_path(url, storage_options)
    with explain_denied_access(location.path):
        root, matches = expand_pattern(location)
        if all(re.fullmatch(ICEBERG_METADATA_PATTERN, match.location.name) for match in matches):
            if len(matches) > 1:
                raise InputError(
                    f"{location.path} matches several Iceberg metadata files. Give one."
                )
            return open_iceberg_metadata(matches[0].location, schema)
        directory_partitions, files = _open_directories(location, matches, schema)
        tables = _find_tables(location, root, matches, files)
        files = [file for file in files if not is_hidden(file.path, root)]
        files.sort(key=lambda file: file.path)
        table_partitions, files = _open_tables(tables, files, schema, storage_options)
        return directory_partitions + table_partitions + _open_files(location, root, files, schema)


def compute_fingerprint(url: PathLike) -> str:
    """Return a hash that changes when a file under a path or glob is added, removed or written."""
    digest = hashlib.sha256()
    for file in _list_input_files(resolve_path(url)):
        real_path = os.path.realpath(file.path) if file.location.is_local else file.path
        digest.update(repr((real_path, file.version)).encode())
    return digest.hexdigest()


def check_not_input(output: StoragePath, inputs: list[StoragePath]) -> None:
    """Raise if `output` overlaps the paths or globs in `inputs`, or any file that they match."""
    check_no_overlap(output, inputs)
    if output.exists():
        files = [file for location in inputs for file in _list_input_files(location)]
        check_no_overlap(output, [file.location for file in files])


def _list_input_files(location: StoragePath) -> Iterator[FileEntry]:
    """Yield the files that an input depends on. For a dask-graphon store, that is its manifest."""
    with explain_denied_access(location.path):
        _, matches = expand_pattern(location)
        for table_path in find_parent_tables(location, matches):
            yield from list_files(location._replace(path=table_path))
        for match in matches:
            if not match.is_directory:
                yield match
            elif not is_store(match.location):
                yield from list_files(match.location)
            elif (match.location / _ZARR_METADATA_NAME).exists():
                _, manifest_files = expand_pattern(match.location / _ZARR_METADATA_NAME)
                yield from manifest_files


def _open_directories(
    location: StoragePath, matches: list[FileEntry], schema: EdgeSchema
) -> tuple[list[InputPartition], list[FileEntry]]:
    """Return the partitions of the matches in `DIRECTORY_FORMATS`, and the files of the others."""
    partitions = []
    files = [match for match in matches if not match.is_directory]
    directories = [match.location for match in matches if match.is_directory]
    listings = map_requests(list_files, directories, location)
    for directory, listing in zip(directories, listings, strict=True):
        directory_format = _detect_directory_format(directory, {file.path for file in listing})
        if directory_format is None:
            files += listing
        else:
            partitions += directory_format.open_partitions(directory, schema)
    return partitions, files


def _detect_directory_format(directory: StoragePath, paths: set[str]) -> DirectoryFormat | None:
    if any(path.endswith(f"/{_ZARR_METADATA_NAME}") for path in paths) and is_store(directory):
        raise InputError(
            f"{directory.path} is a dask-graphon store, not an edge list. "
            "Open it with open_graph or load."
        )
    for directory_format in DIRECTORY_FORMATS:
        if any((directory / name).path in paths for name in directory_format.marker_names):
            return directory_format
    return None


def _find_tables(
    location: StoragePath, root: str, matches: list[FileEntry], files: list[FileEntry]
) -> list[tuple[StoragePath, TableFormat]]:
    """Return the versioned tables that contain `matches`, and the visible ones inside them."""
    parent_tables = find_parent_tables(location, matches)
    for path, table_format in parent_tables.items():
        check_selects_whole_table(location.path, path, table_format)
    listed_paths = [file.path for file in files]
    if location.is_hierarchical:  # A log directory that has lost its files still marks a table.
        directories = [match.location for match in matches if match.is_directory]
        for directory in directories:
            listed_paths += [(directory / name).path for name in directory.list_names()]
    tables = find_listed_tables(listed_paths) | parent_tables
    return [
        (location._replace(path=path), table_format)
        for path, table_format in tables.items()
        if path in parent_tables or not is_hidden(path, root)
    ]


def _open_tables(
    tables: list[tuple[StoragePath, TableFormat]],
    files: list[FileEntry],
    schema: EdgeSchema,
    storage_options: dict[str, Any] | None,
) -> tuple[list[InputPartition], list[FileEntry]]:
    """Return the partitions of the tables' snapshots, and the files that remain to be read."""
    partitions = []
    for table, table_format in tables:
        if table_format is TableFormat.SPARK_STREAM:
            files = remove_uncommitted_files(files, table)
        else:
            partitions += open_table_snapshot(table, table_format, schema, storage_options)
            files = [file for file in files if table.path not in list_ancestors(file.path)]
    return partitions, files


def _open_files(
    location: StoragePath, root: str, files: list[FileEntry], schema: EdgeSchema
) -> list[InputPartition]:
    """Return the partitions of `files`. The directories below `root` give their partition keys."""
    empty_files = [file for file in files if file.size == 0]
    files = [file for file in files if file.size != 0]
    formats = map_requests(_detect_file_format, files, location)
    has_parquet = _PARQUET in formats
    for file in empty_files:
        _check_may_be_empty(file, is_among_parquet=has_parquet)
    files_by_format: dict[FileFormat, list[FileEntry]] = {key: [] for key in FILE_FORMATS}
    for file, file_format in zip(files, formats, strict=True):
        if has_parquet and file_format is not _PARQUET:
            raise InputError(
                f"{file.path} lies among Parquet files but is not one. "
                "Pick the edge files with a glob."
            )
        files_by_format[file_format].append(file)
    partition_keys = {file.path: parse_partition_keys(file.path, root) for file in files}
    partitions = []
    for file_format, format_files in files_by_format.items():
        if format_files:
            partitions += file_format.open_partitions(format_files, schema, partition_keys)
    return partitions


def _detect_file_format(file: FileEntry) -> FileFormat:
    return next(file_format for file_format in FILE_FORMATS if file_format.matches_file(file))


def _check_may_be_empty(file: FileEntry, *, is_among_parquet: bool) -> None:
    """Raise unless a file of zero bytes is plain text without rows, or a flag such as `DONE`."""
    name = file.location.name.lower()
    is_parquet_part = is_among_parquet and re.search(r"^part|[0-9]", name)
    is_never_empty = any(
        name.endswith(file_format.never_empty_suffixes) for file_format in FILE_FORMATS
    )
    if is_parquet_part or is_never_empty or infer_compression(name):
        raise InputError(f"{file.path} has 0 bytes, so it is incomplete. Write or copy it again.")
