"""The zarr.json files of groups and arrays. Each has a checksum among its attributes."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from dask_graphon.errors import StoreError
from dask_graphon.storage.path import StoragePath

METADATA_FILE_NAME = "zarr.json"
DAMAGE_ADVICE = "The store was replaced, moved or damaged: open it again, or write it again."
_CHECKSUM_ATTRIBUTE = "crc32c"
_CODECS = [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}]
_NUMERIC_DTYPE_KINDS = "biuf"
_MAX_CACHED_LAYOUTS = 1 << 15


class ArrayLayout(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    chunk_rows: int


def serialize_with_checksum(metadata: dict[str, Any]) -> bytes:
    """Return `metadata` as JSON, with an attribute that is the checksum of everything else."""
    attributes = {
        name: value
        for name, value in metadata.get("attributes", {}).items()
        if name != _CHECKSUM_ATTRIBUTE
    }
    canonical_json = json.dumps(metadata | {"attributes": attributes}, sort_keys=True)
    attributes[_CHECKSUM_ATTRIBUTE] = google_crc32c.value(canonical_json.encode())
    return json.dumps(metadata | {"attributes": attributes}).encode()


def has_valid_checksum(metadata: dict[str, Any]) -> bool:
    # zarr.consolidate_metadata adds this key to a group. It is never read here.
    original = {key: value for key, value in metadata.items() if key != "consolidated_metadata"}
    expected: dict[str, Any] = json.loads(serialize_with_checksum(original))
    return original == expected


def serialize_group_metadata(attributes: dict[str, Any]) -> bytes:
    metadata = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    return serialize_with_checksum(metadata)


def serialize_array_metadata(layout: ArrayLayout) -> bytes:
    chunk_shape = [layout.chunk_rows, *layout.shape[1:]]
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": layout.shape,
        "data_type": layout.dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": 0,
        "codecs": _CODECS,
    }
    return serialize_with_checksum(metadata)


# A tile that is too large for the array cache is opened again in every pass.
@lru_cache(maxsize=_MAX_CACHED_LAYOUTS)
def read_array_layout(array: StoragePath) -> ArrayLayout:
    """Return the layout of a stored array. Raise StoreError if it is missing or invalid."""
    with suppress(FileNotFoundError, ValueError, AttributeError, LookupError, TypeError):
        metadata = json.loads(array.fs.cat_file(f"{array.path}/{METADATA_FILE_NAME}"))
        shape = tuple(metadata["shape"])
        dtype = np.dtype(metadata["data_type"])
        chunk_rows, *row_shape = metadata["chunk_grid"]["configuration"]["chunk_shape"]
        has_valid_sizes = all(type(size) is int and size >= 0 for size in (*shape, chunk_rows))
        has_row_chunks = bool(shape) and chunk_rows > 0 and tuple(row_shape) == shape[1:]
        is_numeric = dtype.kind in _NUMERIC_DTYPE_KINDS
        if has_valid_checksum(metadata) and has_valid_sizes and has_row_chunks and is_numeric:
            return ArrayLayout(shape, dtype, chunk_rows)
    raise StoreError(f"The array {array.path} is missing or altered. {DAMAGE_ADVICE}")
