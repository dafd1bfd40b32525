"""Edges that are already in memory: tables, arrays, SciPy sparse matrices and NetworkX graphs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dask_graphon.errors import InputError
from dask_graphon.kinds import GraphKind
from dask_graphon.readers.batches import (
    BATCH_ROWS,
    TEXT_BATCH_ROWS,
    EdgeBatch,
    InputPartition,
    RawColumns,
)
from dask_graphon.readers.column_lookup import find_column, is_column_name
from dask_graphon.readers.ids import TEXT_TYPE, normalize_ids
from dask_graphon.readers.networkx_graphs import extract_networkx_edges
from dask_graphon.readers.schema import EdgeSchema

# The columns that a schema selects, by name or index: the ids, and then the attributes.
type ColumnTable = dict[Any, Any]

_SOURCE_NAME = "The edge list"


def open_memory_partitions(source: Any, schema: EdgeSchema) -> list[InputPartition]:
    """Return the partitions of a sparse matrix, a NetworkX graph, a table, an array or pairs."""
    if hasattr(source, "tocoo"):
        return split_matrix(source, schema, "The matrix")
    # A pandas table has an attribute for each column, and these could be column names.
    is_networkx = hasattr(source, "adj") and hasattr(source, "edges")
    if is_networkx and not hasattr(source, "iloc"):
        edges, declared_nodes = extract_networkx_edges(source, schema)
        array = np.asarray(edges, dtype=object).reshape(len(edges), schema.column_count)
        return split_table(dict(enumerate(array.T)), schema, _SOURCE_NAME, declared_nodes)
    return split_table(select_columns(source, schema, _SOURCE_NAME), schema, _SOURCE_NAME)


def select_columns(table: Any, schema: EdgeSchema, source_name: str) -> ColumnTable:
    """Return the schema's columns of a pandas, Polars or Arrow table, an array or pairs."""
    if isinstance(table, pa.Table | pa.RecordBatch):
        return _select_named_columns(table.column_names, table.column, schema, source_name)
    if hasattr(table, "collect_schema"):
        return _collect_polars_columns(table, schema, source_name)
    if hasattr(table, "iloc") and table.ndim == 2:
        frame = include_index_columns(table, schema)
        names = list(frame.columns)
        return _select_named_columns(names, lambda index: frame.iloc[:, index], schema, source_name)
    return _select_array_columns(table, schema, source_name)


def include_index_columns(table: Any, schema: EdgeSchema) -> Any:
    """Reset the index of a pandas or Dask table if it holds ids, as it may after `groupby`."""
    index_names = getattr(table, "_meta", table).index.names
    level_names = [name for name in index_names if name is not None]
    has_index_ids = _has_ids_in_index(level_names, list(table.columns), schema)
    if has_index_ids and set(level_names).isdisjoint(table.columns):
        return table.reset_index()
    return table


def slice_column(column: Any, rows: slice) -> Any:
    """Return `rows` of a column by position, even if it is a pandas Series with another index."""
    return getattr(column, "iloc", column)[rows]


def split_table(
    table: ColumnTable,
    schema: EdgeSchema,
    source_name: str,
    declared_nodes: Sequence[Any] = (),
    *,
    is_bipartite: bool = False,
) -> list[InputPartition]:
    """Return a partition for each batch of `table`. The first one has `declared_nodes`."""
    columns = list(table.values())
    row_count = len(columns[0])
    batch_rows = _choose_batch_rows(columns[: schema.id_column_count], source_name)
    partitions = []
    for start in range(0, row_count, batch_rows):
        rows = slice(start, start + batch_rows)
        sliced_columns = [slice_column(column, rows) for column in columns]
        partition = InputPartition(
            source_name,
            min(batch_rows, row_count - start),
            _TableSliceReader(sliced_columns, schema, source_name),
            column_names=list(table),
            declared_nodes=declared_nodes if start == 0 else (),
            is_bipartite=is_bipartite,
        )
        partitions.append(partition)
    return partitions


def split_matrix(matrix: Any, schema: EdgeSchema, source_name: str) -> list[InputPartition]:
    """Return the partitions of a SciPy sparse matrix. A rectangular one is declared bipartite."""
    is_rectangular = matrix.ndim == 2 and matrix.shape[0] != matrix.shape[1]
    if schema.is_kind_explicit or not is_rectangular:
        check_square(matrix.shape, schema, source_name)
    declared_nodes = [range(size) for size in matrix.shape]
    entries = matrix.tocoo()
    is_nonzero = entries.data != 0
    columns = [entries.row[is_nonzero], entries.col[is_nonzero]]
    # A matrix has one value for each edge, whichever attribute it is read as.
    columns += [entries.data[is_nonzero] for _ in schema.attribute_columns]
    table = dict(enumerate(columns))
    return split_table(table, schema, source_name, declared_nodes, is_bipartite=is_rectangular)


