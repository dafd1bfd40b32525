"""The stages that convert an edge list to a stored graph.

1. `partitions` reads the edges, and encodes each partition against its own sorted ids.
2. `id_merge` merges those ids into the node index.
3. `tile_layout` chooses the row blocks, and `bucketing` groups the matrix entries by row block.
4. `tiling` sorts each row block, merges its duplicates, and writes its tiles.

A job can resume after stage 3, and after each row block of stage 4.
"""

import math
from functools import partial
from typing import cast

import numpy as np
from msgspec.structs import replace

from dask_graphon.errors import InputError, NoEdgesError
from dask_graphon.ingest.bucketing import bucket_partitions
from dask_graphon.ingest.id_merge import NodeNumbering, number_nodes
from dask_graphon.ingest.input import EdgeInput, check_node_count
from dask_graphon.ingest.partitions import EncodedPartition, encode_edges, encode_node_lists
from dask_graphon.ingest.resume import (
    BucketedGraph,
    clear_ingest_checkpoints,
    create_bucket_store,
    load_bucketed_graph,
    save_bucketed_graph,
)
from dask_graphon.ingest.sources import MAX_TASK_ROWS, EdgeSource
from dask_graphon.ingest.summary import EdgeValues, IdSpace, InputSummary
from dask_graphon.ingest.tile_layout import choose_tile_layouts
from dask_graphon.ingest.tile_writer import TileStatistics, write_tiles
from dask_graphon.kinds import BySide, Side
from dask_graphon.readers.column_lookup import is_column_name
from dask_graphon.readers.ids import get_id_type_name
from dask_graphon.readers.labels import encode_label_classes
from dask_graphon.runtime.array_store import ArrayStore
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.process import limit_blas_threads, release_free_memory
from dask_graphon.storage.manifest import (
    DuplicateRule,
    GraphMetadata,
    IdTypeName,
    Label,
    convert_metadata,
)
from dask_graphon.storage.store import StoredGraph, StoreGroup
from dask_graphon.storage.zarr_array import ZarrGroup

# The largest weight is at most about 2 ** 30 units, so that its square is within float32.
_MAX_WEIGHT_EXPONENT = 30


@limit_blas_threads()  # This sets the limit once, instead of once for each task.
def build_graph(
    context: ExecutionContext, edge_input: EdgeInput, group: ZarrGroup | None = None
) -> StoredGraph:
    """Write a graph into `group`, or else into scratch space, resuming from any checkpoint."""
    context.check_scratch_shared()
    bucketed = load_bucketed_graph(context.checkpoints)
    if bucketed is None:
        group = group or context.create_result_group("graph")
        clear_ingest_checkpoints(context.checkpoints)
        bucketed = _bucket_input(edge_input.source.prepare_context(context), edge_input, group)
        save_bucketed_graph(context.checkpoints, bucketed)
    summary = bucketed.summary
    with context.track_stage("Building the matrix"):
        matrices = summary.open_matrices(bucketed.group)
        statistics = write_tiles(context, bucketed.buckets, matrices, summary.values)
    metadata = _build_metadata(summary, statistics, bucketed.buckets.entry_count)
    return StoreGroup(metadata, bucketed.group)


