"""Edges in the current snapshot of an Iceberg table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.exceptions import ValidationError
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.fsspec import FsspecFileIO, FsspecInputFile
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import FileScanTask, StaticTable
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.types import BinaryType, StringType

from dask_graphon.errors import InputError
from dask_graphon.readers.batches import InputPartition
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.tables.detection import ICEBERG_METADATA_PATTERN
from dask_graphon.storage.path import StoragePath

_VERSION_PATTERN = re.compile(r"v?(?P<version>[0-9]+)")
_NUMBER_BYTES = 8
_ESTIMATED_STRING_BYTES = 40


class _TableFileIO(FsspecFileIO):
    """Opens a table's files on the input's file system, even if the table was moved."""

    def __init__(self, root: StoragePath, recorded_root: str) -> None:
        super().__init__({})
        self.root = root
        self.recorded_root = recorded_root

    def __reduce__(self) -> tuple[Any, ...]:
        return _TableFileIO, (self.root, self.recorded_root)

    def new_input(self, location: str) -> FsspecInputFile:
        prefix = self.recorded_root.rstrip("/") + "/"
        if location.startswith(prefix):
            location = (self.root / location.removeprefix(prefix)).path
        return FsspecInputFile(location, self.root.fs)


def find_current_metadata(root: StoragePath) -> StoragePath:
    """Return the metadata file that the version hint names, or else the highest version."""
    directory = root / "metadata"
    all_names = directory.list_names()
    names = [name for name in all_names if re.fullmatch(ICEBERG_METADATA_PATTERN, name)]
    matches = filter(None, map(_VERSION_PATTERN.match, names))
    versions = {match.string: int(match["version"]) for match in matches}
    if "version-hint.text" in all_names:
        hint = root.fs.cat_file((directory / "version-hint.text").path).decode().strip()
    else:
        hint = str(max(versions.values(), default=0))
    if hint.isdecimal():
        candidates = [name for name, version in versions.items() if version == int(hint)]
    else:
        candidates = [name for name in names if name.startswith(hint)]
    if len(candidates) != 1:
        raise InputError(
            f"The Iceberg table {root.path} has {len(candidates)} metadata files of version "
            f"{hint}. Give the path of the current .metadata.json file, which its catalog records."
        )
    return directory / candidates[0]


def open_iceberg_table(metadata_file: StoragePath, schema: EdgeSchema) -> list[InputPartition]:
    """Return one partition for each data file of the snapshot, with its delete files."""
    root = metadata_file.parent.parent
    with _translate_errors(root):
        metadata = FromInputFile.table_metadata(FsspecInputFile(metadata_file.path, root.fs))
        file_io = _TableFileIO(root, metadata.location)
        table = StaticTable((root.name,), metadata, metadata_file.path, file_io, NoopCatalog(""))
        tasks = sorted(table.scan().plan_files(), key=lambda task: task.file.file_path)
    all_fields = metadata.schema().fields
    indices = schema.select_column_indices([field.name for field in all_fields], root.path)
    fields = [all_fields[index] for index in indices]
    names = [field.name for field in fields]
    string_count = sum(
        1 for field in fields if isinstance(field.field_type, StringType | BinaryType)
    )
    row_bytes = len(fields) * _NUMBER_BYTES + string_count * _ESTIMATED_STRING_BYTES
    return [
        InputPartition(
            root.path,
            task.file.record_count,
            partial(_read_data_file, metadata, file_io, task, names),
            root,
            buffer_bytes=task.file.record_count * row_bytes,  # pyiceberg decodes the whole file.
            column_names=names,
        )
        for task in tasks
    ]


@contextmanager
def _translate_errors(root: StoragePath) -> Iterator[None]:
    try:
        yield
    except (ValueError, ValidationError, NotImplementedError, EOFError, FileNotFoundError) as error:
        raise InputError(f"Cannot read the Iceberg table {root.path}: {error}") from None


def _read_data_file(
    metadata: TableMetadata, file_io: _TableFileIO, task: FileScanTask, names: Sequence[str]
) -> Iterator[list[Any]]:
    with _translate_errors(file_io.root):
        scan = ArrowScan(metadata, file_io, metadata.schema().select(*names), AlwaysTrue())
        for batch in scan.to_record_batches([task]):
            yield [batch[name] for name in names]
