"""Lists of nodes, in memory or in files."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from dask_graphon.errors import InputError, MissingInputError
from dask_graphon.readers.discovery import open_file_partitions
from dask_graphon.readers.ids import INT64_LIMIT, cast_ids, get_common_id_type, normalize_ids
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.storage.path import PathLike


def read_node_list(
    nodes: Any,
    parameter_name: str = "nodes",
    schema: EdgeSchema | None = None,
    storage_options: dict[str, Any] | None = None,
) -> pa.Array:
    """Return the ids in `nodes`: a list or column of ids, or the path of a file that has one."""
    if isinstance(nodes, str | os.PathLike):
        schema = schema or EdgeSchema(is_node_list=True)
        return _read_node_file(nodes, parameter_name, schema, storage_options)
    if isinstance(nodes, bytes) or not isinstance(nodes, Iterable):
        raise InputError(
            f"{parameter_name} must be a list of ids, not {nodes!r}. "
            f"For one node, write [{nodes!r}]."
        )
    if isinstance(nodes, range) and max(abs(nodes.start), abs(nodes.stop)) < INT64_LIMIT:
        nodes = np.arange(nodes.start, nodes.stop, nodes.step)
    if hasattr(nodes, "compute"):
        nodes = nodes.compute()
    if hasattr(nodes, "columns"):
        raise InputError(
            f"{parameter_name} must be a list of ids, not a table. Give one column of it."
        )
    is_array = hasattr(nodes, "dtype") or hasattr(nodes, "type")
    return normalize_ids(nodes if is_array else list(nodes), parameter_name)


def _read_node_file(
    path: PathLike, parameter_name: str, schema: EdgeSchema, storage_options: dict[str, Any] | None
) -> pa.Array:
    try:
        partitions = open_file_partitions(path, schema, storage_options)
    except MissingInputError:
        raise MissingInputError(
            f"There is no list of {parameter_name} at {path}. "
            f"Check the path; for one id in Python, write [{path!r}]."
        ) from None
    chunks = [
        batch.source_ids for partition in partitions for batch in partition.read_batches(schema)
    ]
    id_type = get_common_id_type(chunk.type for chunk in chunks)
    ids = pa.chunked_array([cast_ids(chunk, id_type) for chunk in chunks], id_type)
    return ids.combine_chunks()
