"""Edges in a user's zarr store: an (m, 2) array, or a group with one array for each column."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from gzip import BadGzipFile
from typing import Any

import numpy as np
import zarr

from dask_graphon.errors import InputError
from dask_graphon.kinds import GraphKind
from dask_graphon.readers.batches import BATCH_ROWS, TEXT_BATCH_ROWS, InputPartition
from dask_graphon.readers.listing import explain_denied_access
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.zarr.chunks import ZarrColumn
from dask_graphon.readers.zarr.store import open_zarr_store
from dask_graphon.storage.path import StoragePath

_MAX_TABLE_COLUMNS = 3  # A wider array may be a matrix or a transposed edge list.
_ESTIMATED_STRING_BYTES = 100
_CHUNK_COPIES = 3  # A chunk is held in memory as stored, as decoded, and as sliced.


def open_zarr_partitions(location: StoragePath, schema: EdgeSchema) -> list[InputPartition]:
    """Return the partitions of a zarr store. Each is a whole number of chunks."""
    arrays = _open_arrays(location)
    first_array: Any = next(iter(arrays.values()), None)
    names: list[str] = []
    if len(arrays) == 1 and (not schema.is_node_list or first_array.ndim == 2):
        columns = _select_table_columns(first_array, schema, location.path)
    else:
        names = _select_array_names(arrays, schema, location.path)
        columns = [ZarrColumn(arrays[name], ...) for name in names]

    id_array = columns[0].array
    row_count = id_array.shape[0]
    chunk_rows = max(id_array.chunks[0], 1)
    batch_rows = BATCH_ROWS if id_array.dtype.kind in "iuf" else TEXT_BATCH_ROWS
    partition_rows = chunk_rows * max(1, batch_rows // chunk_rows)
    buffer_bytes = sum(map(_estimate_decoding_bytes, _get_distinct_arrays(columns).values()))
    read_rows = partial(_read_rows, location.path, columns, batch_rows)
    return [
        InputPartition(
            location.path,
            estimated_row_count=min(partition_rows, row_count - start),
            read=partial(read_rows, slice(start, start + partition_rows)),
            location=location,
            buffer_bytes=buffer_bytes,
            column_names=names,
        )
        for start in range(0, row_count, partition_rows)
    ]


def _open_arrays(location: StoragePath) -> dict[str, Any]:
    """Return the arrays of a group by name, or a single array under the empty name."""
    with _translate_errors(f"{location.path} is not a valid zarr store with regular chunks"):
        root = zarr.open(open_zarr_store(location), mode="r")
        arrays = dict(sorted(root.arrays())) if isinstance(root, zarr.Group) else {"": root}
        for array in arrays.values():
            _ = array.chunks  # This raises for a rectilinear chunk grid.
    return arrays


def _select_table_columns(table: Any, schema: EdgeSchema, source_name: str) -> list[ZarrColumn]:
    """Return the selected columns of a single 2-D array."""
    if table.ndim != 2 or (schema.id_columns is None and table.shape[1] > _MAX_TABLE_COLUMNS):
        raise InputError(
            f"{source_name} has shape {table.shape}, but an edge list has shape (m, 2): "
            "one row for each edge."
        )
    indices = schema.select_column_indices(range(table.shape[1]), source_name)
    return [ZarrColumn(table, index) for index in indices]


def _select_array_names(arrays: dict[str, Any], schema: EdgeSchema, source_name: str) -> list[str]:
    """Return the names of the selected 1-D arrays of a group."""
    all_names = list(arrays)
    are_ids_known = schema.id_columns is not None or schema.recognize_id_columns(all_names)
    has_extra_arrays = len(all_names) > schema.column_count
    # A group lists its arrays alphabetically, which does not indicate an edge's direction.
    if not are_ids_known and (has_extra_arrays or schema.kind is not GraphKind.UNDIRECTED):
        raise InputError(
            f"Cannot tell the id arrays of {source_name}. "
            f"Choose two with columns= (--columns): {all_names}."
        )
    names = [all_names[index] for index in schema.select_column_indices(all_names, source_name)]
    shapes = [arrays[name].shape for name in names]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        raise InputError(
            f"The arrays of {source_name} must be 1-D and of one length, "
            f"but their shapes are {shapes}."
        )
    return names


def _get_distinct_arrays(columns: list[ZarrColumn]) -> dict[int, Any]:
    """Return the arrays of `columns` by object identity, so that each is decoded only once."""
    return {id(column.array): column.array for column in columns}


def _estimate_decoding_bytes(array: Any) -> int:
    is_variable_length = array.dtype.kind in "OT"
    value_bytes: int = _ESTIMATED_STRING_BYTES if is_variable_length else array.dtype.itemsize
    value_count: int = min(array.chunks[0], array.shape[0]) * math.prod(array.shape[1:])
    return _CHUNK_COPIES * value_count * value_bytes


@contextmanager
def _translate_errors(description: str) -> Iterator[None]:
    """Raise `InputError` for invalid data, for which each codec has its own exception type."""
    try:
        yield
    except Exception as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        is_invalid_data = isinstance(cause, BadGzipFile | ValueError)
        if isinstance(cause, OSError | MemoryError) and not is_invalid_data:
            raise cause from None
        raise InputError(f"{description} ({cause}). Write or copy it again.") from None


def _read_rows(
    source_name: str, columns: list[ZarrColumn], batch_rows: int, rows: slice
) -> Iterator[list[np.ndarray]]:
    """Yield the values of `columns` in `rows`, in batches."""
    id_columns = columns[:2]
    with (
        explain_denied_access(source_name),
        _translate_errors(f"{source_name} has a chunk that cannot be decoded"),
    ):
        decoded = {key: array[rows] for key, array in _get_distinct_arrays(columns).items()}
        column_values = [decoded[id(column.array)][:, column.index] for column in columns]
        partners = reversed(id_columns)
        lost_ranges = [
            replace(column, partner=partner).find_lost_rows(values, rows.start)
            for column, partner, values in zip(id_columns, partners, column_values, strict=False)
        ]
    for column, lost_rows in zip(id_columns, lost_ranges, strict=True):
        if lost_rows is not None:
            raise _make_lost_chunk_error(source_name, column.array, lost_rows)
    for start in range(0, len(column_values[0]), batch_rows):
        yield [values[start : start + batch_rows] for values in column_values]


def _make_lost_chunk_error(source_name: str, array: Any, rows: range) -> InputError:
    return InputError(
        f"{source_name}{array.name.rstrip('/')} has no stored chunk for rows {rows.start:,} to "
        f"{rows.stop - 1:,}, so their ids would be the fill value {array.fill_value}. Write or "
        "copy it again; if that id is correct, write it with config={'write_empty_chunks': True}."
    )
