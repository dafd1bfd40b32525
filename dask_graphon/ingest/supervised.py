"""Pairs with a separate `y`, as scikit-learn passes them to `fit`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.base import is_dask_collection
from dask.delayed import delayed

from dask_graphon.errors import InputError, NoEdgesError
from dask_graphon.graph.graph import Graph
from dask_graphon.ingest.input import EdgeInput, NodeList, open_input
from dask_graphon.ingest.sources import get_source_paths, list_delayed_blocks, select_row_blocks
from dask_graphon.kinds import BySide
from dask_graphon.readers.attributes import EdgeAttribute
from dask_graphon.readers.batches import InputPartition
from dask_graphon.readers.column_lookup import is_column_name
from dask_graphon.readers.ids import normalize_ids
from dask_graphon.readers.in_memory import ColumnTable, select_columns, split_table
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.runtime.context import ExecutionContext

type TargetKind = Literal["link", "label"]

_SOURCE_NAME = "The list of pairs"
_Y_COLUMN_INDEX = 2  # It follows the two id columns.


@dataclass(frozen=True)
class _LinkScan:
    edge_count: int
    non_edge_ids: BySide[pa.Array]  # the distinct ids in each column of the rows with y=0


def open_supervised_input(
    context: ExecutionContext, pairs: Any, y: Any, target_kind: TargetKind
) -> EdgeInput:
    """Open `pairs` with one value of `y` for each row, matched by position.

    For "label", `y` holds the labels. For "link", rows with y=1 are the edges, and rows with y=0
    only declare their nodes.
    """
    if isinstance(pairs, Iterator):
        pairs = list(pairs)
    _check_has_row_order(pairs)
    pair_input = open_input(pairs, EdgeSchema())
    schema = pair_input.schema
    is_lazy = is_dask_collection(pairs)
    if is_lazy:
        tables = _join_lazy_blocks(context, pairs, y, schema)
    else:
        table = select_columns(pairs, schema, _SOURCE_NAME)
        (y_block,) = _split_y(y, [_count_rows(table)], is_lazy=False)
        tables = [_append_y(table, y_block)]

    column_names = list(pair_input.source.column_names)
    node_lists: BySide[list[NodeList]] = pair_input.node_lists.map(lambda _: [])
    if target_kind == "label":
        schema = replace(schema, attribute_columns={EdgeAttribute.LABEL: _Y_COLUMN_INDEX})
        column_names.append(_choose_y_name(column_names))
    else:
        scans = context.map_tasks(_scan_links, tables) if is_lazy else [_scan_links(tables[0])]
        if not any(scan.edge_count for scan in scans):
            raise NoEdgesError("y must contain a 1: pairs with y=0 are not edges.")
        for scan in scans:
            node_lists.source.append(scan.non_edge_ids.source)
            node_lists.target.append(scan.non_edge_ids.target)

    source = replace(pair_input.source, column_names=column_names)
    if is_lazy:
        lazy_partitions = [delayed(_create_partitions)(table, schema) for table in tables]
        source = replace(source, lazy_partitions=lazy_partitions)
    else:
        source = replace(source, partitions=_create_partitions(tables[0], schema))
    return EdgeInput(source, schema, node_lists)


def _check_has_row_order(pairs: Any) -> None:
    is_table = hasattr(pairs, "iloc")
    is_graph = isinstance(pairs, Graph) or hasattr(pairs, "tocoo") or hasattr(pairs, "adj")
    if (is_graph and not is_table) or isinstance(pairs, set) or get_source_paths(pairs):
        raise InputError(
            f"y requires a list, array or table of pairs; got {pairs!r:.100}. Omit y, or load "
            "the pairs as a table. To read labels from a column, use read_edges(label=)."
        )


def _join_lazy_blocks(
    context: ExecutionContext, pairs: Any, y: Any, schema: EdgeSchema
) -> list[Any]:
    """Return a delayed table for each row block of a Dask collection."""
    collection, schema = select_row_blocks(pairs, schema)
    tables = [
        delayed(select_columns)(block, schema, _SOURCE_NAME)
        for block in list_delayed_blocks(collection)
    ]
    y_blocks = _split_y(y, context.map_tasks(_count_rows, tables), is_lazy=True)
    return list(map(delayed(_append_y), tables, y_blocks, strict=True))


def _split_y(y: Any, row_counts: list[int], *, is_lazy: bool) -> list[Any]:
    """Return blocks of `y` with these lengths. With `is_lazy`, those of a Dask `y` are delayed."""
    if hasattr(y, "to_dask_array"):
        y = y.map_partitions(np.asarray, meta=np.asarray(y._meta))
    if is_dask_collection(y):
        y = y.copy().compute_chunk_sizes() if np.isnan(y.size) else y
    elif hasattr(y, "dtype") or hasattr(y, "type"):
        y = np.asarray(y)
    else:  # as objects, so that NumPy does not convert numbers to text
        y = np.asarray(list(y) if isinstance(y, Iterator) else y, dtype=object)
    expected_shape = (sum(row_counts),)
    if y.shape != expected_shape:
        raise InputError(f"y must have one value per pair: shape {expected_shape}, not {y.shape}.")
    if is_lazy and is_dask_collection(y):
        return list(y.rechunk((tuple(row_counts),)).to_delayed())
    values = np.asarray(y)
    return [values[start:stop] for start, stop in pairwise(np.cumsum([0, *row_counts]))]


def _count_rows(table: ColumnTable) -> int:
    return len(next(iter(table.values())))


def _choose_y_name(id_names: list[Any]) -> str | int:
    """Return a key for the column of `y` that neither id column has."""
    if all(map(is_column_name, id_names)) and "label" not in id_names:
        return "label"
    return next(index for index in count(_Y_COLUMN_INDEX) if index not in id_names)


def _append_y(table: ColumnTable, y: np.ndarray) -> ColumnTable:
    return table | {_choose_y_name(list(table)): y}


def _get_edge_mask(y: np.ndarray) -> np.ndarray:
    is_binary: np.ndarray = pd.Series(y).isin([0, 1, False, True]).to_numpy()
    if not is_binary.all():
        invalid_value = y[~is_binary].tolist()[0]
        raise InputError(
            f"y must be 1 for an edge and 0 for a non-edge; got {invalid_value!r}. "
            "For labels, use LabelPredictor; for weights, read_edges(weight=)."
        )
    return y.astype(bool)


def _scan_links(table: ColumnTable) -> _LinkScan:
    source_ids, target_ids, y = table.values()
    is_edge = _get_edge_mask(y)
    non_edge_ids = BySide(source_ids, target_ids).map(
        lambda ids: normalize_ids(ids, _SOURCE_NAME).filter(~is_edge).unique()
    )
    return _LinkScan(int(is_edge.sum()), non_edge_ids)


def _create_partitions(table: ColumnTable, schema: EdgeSchema) -> list[InputPartition]:
    """Return the partitions of the edges: every row if `y` has labels, or else those with y=1."""
    if EdgeAttribute.LABEL not in schema.attribute_columns:
        *id_names, y_name = table
        is_edge = _get_edge_mask(table[y_name])
        table = {
            name: normalize_ids(table[name], _SOURCE_NAME).filter(is_edge) for name in id_names
        }
    return split_table(table, schema, _SOURCE_NAME)
