"""What every reader returns: partitions of the input, each of which yields batches of edges."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dask_graphon.readers.attributes import EdgeAttribute
from dask_graphon.readers.ids import normalize_ids
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.storage.path import StoragePath

BATCH_ROWS = 1 << 18
TEXT_BATCH_ROWS = 1 << 12  # A batch of this many rows is small even with the longest ids.

# The columns that a schema selects, not yet validated: the ids, and then the attributes.
type RawColumns = Sequence[Any]


@dataclass(frozen=True)
class EdgeBatch:
    """Validated rows of an edge list. An attribute that was not read is None."""

    source_ids: pa.Array
    target_ids: pa.Array | None = None  # A node list has only `source_ids`.
    weights: np.ndarray | None = None
    labels: pa.DictionaryArray | None = None
    times: pa.Array | None = None

    @classmethod
    def from_columns(cls, columns: RawColumns, schema: EdgeSchema, source_name: str) -> EdgeBatch:
        """Normalize `columns`, and keep the rows that pass the schema's time filter."""
        source_ids = normalize_ids(columns[0], source_name)
        if schema.is_node_list:
            return cls(source_ids)
        target_ids = normalize_ids(columns[1], source_name)
        attributes = {
            attribute: attribute.normalize_column(column, source_name)
            for attribute, column in zip(schema.attribute_columns, columns[2:], strict=True)
        }
        batch = cls(
            source_ids,
            target_ids,
            weights=attributes.get(EdgeAttribute.WEIGHT),
            labels=attributes.get(EdgeAttribute.LABEL),
            times=attributes.get(EdgeAttribute.TIME),
        )
        if schema.time_filter is None:
            return batch
        row_mask = schema.time_filter.compute_mask(batch.times, source_name)
        # A graph stores no times, so they are released once the filter has used them.
        return replace(batch, times=None).filter_rows(row_mask)

    @property
    def row_count(self) -> int:
        return len(self.source_ids)

    @property
    def id_columns(self) -> list[pa.Array]:
        """The source ids and the target ids, or the only column of a node list."""
        return [ids for ids in (self.source_ids, self.target_ids) if ids is not None]

    @property
    def columns(self) -> list[Any]:
        """The id columns, followed by the attributes that were read."""
        return [column for column in vars(self).values() if column is not None]

    def map_columns(self, function: Callable[[Any], Any]) -> EdgeBatch:
        """Return a batch with `function` applied to every column."""
        columns = {name: column for name, column in vars(self).items() if column is not None}
        return EdgeBatch(**{name: function(column) for name, column in columns.items()})

    def slice_rows(self, rows: slice) -> EdgeBatch:
        return self.map_columns(lambda column: column[rows])

    def filter_rows(self, row_mask: np.ndarray) -> EdgeBatch:
        def filter_column(column: Any) -> Any:
            return column[row_mask] if isinstance(column, np.ndarray) else column.filter(row_mask)

        return self.map_columns(filter_column)


@dataclass(frozen=True)
class InputPartition:
    """A part of the input that any worker can read independently of the others."""

    source_name: str  # Error messages begin with it.
    estimated_row_count: int  # It is only used to balance the tasks.
    # A reader that has already normalized its columns yields an `EdgeBatch`.
    read: Callable[[], Iterable[RawColumns | EdgeBatch]]
    location: StoragePath | None = None
    buffer_bytes: int = 0  # The memory that `read` needs, if that is more than one batch.
    column_names: Sequence[Any] = ()  # The names of the selected columns, if they have any.
    declared_nodes: Sequence[Any] = ()  # Source ids and target ids that exist even without edges.
    is_bipartite: bool = False  # The input declares two id spaces.
    has_untyped_labels: bool = False  # The labels are text whose type must be inferred.

    def read_batches(self, schema: EdgeSchema) -> Iterator[EdgeBatch]:
        """Yield the partition's non-empty batches."""
        for item in self.read():
            if isinstance(item, EdgeBatch):
                batch = item
            elif len(item[0]):
                batch = EdgeBatch.from_columns(item, schema, self.source_name)
            else:
                continue
            if batch.row_count:
                yield batch
