"""Sorting the entries of a row block, and merging those that have the same key."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from dask_graphon.ingest.entries import Bucket, Entries, StoredEntries
from dask_graphon.ingest.summary import WeightReduction
from dask_graphon.kernels.duplicates import reduce_weights
from dask_graphon.kernels.edges import merge_duplicate_keys, sort_entries
from dask_graphon.runtime.array_store import read_rows_into

# "count" gives each key's number of occurrences. It treats any values as partial counts.
type Reduction = WeightReduction | Literal["count"]
type Allocator = Callable[[tuple[int, ...], DTypeLike], np.ndarray]


def merge_buckets(
    buckets: list[Bucket], key_bits: int, reduction: Reduction, allocate: Allocator
) -> Entries:
    """Return the sorted, distinct entries of `buckets`, which are read into memory at once."""
    return _merge_entries(_read_buckets(buckets, allocate), key_bits, reduction, allocate)


def merge_buckets_incrementally(
    buckets: list[Bucket], key_range: range, key_bits: int, reduction: Reduction, batch_size: int
) -> Entries:
    """Return the sorted, distinct entries in `key_range`, reading `batch_size` at a time."""
    if reduction == "mean":
        return _compute_means_incrementally(buckets, key_range, key_bits, batch_size)

    def merge_and_copy(entries: Entries) -> Entries:
        # A view of the few distinct keys would keep the memory of all the repeated ones.
        return _merge_entries(entries, key_bits, reduction, np.empty).map_arrays(np.copy)

    # The first run is the result so far. The others are batches that are not merged into it yet.
    runs = [merge_and_copy(buckets[0].entries[:0])]
    for bucket in buckets:
        for start in range(bucket.start, bucket.stop, batch_size):
            rows = slice(start, min(start + batch_size, bucket.stop))
            runs.append(merge_and_copy(_select_keys(bucket.entries[rows], key_range)))
            if sum(map(len, runs[1:])) > batch_size:
                runs = [merge_and_copy(_concatenate_and_clear(runs))]
    return merge_and_copy(_concatenate_and_clear(runs))


def _compute_means_incrementally(
    buckets: list[Bucket], key_range: range, key_bits: int, batch_size: int
) -> Entries:
    """Divide the sums by the counts, because partial means cannot be merged."""
    sums = merge_buckets_incrementally(buckets, key_range, key_bits, "sum", batch_size)
    key_buckets = [
        replace(bucket, entries=StoredEntries(bucket.entries.keys)) for bucket in buckets
    ]
    counts = merge_buckets_incrementally(key_buckets, key_range, key_bits, "count", batch_size)
    assert sums.values is not None and counts.values is not None
    return Entries(sums.keys, sums.values / counts.values)


def _select_keys(entries: Entries, key_range: range) -> Entries:
    """Return a copy of the entries whose keys are in `key_range`."""
    return entries[(entries.keys >= key_range.start) & (entries.keys < key_range.stop)]


def _concatenate_and_clear(runs: list[Entries]) -> Entries:
    """Concatenate `runs`, and empty the list so that their memory is free for the sort."""
    columns = zip(*(run.arrays for run in runs), strict=True)
    entries = Entries(*(np.concatenate(arrays) for arrays in columns))
    runs.clear()
    return entries


def _read_buckets(buckets: list[Bucket], allocate: Allocator) -> Entries:
    entry_count = sum(map(len, buckets))
    outputs = [allocate((entry_count,), array.dtype) for array in buckets[0].entries.arrays]
    offset = 0
    for bucket in buckets:
        for array, output in zip(bucket.entries.arrays, outputs, strict=True):
            read_rows_into(array, bucket.start, output[offset : offset + len(bucket)])
        offset += len(bucket)
    return Entries(*outputs)


def _merge_entries(
    entries: Entries, key_bits: int, reduction: Reduction, allocate: Allocator
) -> Entries:
    """Sort `entries`, which are overwritten, and combine the values of repeated keys."""
    entries = _sort_by_key(entries, key_bits, allocate)
    if reduction in ("max", "mean"):
        assert entries.values is not None
        key_count = reduce_weights(entries.keys, entries.values, reduction == "max")
        return entries[:key_count]
    sums = entries.values
    if sums is None and reduction == "count":
        sums = allocate(entries.keys.shape, np.float32)
    key_count = merge_duplicate_keys(entries.keys, entries.values, sums)
    return Entries(entries.keys, sums)[:key_count]


def _sort_by_key(entries: Entries, key_bits: int, allocate: Allocator) -> Entries:
    buffers = [allocate(array.shape, array.dtype) for array in entries.arrays]
    return Entries(*sort_entries(entries.arrays, buffers, key_bits))
