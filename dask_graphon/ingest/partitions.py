"""Reading the edge list into partitions, each encoded against its own sorted ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from dask_graphon.ingest.id_encoding import IdEncoder, estimate_factorize_bytes, factorize
from dask_graphon.ingest.input import NodeList, get_id_space_sides
from dask_graphon.ingest.spilled_ids import SpilledIds
from dask_graphon.kinds import BySide, Side
from dask_graphon.readers.batches import EdgeBatch, InputPartition
from dask_graphon.readers.ids import TEXT_TYPE, get_max_id_bytes
from dask_graphon.readers.labels import check_label_count
from dask_graphon.readers.node_lists import read_node_list
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.runtime.array_store import ArrayStore, StoredArray
from dask_graphon.runtime.context import ExecutionContext

_MAX_SAMPLED_IDS = 256
_MAX_ID_SAMPLE_BYTES = 1 << 17  # The client holds the samples of all chunks.
_MAX_SAMPLED_CODES = 1024
_SEED_CODE_COUNT = 8
_MAX_BATCH_BYTES = 1 << 22  # of text ids, which take several times their size to encode
_READER_BYTES = 25_000_000
_BYTES_PER_VALUE = 16  # for a row's weight or label, and the temporary arrays that encode it
_MIN_EXPONENT = -200  # below that of any positive float32
_NO_LABEL_INDEX = 0


@dataclass(frozen=True)
class EncodedIdChunk:
    """The sorted distinct ids of some rows, and each endpoint's code, which indexes those ids."""

    ids: SpilledIds
    codes: StoredArray  # If the chunk has both id columns, the targets follow the sources.
    id_sample: pa.Array  # evenly spaced among the ids
    code_sample: np.ndarray  # evenly spaced among the codes, so that hubs occur in it repeatedly


@dataclass(frozen=True)
class ExponentStatistics:
    """The binary exponents of the positive weights."""

    count: int = 0
    total: int = 0
    maximum: int = _MIN_EXPONENT

    @classmethod
    def from_weights(cls, weights: np.ndarray) -> ExponentStatistics:
        _, exponents = np.frexp(weights[weights > 0])
        total = int(exponents.sum(dtype=np.int64))
        return cls(len(exponents), total, int(exponents.max(initial=_MIN_EXPONENT)))


@dataclass(frozen=True)
class EncodedPartition:
    """Consecutive rows of the edge list. There is at least one."""

    row_count: int
    chunks: BySide[EncodedIdChunk]  # one for each id space
    values: StoredArray | None = None  # each row's weight, or the index of its label in `labels`
    labels: Sequence[object] = ()  # The first is None, which stands for no label.
    weight_exponents: ExponentStatistics = field(default_factory=ExponentStatistics)


def encode_edges(
    store: ArrayStore, task_bytes: int, schema: EdgeSchema, inputs: Sequence[InputPartition]
) -> list[EncodedPartition]:
    """Encode `inputs` as partitions that each have as many rows as `task_bytes` allows."""
    buffer_bytes = max((partition.buffer_bytes for partition in inputs), default=0)
    max_bytes = task_bytes - _READER_BYTES - buffer_bytes
    partitions = []
    builder = _PartitionBuilder(schema)
    for batch in _read_bounded_batches(inputs, schema):
        if builder.row_count and builder.estimate_bytes_with(batch) > max_bytes:
            partitions.append(builder.finish(store))
            builder = _PartitionBuilder(schema)
        builder.add(batch)
    if builder.row_count:
        partitions.append(builder.finish(store))
    return partitions


def encode_node_lists(
    context: ExecutionContext, store: ArrayStore, node_lists: list[NodeList]
) -> list[EncodedIdChunk]:
    """Return chunks that have the ids in `node_lists`, and no codes."""
    chunks = []
    for ids in node_lists:
        max_id_bytes = None if isinstance(ids, range) else get_max_id_bytes(ids)
        chunk_size = context.plan.task_bytes // estimate_factorize_bytes(1, max_id_bytes)
        id_slices = [ids[start : start + chunk_size] for start in range(0, len(ids), chunk_size)]
        chunks += context.map_tasks(partial(_encode_nodes, store), id_slices)
    return chunks


