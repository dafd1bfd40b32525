"""Opening any source that `read_edges` accepts, and dividing its partitions among tasks."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed

from dask_graphon.errors import InputError
from dask_graphon.readers.batches import InputPartition
from dask_graphon.readers.discovery import open_file_partitions
from dask_graphon.readers.in_memory import (
    include_index_columns,
    open_memory_partitions,
    select_columns,
)
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.runtime.context import ExecutionContext, split_by_cost
from dask_graphon.runtime.memory_plan import MIN_TASK_BYTES
from dask_graphon.storage.path import PathLike

MAX_TASK_ROWS = 1 << 22
_MIN_TASK_ROWS = 1 << 17
_MIN_WORKING_BYTES = 0.75 * MIN_TASK_BYTES  # A task needs this much besides its reader's buffer.
_MAX_NAMED_PATHS = 3  # in error messages


@dataclass(frozen=True)
class EdgeSource:
    """The partitions of an edge list."""

    name: str = "The edge list"  # Error messages begin with it.
    partitions: list[InputPartition] = field(default_factory=list)
    lazy_partitions: list[Delayed] = field(default_factory=list)  # Each gives a list of partitions.
    column_names: Sequence[Any] = ()  # The names or indices of the columns that are read.

    def prepare_context(self, context: ExecutionContext) -> ExecutionContext:
        """Check that the workers can read this source, and return a context with the memory to."""
        first_and_last = self.partitions[:1] + self.partitions[-1:]
        for location in {partition.location for partition in first_and_last if partition.location}:
            context.executor.check_readable(location, "the input")
        buffer_bytes = max((partition.buffer_bytes for partition in self.partitions), default=0)
        purpose = f"the chunks of {self.name}, unless you write smaller ones"
        return context.require_task_memory(buffer_bytes + _MIN_WORKING_BYTES, purpose)

    def split_into_tasks(
        self, max_concurrent_tasks: int
    ) -> list[Sequence[InputPartition] | Delayed]:
        """Return each task's partitions, in input order. A large input keeps every thread busy."""
        row_counts = [partition.estimated_row_count for partition in self.partitions]
        row_count = sum(row_counts)
        tasks_per_thread = math.ceil(row_count / (MAX_TASK_ROWS * max_concurrent_tasks))
        task_count = min(tasks_per_thread * max_concurrent_tasks, row_count // _MIN_TASK_ROWS)
        return [*split_by_cost(self.partitions, row_counts, task_count), *self.lazy_partitions]


def get_source_paths(source: Any) -> list[PathLike]:
    """Return the paths in `source`, or an empty list if it is not a path or a list of paths."""
    items = source if isinstance(source, list | tuple) else [source]
    return list(items) if all(isinstance(item, str | os.PathLike) for item in items) else []


def open_source(
    source: Any, schema: EdgeSchema, storage_options: dict[str, Any] | None = None
) -> EdgeSource:
    """Return the partitions of a Dask collection, of files, or of an object in memory."""
    if is_dask_collection(source):
        return _open_dask_collection(source, schema)
    paths = get_source_paths(source)
    if paths:
        name = ", ".join(os.fspath(path) for path in paths[:_MAX_NAMED_PATHS])
        partitions = []
        for path in paths:
            partitions += open_file_partitions(path, schema, storage_options)
    else:
        name = EdgeSource.name
        partitions = open_memory_partitions(source, schema)
    column_names = partitions[0].column_names if partitions else ()
    return EdgeSource(name, partitions, column_names=column_names)


def select_row_blocks(collection: Any, schema: EdgeSchema) -> tuple[Any, EdgeSchema]:
    """Return a Dask collection whose blocks hold whole rows, and the schema of those blocks.

    A table is reduced to the columns of `schema`.
    """
    if hasattr(collection, "iloc") and collection.ndim == 2:
        collection = include_index_columns(collection, schema)
        names = list(select_columns(collection._meta, schema, "The Dask table"))
        return collection[names], schema.bind_columns(names)
    if getattr(collection, "ndim", None) != 2:
        raise InputError(
            "Expected pairs of ids as a Dask table or an (m, 2) Dask array, "
            f"not {collection!r:.200}."
        )
    return collection.rechunk({1: -1}), schema


def list_delayed_blocks(collection: Any) -> list[Delayed]:
    """Return the blocks of a collection that `select_row_blocks` returned, in row order."""
    blocks = collection.to_delayed()
    return blocks if isinstance(blocks, list) else list(blocks.ravel())


def _open_dask_collection(source: Any, schema: EdgeSchema) -> EdgeSource:
    collection, block_schema = select_row_blocks(source, schema)
    open_block = delayed(partial(open_memory_partitions, schema=block_schema))
    return EdgeSource(
        lazy_partitions=[open_block(block) for block in list_delayed_blocks(collection)],
        column_names=list(getattr(collection, "columns", [])),
    )
