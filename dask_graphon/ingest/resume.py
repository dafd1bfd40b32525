"""The checkpoint between grouping the entries by row block and writing the tiles."""

from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np

from dask_graphon.ingest.bucketing import Buckets
from dask_graphon.ingest.entries import StoredEntries
from dask_graphon.ingest.summary import InputSummary
from dask_graphon.kinds import Side
from dask_graphon.runtime.array_store import ArrayStore, FileArray, FileArrayStore, StoredArray
from dask_graphon.runtime.checkpoints import Checkpoints
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.manifest import convert_metadata
from dask_graphon.storage.path import StoragePath
from dask_graphon.storage.store import StoreGroup
from dask_graphon.storage.zarr_array import ZarrGroup

_CHECKPOINT_NAME = "ingest"  # Every record and directory of an unfinished ingest starts with it.
_BUCKET_DIRECTORY_NAME = f"{_CHECKPOINT_NAME}-keys"
_EDGE_BYTES = 16  # two int64 keys
_WEIGHTED_EDGE_BYTES = 24  # two int64 keys and two float32 weights


@dataclass(frozen=True)
class BucketedGraph:
    """A graph whose node index is written, and whose entries are grouped by row block."""

    summary: InputSummary
    group: ZarrGroup
    buckets: Buckets
    bucket_store: ArrayStore  # Scratch files are removed when their store is garbage-collected.


class _FileRecord(msgspec.Struct, frozen=True):
    name: str
    shape: tuple[int, ...]
    dtype_name: str


class _EntriesRecord(msgspec.Struct, frozen=True):
    keys: _FileRecord
    weights: _FileRecord | None


class _IngestCheckpoint(msgspec.Struct, frozen=True):
    summary: InputSummary
    partitions: list[_EntriesRecord]
    block_offsets: _FileRecord


def clear_ingest_checkpoints(checkpoints: Checkpoints) -> None:
    checkpoints.clear(_CHECKPOINT_NAME)


def get_block_checkpoint_name(side: Side, block: int) -> str:
    """Return the name of the record that marks a row block's tiles as written."""
    return f"{_CHECKPOINT_NAME}-block-{side}-{block}"


def create_bucket_store(context: ExecutionContext, row_count: int, is_weighted: bool) -> ArrayStore:
    """Return a store for the entries of `row_count` edges.

    It has two thirds of the intermediate memory. If the job has checkpoints and the entries do not
    fit there, all of them go to files, which can then serve as a checkpoint.
    """
    memory_bytes = 2 * context.plan.intermediate_bytes // 3
    required_bytes = row_count * (_WEIGHTED_EDGE_BYTES if is_weighted else _EDGE_BYTES)
    location = context.checkpoints.location
    if location is not None and required_bytes > memory_bytes:
        return FileArrayStore((location / _BUCKET_DIRECTORY_NAME).make_directory())
    return context.create_array_store(memory_bytes)


def save_bucketed_graph(checkpoints: Checkpoints, bucketed: BucketedGraph) -> None:
    """Save a checkpoint, if the entries are in files that outlive this process."""
    store = bucketed.bucket_store
    if not isinstance(store, FileArrayStore) or store.owned_directory is not None:
        return
    checkpoint = _IngestCheckpoint(
        summary=bucketed.summary,
        partitions=[_describe_entries(entries) for entries in bucketed.buckets.partitions],
        block_offsets=_describe_file(store.put(bucketed.buckets.block_offsets)),
    )
    checkpoints.save_group(_CHECKPOINT_NAME, StoreGroup(checkpoint, bucketed.group))


def load_bucketed_graph(checkpoints: Checkpoints) -> BucketedGraph | None:
    """Return the graph that an earlier run of this job saved, if there is one."""
    stored = checkpoints.load_group(_CHECKPOINT_NAME, partial(convert_metadata, _IngestCheckpoint))
    if stored is None or checkpoints.location is None:
        return None
    checkpoint = stored.metadata
    directory = checkpoints.location / _BUCKET_DIRECTORY_NAME
    partitions = [_open_entries(directory, record) for record in checkpoint.partitions]
    buckets = Buckets(partitions, _open_file(directory, checkpoint.block_offsets)[:])
    return BucketedGraph(checkpoint.summary, stored.group, buckets, FileArrayStore(directory))


def _describe_file(array: StoredArray) -> _FileRecord:
    assert isinstance(array, FileArray)
    return _FileRecord(array.location.name, array.shape, array.dtype.name)


def _describe_entries(entries: StoredEntries) -> _EntriesRecord:
    weights = None if entries.weights is None else _describe_file(entries.weights)
    return _EntriesRecord(_describe_file(entries.keys), weights)


def _open_file(directory: StoragePath, record: _FileRecord) -> FileArray:
    return FileArray(directory / record.name, record.shape, np.dtype(record.dtype_name))


def _open_entries(directory: StoragePath, record: _EntriesRecord) -> StoredEntries:
    weights = None if record.weights is None else _open_file(directory, record.weights)
    return StoredEntries(_open_file(directory, record.keys), weights)