def create_id_chunk(store: ArrayStore, ids: pa.Array, codes: np.ndarray) -> EncodedIdChunk:
    """Put the sorted `ids` and their `codes` into `store`, and keep a sample of both."""
    # Chunks are often alike. A random phase keeps their samples from selecting the same ids.
    phase = np.random.default_rng([len(ids), *codes[:_SEED_CODE_COUNT]]).random()
    max_sampled_ids = min(_MAX_SAMPLED_IDS, _MAX_ID_SAMPLE_BYTES // max(get_max_id_bytes(ids), 1))
    id_sample = ids.take(_sample_indices(len(ids), max_sampled_ids, phase))
    code_sample = codes[_sample_indices(len(codes), _MAX_SAMPLED_CODES, phase)]
    return EncodedIdChunk(SpilledIds.from_ids(ids, store), store.put(codes), id_sample, code_sample)


def _sample_indices(length: int, max_count: int, phase: float) -> np.ndarray:
    """Return evenly spaced indices below `length`, shifted by the fraction `phase` of a step."""
    count = min(length, max_count)
    return ((np.arange(count) + phase) * length / max(count, 1)).astype(np.int64)


def _encode_nodes(store: ArrayStore, ids: NodeList) -> EncodedIdChunk:
    sorted_ids, _ = factorize([read_node_list(ids)])
    return create_id_chunk(store, sorted_ids, np.zeros(0, np.uint32))


def _read_bounded_batches(
    inputs: Sequence[InputPartition], schema: EdgeSchema
) -> Iterator[EdgeBatch]:
    """Yield the batches of `inputs`, split to about `_MAX_BATCH_BYTES` of text ids each."""
    for partition in inputs:
        for batch in partition.read_batches(schema):
            row_count = batch.row_count
            text_bytes = sum(ids.nbytes for ids in batch.id_columns if ids.type == TEXT_TYPE)
            slice_rows = max(1, row_count * _MAX_BATCH_BYTES // max(text_bytes, 1))
            for start in range(0, row_count, slice_rows):
                yield batch.slice_rows(slice(start, min(start + slice_rows, row_count)))


class _PartitionBuilder:
    """Collects the batches of one `EncodedPartition`."""

    def __init__(self, schema: EdgeSchema) -> None:
        self.row_count = 0
        self._encoders = BySide.build(get_id_space_sides(schema.kind), lambda _: IdEncoder())
        self._weights: list[np.ndarray] = []
        self._labels: list[pa.DictionaryArray] = []

    def add(self, batch: EdgeBatch) -> None:
        self.row_count += batch.row_count
        if batch.weights is not None:
            self._weights.append(batch.weights)
        if batch.labels is not None:
            self._labels.append(batch.labels)
        self._encoders.source.add(batch.source_ids, Side.SOURCE)
        self._encoders.target.add(batch.target_ids, Side.TARGET)

    def estimate_bytes_with(self, batch: EdgeBatch) -> int:
        """Return the peak memory that the builder would need if `batch` were added."""
        if self._encoders.is_shared:
            id_bytes = self._encoders.source.estimate_bytes_with(batch.id_columns)
        else:
            id_bytes = self._encoders.source.estimate_bytes_with([batch.source_ids])
            id_bytes += self._encoders.target.estimate_bytes_with([batch.target_ids])
        value_bytes = _BYTES_PER_VALUE * self.row_count if self._weights or self._labels else 0
        return id_bytes + value_bytes

    def finish(self, store: ArrayStore) -> EncodedPartition:
        chunks = self._encoders.map(lambda encoder: create_id_chunk(store, *encoder.finish()))
        if self._labels:
            labels, label_indices = _factorize_labels(self._labels)
            return EncodedPartition(self.row_count, chunks, store.put(label_indices), labels)
        if not self._weights:
            return EncodedPartition(self.row_count, chunks)
        weights = np.concatenate(self._weights)
        exponents = ExponentStatistics.from_weights(weights)
        stored_weights = store.put(weights)
        return EncodedPartition(self.row_count, chunks, stored_weights, weight_exponents=exponents)


def _factorize_labels(columns: list[pa.DictionaryArray]) -> tuple[list[object], np.ndarray]:
    """Return the distinct labels in `columns`, and the index of each row's label among them."""
    index_by_label: dict[object, int] = {None: _NO_LABEL_INDEX}
    row_indices = []
    for column in columns:
        label_indices = []
        for label in column.dictionary.to_pylist():
            is_nan = label != label
            key = None if is_nan else label
            label_indices.append(index_by_label.setdefault(key, len(index_by_label)))
        check_label_count(len(index_by_label) - 1, "The edge list")
        # The extra last element is the result for null rows.
        lookup_table = np.array([*label_indices, _NO_LABEL_INDEX], np.uint8)
        row_indices.append(lookup_table[column.indices.fill_null(len(label_indices)).to_numpy()])
    return list(index_by_label), np.concatenate(row_indices)
