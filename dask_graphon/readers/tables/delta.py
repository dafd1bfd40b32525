"""Edges in the current snapshot of a Delta table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from dask_graphon.errors import InputError
from dask_graphon.readers.batches import TEXT_BATCH_ROWS, InputPartition
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.storage.path import StoragePath

# deltalake has its own storage clients, which use other names for these options of s3fs.
_OPTION_NAMES = {
    "key": "aws_access_key_id",
    "secret": "aws_secret_access_key",
    "token": "aws_session_token",
    "endpoint_url": "aws_endpoint_url",
    "region_name": "aws_region",
    "anon": "aws_skip_signature",
}
# One partition keeps the row order and the read-ahead fixed.
_SESSION_CONFIG = {
    "datafusion.execution.target_partitions": "1",
    "datafusion.execution.batch_size": str(TEXT_BATCH_ROWS),
}


def open_delta_table(
    location: StoragePath,
    schema: EdgeSchema,
    storage_options: dict[str, Any] | None,
) -> list[InputPartition]:
    """Return one partition that streams the snapshot, with deletion vectors applied."""
    options = _translate_options(location, storage_options or {})
    with _translate_errors(location):
        table = DeltaTable(location.url, storage_options=options)
        stored_names = [field.name for field in table.schema().fields]
        row_count = table.count()
    indices = schema.select_column_indices(stored_names, location.path)
    names = [stored_names[index] for index in indices]
    read = partial(_read_snapshot, location, table.version(), options, names)
    return [InputPartition(location.path, row_count, read, location, column_names=names)]


def _translate_options(location: StoragePath, storage_options: dict[str, Any]) -> dict[str, str]:
    options = storage_options | storage_options.get("client_kwargs", {})
    if location.url.startswith("s3"):
        options = {_OPTION_NAMES.get(name, name): value for name, value in options.items()}
        options.setdefault("aws_allow_http", True)  # s3fs allows an http:// endpoint too.
    return {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in options.items()
        if isinstance(value, str | bool)
    }


@contextmanager
def _translate_errors(location: StoragePath) -> Iterator[None]:
    try:
        yield
    except (DeltaError, pa.ArrowException, FileNotFoundError) as error:
        cause = str(error).partition("\n")[0]  # A native backtrace may follow.
        raise InputError(f"Cannot read the Delta table {location.path}: {cause}") from None


def _read_snapshot(
    location: StoragePath, version: int, options: dict[str, str], names: Sequence[str]
) -> Iterator[list[Any]]:
    with _translate_errors(location):
        table = DeltaTable(location.url, version=version, storage_options=options)
        stream = table.scan(list(names), session_config=_SESSION_CONFIG)
        for batch in pa.RecordBatchReader.from_stream(stream):
            yield [batch[name] for name in names]
