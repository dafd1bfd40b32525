"""Numbering the nodes without holding all of their ids in memory.

The sorted ids of every chunk are split at the same ids, which divides them into id ranges. One task
merges each range. It writes that range's pages of the node index, and returns the rank within the
range of every chunk's ids.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dask_graphon.graph.node_index import write_id_range
from dask_graphon.ingest.id_encoding import argsort_text, estimate_factorize_bytes, factorize
from dask_graphon.ingest.partitions import EncodedIdChunk, create_id_chunk
from dask_graphon.ingest.spilled_ids import SpilledIds
from dask_graphon.kinds import Side
from dask_graphon.readers.ids import TEXT_TYPE, cast_ids, get_common_id_type
from dask_graphon.runtime.array_store import ArrayStore, StoredArray
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.memory_plan import MemoryPlan
from dask_graphon.storage.manifest import IdPage, NodeId
from dask_graphon.storage.zarr_array import ZarrGroup

_MIN_RANGE_BYTES = 20_000_000  # A smaller range is not worth a task.
_MAX_RANGE_BYTES = 300_000_000  # A larger range is no faster to merge.
_TASK_MEMORY_FRACTION = 0.8  # The sizes of the ranges are estimated from a sample.
_TEXT_OFFSET_BYTES = 8


@dataclass(frozen=True)
class ChunkCodes:
    """A chunk's codes, and the slice of each id range's ranks that belongs to the chunk."""

    codes: StoredArray
    rank_starts: np.ndarray
    rank_stops: np.ndarray


@dataclass(frozen=True)
class IdRanges:
    """The mapping from the ids of each chunk to node indices."""

    ranks: list[StoredArray]  # for each range, the rank in it of every chunk's ids, concatenated
    first_indices: list[int]  # the node index of each range's first id

    def read_node_indices(self, chunk: ChunkCodes) -> np.ndarray:
        """Return the node index of each of the chunk's ids, in ascending order."""
        rank_slices = map(slice, chunk.rank_starts.tolist(), chunk.rank_stops.tolist(), strict=True)
        ranges = zip(self.ranks, rank_slices, self.first_indices, strict=True)
        return np.concatenate(
            [ranks[rows].astype(np.int64) + first_index for ranks, rows, first_index in ranges]
        )


@dataclass(frozen=True)
class EndpointSample:
    """A sample of the edges' endpoints, which estimates how the degrees are distributed."""

    node_indices: np.ndarray
    weights: np.ndarray  # the number of endpoints that each sampled one represents
    is_target: np.ndarray  # It is valid only if the chunks hold both id columns.


@dataclass(frozen=True)
class NodeNumbering:
    """The node index of one id space, and its relation to the codes of the chunks."""

    id_type: pa.DataType
    pages: list[IdPage]
    ranges: IdRanges
    chunks: list[ChunkCodes]  # of the chunks that have edges
    endpoint_sample: EndpointSample

    @property
    def node_count(self) -> int:
        return _count_ids(self.pages)


@dataclass(frozen=True)
class _SampleLocations:
    """The sampled endpoints, before their node indices are known."""

    range_indices: np.ndarray
    rank_offsets: np.ndarray  # in the ranks of the endpoint's range
    weights: np.ndarray
    is_target: np.ndarray


@dataclass(frozen=True)
class _RangeTask:
    range_index: int
    id_bounds: np.ndarray  # (chunks, 2): the start and stop of the range in each chunk's ids
    sampled_offsets: np.ndarray


@dataclass(frozen=True)
class _MergedRange:
    pages: list[IdPage]
    ranks: StoredArray
    sampled_ranks: np.ndarray


def number_nodes(
    context: ExecutionContext,
    store: ArrayStore,
    chunks: list[EncodedIdChunk],
    group: ZarrGroup,
    side: Side,
) -> NodeNumbering:
    """Write the node index of `side` into `group`, and relate each chunk's codes to it."""
    id_type = get_common_id_type(chunk.id_sample.type for chunk in chunks)
    splitters = _choose_splitters(context.plan, chunks, id_type)
    range_count = len(splitters) + 1
    split_chunks = context.map_tasks(partial(_split_chunk, store, id_type, splitters), chunks)
    chunks = [chunk for chunk, _ in split_chunks]
    id_bounds = np.array([bounds for _, bounds in split_chunks])  # (chunks, ranges + 1)
    rank_bounds = np.zeros((len(chunks) + 1, range_count), np.int64)
    rank_bounds[1:] = np.diff(id_bounds).cumsum(axis=0)
    sample = _locate_sampled_endpoints(chunks, id_bounds, rank_bounds)

    tasks = [
        _RangeTask(
            range_index=index,
            id_bounds=id_bounds[:, index : index + 2],
            sampled_offsets=sample.rank_offsets[sample.range_indices == index],
        )
        for index in range(range_count)
    ]
    merge_range = partial(_merge_range, store, group, side, [chunk.ids for chunk in chunks])
    merged_ranges = context.map_tasks(merge_range, tasks)
    id_counts = [_count_ids(merged.pages) for merged in merged_ranges]
    first_indices = list(accumulate(id_counts[:-1], initial=0))
    return NodeNumbering(
        id_type=id_type,
        pages=[page for merged in merged_ranges for page in merged.pages],
        ranges=IdRanges([merged.ranks for merged in merged_ranges], first_indices),
        chunks=[
            ChunkCodes(chunk.codes, rank_bounds[index], rank_bounds[index + 1])
            for index, chunk in enumerate(chunks)
            if len(chunk.codes)
        ],
        endpoint_sample=_build_endpoint_sample(sample, merged_ranges, first_indices),
    )