def _bucket_input(
    context: ExecutionContext, edge_input: EdgeInput, group: ZarrGroup
) -> BucketedGraph:
    """Read the edges, write the node index, and group the entries by row block.

    The codes get a third of the intermediate memory, and are released when this function returns.
    """
    source = edge_input.source
    code_store = context.create_array_store(context.plan.intermediate_bytes // 3)
    partitions = _read_partitions(context, edge_input, code_store)
    row_count = sum(partition.row_count for partition in partitions)
    values, label_codes = _describe_values(edge_input, partitions)
    if row_count > MAX_TASK_ROWS:  # No later stage uses the readers' buffers.
        release_free_memory()
    numberings = _number_id_spaces(context, edge_input, partitions, code_store, group)

    with context.track_stage("Sorting edges"):
        kind = edge_input.schema.kind
        bucket_store = create_bucket_store(context, row_count, values.is_weighted)
        summary = InputSummary(
            kind=kind,
            row_count=row_count,
            column_names=_get_column_names(source),
            input_columns=_get_input_columns(source),
            values=values,
            id_spaces=[_describe_id_space(numbering) for numbering in numberings.values()],
            layouts=choose_tile_layouts(context.plan, kind, numberings, partitions).values(),
        )
        matrices = summary.open_matrices(group)
        buckets = bucket_partitions(
            context, bucket_store, numberings, partitions, label_codes, matrices, values
        )
    if not buckets.entry_count:
        raise NoEdgesError(
            f"{source.name} has no edges, only self loops. "
            "Check columns= (--columns) and kind= (--kind)."
        )
    return BucketedGraph(summary, group, buckets, bucket_store)


def _read_partitions(
    context: ExecutionContext, edge_input: EdgeInput, code_store: ArrayStore
) -> list[EncodedPartition]:
    source = edge_input.source
    with context.track_stage("Reading edges"):
        encode = partial(encode_edges, code_store, context.plan.task_bytes, edge_input.schema)
        task_inputs = source.split_into_tasks(context.plan.max_concurrent_tasks)
        task_results = context.map_tasks(encode, task_inputs)
    partitions = [partition for task_result in task_results for partition in task_result]
    if not partitions:
        raise NoEdgesError(
            f"{source.name} has no edges. Check that it is the right input and was written in full."
        )
    return partitions


def _describe_values(
    edge_input: EdgeInput, partitions: list[EncodedPartition]
) -> tuple[EdgeValues, list[np.ndarray] | None]:
    """Return the edges' values and, for labels, the class code of each partition's labels."""
    source = edge_input.source
    if partitions[0].labels:
        is_untyped = any(partition.has_untyped_labels for partition in source.partitions)
        label_lists = (list(partition.labels) for partition in partitions)
        classes, label_codes = encode_label_classes(label_lists, is_untyped, source.name)
        return EdgeValues(classes=convert_metadata(list[Label], classes)), label_codes
    if partitions[0].values is None:
        return EdgeValues(), None
    schema = edge_input.schema
    values = EdgeValues.for_weights(
        _choose_weight_unit(source, partitions), schema.duplicates, schema.kind
    )
    return values, None


def _choose_weight_unit(source: EdgeSource, partitions: list[EncodedPartition]) -> float:
    """Return a power of two near the typical weight.

    In this unit, the weights and their squares stay within the range of float32.
    """
    statistics = [partition.weight_exponents for partition in partitions]
    positive_count = sum(exponents.count for exponents in statistics)
    if not positive_count:
        raise InputError(f"Every weight of {source.name} is 0. Check weight= (--weight).")
    mean_exponent = sum(exponents.total for exponents in statistics) // positive_count
    max_exponent = max(exponents.maximum for exponents in statistics)
    return math.ldexp(1, max(mean_exponent, max_exponent - _MAX_WEIGHT_EXPONENT) - 1)


def _number_id_spaces(
    context: ExecutionContext,
    edge_input: EdgeInput,
    partitions: list[EncodedPartition],
    code_store: ArrayStore,
    group: ZarrGroup,
) -> BySide[NodeNumbering]:
    def number_id_space(side: Side) -> NodeNumbering:
        chunks = [partition.chunks[side] for partition in partitions]
        chunks += encode_node_lists(context, code_store, edge_input.node_lists[side])
        return number_nodes(context, code_store, chunks, group, side)

    with context.track_stage("Numbering nodes"):
        numberings = BySide.build(edge_input.node_lists.sides, number_id_space)
    node_count = sum(numbering.node_count for numbering in numberings.values())
    check_node_count(edge_input.source, node_count)
    return numberings


def _describe_id_space(numbering: NodeNumbering) -> IdSpace:
    return IdSpace(cast(IdTypeName, get_id_type_name(numbering.id_type)), numbering.pages)


def _get_column_names(source: EdgeSource) -> list[str | int]:
    """Return the names of the columns that were read, or an empty list if any has no name."""
    if not all(map(is_column_name, source.column_names)):
        return []
    return convert_metadata(list[str | int], list(source.column_names))


def _get_input_columns(source: EdgeSource) -> list[str | int]:
    return [name if isinstance(name, int) else str(name) for name in source.column_names]


def _build_metadata(
    summary: InputSummary, statistics: BySide[TileStatistics], listed_entry_count: int
) -> GraphMetadata:
    """`listed_entry_count` is the number of matrix entries before duplicates were merged."""
    layouts = BySide.build(
        statistics.sides,
        lambda side: replace(
            summary.layouts_by_side[side],
            block_entry_counts=statistics[side].block_entry_counts,
            max_tile_bytes=statistics[side].max_tile_bytes,
        ),
    )
    # Each edge has two entries: in one symmetric matrix, or in the matrix and its transpose.
    listed_edge_count = listed_entry_count // 2
    edge_count = sum(sum(layout.block_entry_counts) for layout in layouts.values()) // 2
    conflict_count = sum(matrix.conflict_count for matrix in statistics.values()) // 2
    code_counts = np.sum([matrix.label_code_counts for matrix in statistics.values()], axis=0) // 2
    unlabeled_count, *class_counts = code_counts.tolist()
    has_labels = summary.values.classes is not None
    weight_unit, duplicate_rule = _resolve_duplicate_rule(summary.values, statistics)
    id_spaces = summary.id_spaces_by_side
    return GraphMetadata(
        kind=summary.kind,
        node_count=sum(page.count for id_space in id_spaces.values() for page in id_space.pages),
        edge_count=edge_count,
        row_count=summary.row_count,
        self_loop_count=summary.row_count - listed_edge_count,
        duplicate_count=listed_edge_count - edge_count,
        source_id_type=id_spaces.source.type_name,
        source_id_pages=id_spaces.source.pages,
        source_tiles=layouts.source,
        target_id_type=None if id_spaces.is_shared else id_spaces.target.type_name,
        target_id_pages=None if id_spaces.is_shared else id_spaces.target.pages,
        target_tiles=None if layouts.is_shared else layouts.target,
        column_names=summary.column_names,
        input_columns=summary.input_columns,
        weight_unit=weight_unit,
        duplicate_rule=duplicate_rule,
        classes=summary.values.classes,
        class_counts=class_counts if has_labels else None,
        conflict_count=conflict_count if has_labels else None,
        unlabeled_count=unlabeled_count if has_labels else None,
    )


def _resolve_duplicate_rule(
    values: EdgeValues, statistics: BySide[TileStatistics]
) -> tuple[float | None, DuplicateRule | None]:
    """Return the final weight unit and the rule that was applied. Both are None without weights."""
    if values.weight_unit is None:
        return None, None
    is_asymmetric = any(matrix.asymmetric_count for matrix in statistics.values())
    if values.compare_directions and not is_asymmetric:
        # The tiles hold the sum of both directions. Halving their unit gives the mean, exactly.
        return values.weight_unit / 2, "mirrored"
    return values.weight_unit, values.reduction
