"""Functions that write small input files and read them back."""

import pickle

import pyarrow as pa
import pyarrow.parquet as pq

import dask_graphon as dg
from dask_graphon.readers.discovery import open_file_partitions
from dask_graphon.readers.schema import EdgeSchema
from tests.helpers.reference import read_stored_edges

EDGE_TABLE = pa.table({"src": [1, 2, 3], "dst": [4, 5, 6]})
EDGE_ROWS = [(1, 4), (2, 5), (3, 6)]


def format_rows(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def read_text_graph(directory, content, name="edges.csv", **options):
    """Write `content` (text or bytes) to a file in `directory`, and return its graph."""
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return dg.read_edges(path, **options)


def read_text_edges(directory, content, name="edges.csv", **options):
    """Write `content` to a file in `directory`, and return the stored edges of its graph."""
    return read_stored_edges(read_text_graph(directory, content, name, **options))


def read_rows(path, storage_options=None, **options):
    """Return the sorted rows at `path`, with each partition pickled as it is for a worker."""
    schema = EdgeSchema.from_options(**options)
    rows = []
    for partition in open_file_partitions(path, schema, storage_options):
        for batch in pickle.loads(pickle.dumps(partition)).read_batches(schema):
            rows += zip(*(column.tolist() for column in batch.columns), strict=True)
    return sorted(rows)


def write_parquet(path, table=EDGE_TABLE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)
    return path
