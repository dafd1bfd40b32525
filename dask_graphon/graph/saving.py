"""Copying a graph, and any model of it, into one self-contained store."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress

from dask_graphon.graph.graph import Graph
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.path import StoragePath
from dask_graphon.storage.store import StoredGraph, StoredModel, StoreGroup, write_store
from dask_graphon.storage.zarr_array import ZarrGroup

type ArrayCopy = tuple[ZarrGroup, ZarrGroup, str]  # the source, the destination and the array name


def copy_to_store(
    context: ExecutionContext,
    graph: Graph,
    model: StoredModel | None,
    location: StoragePath,
    overwrite: bool,
) -> tuple[StoredGraph, StoredModel | None]:
    """Write `graph` and any `model` to a new store at `location`, and return the copies."""
    context.executor.check_shared(location, "the store")
    with context.track_stage("Saving"), write_store(location, overwrite) as writer:
        saved_graph = StoreGroup(graph.stored.metadata, writer.create_group("graph"))
        copies = [
            (graph.stored.group, saved_graph.group, name) for name in graph.list_array_names()
        ]
        saved_model: StoredModel | None = None
        if model is not None:
            model_group = writer.create_group("model")
            saved_model = StoreGroup(model.metadata, model_group)
            copies += [(model.group, model_group, name) for name in model.metadata.array_names]
        copy_arrays(context, copies)
        writer.publish(saved_graph, saved_model)
    return saved_graph, saved_model


def copy_arrays(context: ExecutionContext, copies: Iterable[ArrayCopy]) -> None:
    """Copy arrays between groups, in parallel."""
    context.map_tasks(_copy_array, copies)


def _copy_array(array_copy: ArrayCopy) -> None:
    source, destination, name = array_copy
    array = source.open(name)
    if source.is_disposable and source.location.is_local and destination.location.is_local:
        source_path = (source.location / name).path
        destination_path = (destination.location / name).path
        with suppress(OSError):  # hard links can fail, for example between file systems
            shutil.copytree(source_path, destination_path, copy_function=os.link)
            return
    new_array = destination.create(name, array.shape, array.dtype, array.chunk_rows)
    row_count = array.shape[0]
    for start in range(0, row_count, array.chunk_rows):
        new_array.write(start, array.read(start, min(start + array.chunk_rows, row_count)))
