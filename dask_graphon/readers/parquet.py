"""Edges in Parquet files, in the layouts that Spark, Hive, Dask and pandas write."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import batched
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from dask_graphon.errors import InputError
from dask_graphon.readers.attributes import EdgeAttribute
from dask_graphon.readers.batches import BATCH_ROWS, TEXT_BATCH_ROWS, InputPartition
from dask_graphon.readers.ids import parse_integers
from dask_graphon.readers.listing import FileEntry, explain_denied_access, map_requests, read_range
from dask_graphon.readers.partition_keys import PartitionKeys, select_column_names
from dask_graphon.readers.schema import EdgeSchema

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
MAX_SINGLE_REQUEST_BYTES = 1 << 22  # A remote file up to this size is fetched whole.

_MAGIC_NUMBER = b"PAR1"
_FILE_PREFIX = _MAGIC_NUMBER + b"\x15"  # The byte begins the header of the first page.
_READ_BUFFER_BYTES = 1 << 20
_FOOTER_REQUEST_BYTES = 1 << 16
_TRAILER_BYTES = 8  # A file ends with the footer's length and the magic number.
_MAX_BUFFERED_FOOTERS = 64
_MAX_TEXT_BATCH_BYTES = 1 << 22


def is_parquet_file(file: FileEntry) -> bool:
    """Return whether `file` has a Parquet suffix or begins as a Parquet file does."""
    if file.path.lower().endswith(PARQUET_SUFFIXES):
        return True
    return read_range(file.location, 0, len(_FILE_PREFIX)).startswith(_FILE_PREFIX)


def open_parquet_partitions(
    files: list[FileEntry],
    schema: EdgeSchema,
    partition_keys: dict[str, PartitionKeys],
) -> list[InputPartition]:
    """Return the partitions of `files`, which must all have the columns chosen in the first."""
    partitions = []
    for file, footer in _read_footers(files):
        stored_names = footer.schema_arrow.names
        keys = partition_keys[file.path]
        _check_index_is_stored(footer.schema_arrow, list(keys), schema, file.path)
        names = select_column_names(stored_names, list(keys), schema, file.path)
        schema = schema.bind_columns(names)
        selected_keys = {name: keys[name] for name in names if name not in stored_names}
        has_untyped_labels = schema.attribute_columns.get(EdgeAttribute.LABEL) in selected_keys
        partitions += [
            InputPartition(
                file.path,
                row_count,
                partial(_read_row_groups, file, row_groups, names, selected_keys),
                file.location,
                column_names=names,
                has_untyped_labels=has_untyped_labels,
            )
            for row_groups, row_count in _batch_row_groups(footer.metadata)
        ]
    return partitions


def _check_index_is_stored(
    arrow_schema: pa.Schema,
    key_names: list[str],
    schema: EdgeSchema,
    path: str,
) -> None:
    """Raise if an id column was a pandas RangeIndex, for which pandas stores no column."""
    indexes = (arrow_schema.pandas_metadata or {}).get("index_columns", [])
    range_names = [index.get("name") for index in indexes if isinstance(index, dict)]
    names = [*arrow_schema.names, *key_names]
    if schema.id_columns or schema.recognize_id_columns(names):
        return
    if schema.recognize_id_columns([*range_names, *names]):
        raise InputError(f"An id column of {path} is an unstored pandas index. Use reset_index.")


def _batch_row_groups(metadata: pq.FileMetaData) -> Iterator[tuple[list[int], int]]:
    """Yield the indices of consecutive row groups that fill a batch, and their row count."""
    indices = []
    row_count = 0
    for index in range(metadata.num_row_groups):
        indices.append(index)
        row_count += metadata.row_group(index).num_rows
        if row_count >= BATCH_ROWS or index == metadata.num_row_groups - 1:
            yield indices, row_count
            indices = []
            row_count = 0


def _read_footers(files: list[FileEntry]) -> Iterator[tuple[FileEntry, pq.ParquetFile]]:
    for batch in batched(files, _MAX_BUFFERED_FOOTERS, strict=False):
        yield from zip(batch, map_requests(_read_footer, batch, batch[0].location), strict=True)


def _read_footer(file: FileEntry) -> pq.ParquetFile:
    """Return a `ParquetFile` over the end of `file`, which has its metadata but not its rows."""
    tail = _read_tail(file, _FOOTER_REQUEST_BYTES)
    length_field = tail[-_TRAILER_BYTES : -len(_MAGIC_NUMBER)]
    footer_bytes = int.from_bytes(length_field, "little") + _TRAILER_BYTES
    if tail.endswith(_MAGIC_NUMBER) and footer_bytes > len(tail):
        tail = _read_tail(file, footer_bytes)
    try:
        return pq.ParquetFile(pa.BufferReader(tail))
    except (pa.ArrowException, OSError) as error:
        raise _make_corruption_error(file, error) from None


def _read_tail(file: FileEntry, byte_count: int) -> bytes:
    # With an explicit end, s3fs does not request the object's size first.
    return read_range(file.location, max((file.size or 0) - byte_count, 0), file.size)


def _make_corruption_error(file: FileEntry, error: Exception) -> InputError:
    return InputError(f"{file.path} is not whole, valid Parquet ({error}). Write or copy it again.")


class _RemoteFile(io.RawIOBase):
    """A file that records a failed read, since Arrow raises `OSError` for corrupt data too."""

    def __init__(self, handle: IO[bytes]) -> None:
        self.handle = handle
        self.has_failed = False

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.handle.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        return self.handle.tell()

    def read(self, size: int = -1) -> bytes:
        try:
            return self.handle.read(size)
        except OSError:
            self.has_failed = True
            raise

    def close(self) -> None:
        self.handle.close()
        super().close()


def _open_handle(file: FileEntry) -> pa.NativeFile | _RemoteFile:
    if file.location.is_local:
        return pa.OSFile(file.path)
    if file.size is None or file.size <= MAX_SINGLE_REQUEST_BYTES:
        return pa.BufferReader(_read_tail(file, MAX_SINGLE_REQUEST_BYTES))
    return _RemoteFile(file.location.open_reader())


@contextmanager
def _open_parquet(file: FileEntry) -> Iterator[pq.ParquetFile]:
    with explain_denied_access(file.path), _open_handle(file) as handle:
        try:
            yield pq.ParquetFile(
                handle,
                pre_buffer=False,
                buffer_size=_READ_BUFFER_BYTES,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # Nanoseconds overflow outside 1677 to 2262.
                arrow_extensions_enabled=True,
            )
        except (pa.ArrowException, OSError) as error:
            if isinstance(handle, _RemoteFile) and handle.has_failed:
                raise
            raise _make_corruption_error(file, error) from None


def _choose_batch_rows(parquet: pq.ParquetFile, row_groups: list[int], names: list[str]) -> int:
    """Return the batch size. For text, the footer's column sizes limit the decoded bytes."""
    if all(pa.types.is_primitive(parquet.schema_arrow.field(name).type) for name in names):
        return BATCH_ROWS
    max_row_bytes = 1
    for group in map(parquet.metadata.row_group, row_groups):
        chunks = map(group.column, range(group.num_columns))
        sizes = (chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema in names)
        max_row_bytes = max(max_row_bytes, sum(sizes) // max(group.num_rows, 1))
    return max(1, min(TEXT_BATCH_ROWS, _MAX_TEXT_BATCH_BYTES // max_row_bytes))


def _read_row_groups(
    file: FileEntry, row_groups: list[int], names: Sequence[str], keys: PartitionKeys
) -> Iterator[list[Any]]:
    """Yield batches of the columns `names`, repeating the value of each partition key."""
    constants = {name: pa.array([value], pa.string()) for name, value in keys.items()}
    id_names = names[:2]
    for name in constants.keys() & id_names:
        constants[name] = parse_integers(constants[name])
    stored_names = [name for name in names if name not in keys]
    with _open_parquet(file) as parquet:
        batch_rows = _choose_batch_rows(parquet, row_groups, stored_names)
        for batch in parquet.iter_batches(batch_rows, row_groups, stored_names, use_threads=False):
            columns = {name: batch[name] for name in stored_names}
            columns |= {name: pa.repeat(value[0], len(batch)) for name, value in constants.items()}
            yield [columns[name] for name in names]