def check_square(shape: Sequence[int], schema: EdgeSchema, source_name: str) -> None:
    """Raise unless `shape` is that of an adjacency matrix of the schema's kind."""
    if len(shape) != 2 or (shape[0] != shape[1] and schema.kind is not GraphKind.BIPARTITE):
        raise InputError(
            f"{source_name} has shape {tuple(shape)}. An adjacency matrix must be square, "
            "unless kind='bipartite' (--kind)."
        )


def _has_ids_in_index(level_names: list[Any], column_names: list[Any], schema: EdgeSchema) -> bool:
    names = [*level_names, *column_names]
    level_count = len(level_names)
    if schema.id_columns:
        indices = [find_column(names, name) for name in schema.id_columns if is_column_name(name)]
        return any(index is not None and index < level_count for index in indices)
    recognized_indices = schema.recognize_id_columns(names)
    if recognized_indices:
        return min(recognized_indices) < level_count
    # Without known names, a single level holds ids only if the columns alone cannot.
    has_too_few_columns = len(column_names) < schema.column_count
    return level_count > 1 or (level_count == 1 and has_too_few_columns)


def _select_array_columns(pairs: Any, schema: EdgeSchema, source_name: str) -> ColumnTable:
    if isinstance(pairs, Iterator | set):
        pairs = list(pairs)
    # With objects, NumPy converts neither numbers to text nor large integers to floats.
    array = np.asarray(pairs, dtype=None if hasattr(pairs, "dtype") else object)
    column_count = schema.column_count
    if array.shape == (0,):
        return dict.fromkeys(range(column_count), array)
    if array.ndim != 2 or (schema.id_columns is None and array.shape[1] != column_count):
        raise InputError(
            f"{source_name} must be pairs of ids: a table, or an array of shape "
            f"(m, {column_count}), not {type(pairs).__name__} of shape {array.shape}. Give an "
            "adjacency matrix as a SciPy sparse array; pick from more columns with columns= and "
            "weight=."
        )
    names = range(array.shape[1])
    return _select_named_columns(names, lambda index: array[:, index], schema, source_name)


def _collect_polars_columns(frame: Any, schema: EdgeSchema, source_name: str) -> ColumnTable:
    """Return the schema's columns of a DataFrame or LazyFrame, and compute no others."""
    import polars as pl  # It is an optional dependency.

    indices = schema.select_column_indices(frame.collect_schema().names(), source_name)
    table = frame.lazy().select(map(pl.nth, indices)).collect().to_arrow()
    return dict(zip(table.column_names, table.columns, strict=True))


def _select_named_columns(
    names: Sequence[Any], get_column: Callable[[int], Any], schema: EdgeSchema, source_name: str
) -> ColumnTable:
    """Return the schema's columns by name, or by index if their names are not distinct."""
    indices = schema.select_column_indices(names, source_name)
    selected_names = [names[index] for index in indices]
    keys = selected_names if len(set(selected_names)) == len(indices) else indices
    return {key: get_column(index) for key, index in zip(keys, indices, strict=True)}


def _choose_batch_rows(id_columns: list[Any], source_name: str) -> int:
    first_ids = [normalize_ids(slice_column(ids, slice(1)), source_name) for ids in id_columns]
    has_text_ids = any(ids.type == TEXT_TYPE for ids in first_ids)
    return TEXT_BATCH_ROWS if has_text_ids else BATCH_ROWS


class _TableSliceReader:
    """Yields a slice of a table. Its pickle has only those rows, not the columns' whole buffers."""

    def __init__(self, columns: RawColumns, schema: EdgeSchema, source_name: str) -> None:
        self._columns = columns
        self._schema = schema
        self._source_name = source_name

    def __call__(self) -> list[RawColumns]:
        return [self._columns]

    def __reduce__(self) -> tuple[Any, ...]:
        batch = EdgeBatch.from_columns(self._columns, self._schema, self._source_name)
        # This unpickles as a function that returns the normalized batch in a list.
        return partial, (list, [batch.map_columns(_compact_column)])


def _compact_column(column: Any) -> Any:
    """Copy an Arrow array, since the pickle of a slice would include its parent's buffers."""
    return pa.concat_arrays([column]) if isinstance(column, pa.Array) else column
