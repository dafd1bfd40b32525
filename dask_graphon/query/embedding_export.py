"""Writing node embeddings as a table."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from dask_graphon.graph.row_partitioning import split_row_batches, split_row_ranges
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.table_output import write_table
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.storage.path import StoragePath


def write_embedding(
    context: ExecutionContext, nodes: NodeFactors, location: StoragePath, overwrite: bool
) -> int:
    """Write the columns node, embedding_0, embedding_1 and so on. Return the row count."""
    row_ranges = split_row_ranges(len(nodes))
    with context.track_stage("Writing the embedding"):
        return write_table(context, partial(_read_tables, nodes), row_ranges, location, overwrite)


def _read_tables(nodes: NodeFactors, row_range: slice) -> Iterator[pa.Table]:
    row_bytes = 16 * nodes.factors.shape[1] + nodes.index.max_id_bytes
    for rows in split_row_batches(row_range, row_bytes):
        columns = {"node": nodes.index.take(np.arange(rows.start, rows.stop))}
        for index, values in enumerate(nodes.factors[rows].T):
            columns[f"embedding_{index}"] = values
        yield pa.table(columns)