def _count_ids(pages: list[IdPage]) -> int:
    return sum(page.count for page in pages)


def _choose_splitters(
    plan: MemoryPlan, chunks: list[EncodedIdChunk], id_type: pa.DataType
) -> list[NodeId]:
    """Return the ids that divide the merge into ranges of about equal memory."""
    sample = pa.concat_arrays([cast_ids(chunk.id_sample, id_type) for chunk in chunks])
    sample_sizes = [len(chunk.id_sample) for chunk in chunks]
    ids_per_sample = [len(chunk.ids) / len(chunk.id_sample) for chunk in chunks]
    text_bytes: np.ndarray | None = None
    if id_type == TEXT_TYPE:
        text_bytes = pc.binary_length(sample).to_numpy() + _TEXT_OFFSET_BYTES
    sample_bytes = np.repeat(ids_per_sample, sample_sizes) * estimate_factorize_bytes(1, text_bytes)
    total_bytes = sample_bytes.sum()

    max_range_bytes = min(_TASK_MEMORY_FRACTION * plan.task_bytes, _MAX_RANGE_BYTES)
    tasks_per_thread = math.ceil(total_bytes / max_range_bytes / plan.max_concurrent_tasks)
    max_range_count = int(total_bytes // _MIN_RANGE_BYTES)
    range_count = min(tasks_per_thread * plan.max_concurrent_tasks, max_range_count)

    order = pc.sort_indices(sample).to_numpy()
    byte_bounds = np.arange(1, range_count) * total_bytes / max(range_count, 1)
    splitter_indices = order[np.searchsorted(np.cumsum(sample_bytes[order]), byte_bounds)]
    splitters: list[NodeId] = sample.take(splitter_indices).unique().to_pylist()
    return splitters


def _split_chunk(
    store: ArrayStore, id_type: pa.DataType, splitters: list[NodeId], chunk: EncodedIdChunk
) -> tuple[EncodedIdChunk, np.ndarray]:
    """Return `chunk` with ids of `id_type`, and the bounds of the ranges in those ids."""
    ids = chunk.ids[:]
    if ids.type != id_type:
        ids = cast_ids(ids, id_type)
        # Integers sort differently once they are text.
        order = argsort_text(ids) if id_type == TEXT_TYPE else np.arange(len(ids))
        ids = ids.take(order)
        codes = np.argsort(order).astype(np.uint32)[chunk.codes[:]]
        chunk = create_id_chunk(store, ids, codes)
    bounds = [0]
    for splitter in splitters:
        bounds.append(bisect_left(ids, splitter, lo=bounds[-1], key=lambda scalar: scalar.as_py()))
    return chunk, np.array([*bounds, len(ids)])


def _locate_sampled_endpoints(
    chunks: list[EncodedIdChunk], id_bounds: np.ndarray, rank_bounds: np.ndarray
) -> _SampleLocations:
    samples = [
        _locate_chunk_sample(chunk, id_bounds[index], rank_bounds[index])
        for index, chunk in enumerate(chunks)
    ]
    return _SampleLocations(
        range_indices=np.concatenate([sample.range_indices for sample in samples]),
        rank_offsets=np.concatenate([sample.rank_offsets for sample in samples]),
        weights=np.concatenate([sample.weights for sample in samples]),
        is_target=np.concatenate([sample.is_target for sample in samples]),
    )


def _locate_chunk_sample(
    chunk: EncodedIdChunk, id_bounds: np.ndarray, rank_starts: np.ndarray
) -> _SampleLocations:
    codes = chunk.code_sample.astype(np.int64)
    sample_size = len(codes)
    range_indices = np.searchsorted(id_bounds, codes, side="right") - 1
    return _SampleLocations(
        range_indices=range_indices,
        rank_offsets=rank_starts[range_indices] + codes - id_bounds[range_indices],
        weights=np.full(sample_size, len(chunk.codes) / max(sample_size, 1)),
        is_target=2 * np.arange(sample_size) >= sample_size,  # the second half of the codes
    )


def _merge_range(
    store: ArrayStore, group: ZarrGroup, side: Side, chunk_ids: list[SpilledIds], task: _RangeTask
) -> _MergedRange:
    id_slices = zip(chunk_ids, task.id_bounds.tolist(), strict=True)
    # The slices have no name, so that they are freed before the pages are written.
    sorted_ids, ranks = factorize([ids[start:stop] for ids, (start, stop) in id_slices])
    pages = write_id_range(group, side, task.range_index, sorted_ids)
    return _MergedRange(pages, store.put(ranks), ranks[task.sampled_offsets])


def _build_endpoint_sample(
    sample: _SampleLocations, merged_ranges: list[_MergedRange], first_indices: list[int]
) -> EndpointSample:
    node_indices = [
        merged.sampled_ranks.astype(np.int64) + first_index
        for merged, first_index in zip(merged_ranges, first_indices, strict=True)
    ]
    order = np.argsort(sample.range_indices, kind="stable")  # the order of `node_indices`
    return EndpointSample(
        np.concatenate(node_indices), sample.weights[order], sample.is_target[order]
    )
