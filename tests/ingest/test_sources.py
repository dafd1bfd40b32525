"""The objects, files and directories that `read_edges` accepts."""

import dask.array as da
import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
import zarr

import dask_graphon as dg
from tests.helpers.edge_tables import EDGE_TABLE, EDGES, EXPECTED_EDGES
from tests.helpers.reference import list_both_directions, read_stored_edges


def ingest_edges(source, **options):
    return read_stored_edges(dg.read_edges(source, **options))


@pytest.mark.parametrize(
    "source",
    [
        EDGES,
        EDGES.astype(float),
        EDGES.astype(">u2"),
        EDGES.tolist(),
        EDGE_TABLE,
        pa.table(EDGE_TABLE),
        EDGE_TABLE.astype("category"),
        EDGE_TABLE.astype("Int32"),
        pd.DataFrame(EDGES),
        EDGE_TABLE.assign(weight=0.5)[["weight", "dst", "src"]],
        dd.from_pandas(EDGE_TABLE, 5),
        da.from_array(EDGES, chunks=(300, 1)),
        sp.coo_array((np.ones(len(EDGES)), EDGES.T)),
        nx.MultiDiGraph(EDGES.tolist()),
    ],
    ids=lambda source: type(source).__name__,
)
def test_in_memory_source_gives_the_expected_edges(source):
    assert ingest_edges(source) == EXPECTED_EDGES


def test_ids_are_read_from_a_table_index():
    table = EDGE_TABLE.assign(a=1, b=2)
    assert ingest_edges(table.set_index("src")) == EXPECTED_EDGES
    assert ingest_edges(table.groupby(["src", "dst"]).sum()) == EXPECTED_EDGES
    assert ingest_edges(dd.from_pandas(table.set_index("src"), 3)) == EXPECTED_EDGES


def test_spark_output_is_read_as_directory_glob_list_or_url(tmp_path, tiny_tiles):
    directory = tmp_path / "edges [1]"
    (directory / "_temporary").mkdir(parents=True)
    for ignored_name in ("_SUCCESS", ".part-0.crc", "_temporary/part-9.parquet"):
        (directory / ignored_name).write_text("not Parquet")
    EDGE_TABLE[:0].astype("int8").to_parquet(directory / "part-0.snappy.parquet")
    EDGE_TABLE[:700].astype("int32").to_parquet(directory / "part-1.snappy.parquet")
    EDGE_TABLE[700:].astype("uint64").to_parquet(directory / "part-2.snappy.parquet")

    assert ingest_edges(directory) == EXPECTED_EDGES
    assert ingest_edges(f"{tmp_path}/edges*/*") == EXPECTED_EDGES
    assert ingest_edges(sorted(directory.glob("part*"))) == EXPECTED_EDGES
    assert ingest_edges(f"file://{directory}") == EXPECTED_EDGES


@pytest.mark.parametrize("partition_key", ["day", "src"])
def test_hive_partitions_are_read(tmp_path, partition_key):
    table = pa.table(EDGE_TABLE.assign(day=EDGE_TABLE.index % 3))
    pq.write_to_dataset(table, tmp_path, partition_cols=[partition_key])
    assert ingest_edges(tmp_path) == EXPECTED_EDGES


def test_column_names_match_in_any_case_and_order(tmp_path):
    table = EDGE_TABLE.assign(w=1)
    first_part = table[:900].set_axis(["Buyer", "Seller", "w"], axis=1)
    second_part = table[900:].set_axis(["buyer", "seller", "w"], axis=1)
    first_part.to_parquet(tmp_path / "a.parquet")
    second_part[["w", "seller", "buyer"]].to_parquet(tmp_path / "b.parquet")
    assert ingest_edges(tmp_path) == EXPECTED_EDGES
    assert ingest_edges(tmp_path, columns=("BUYER", "seller")) == EXPECTED_EDGES


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_zarr_array_is_read(tmp_path, zarr_format):
    zarr.create_array(tmp_path / "array", data=EDGES, chunks=(300, 1), zarr_format=zarr_format)
    assert ingest_edges(tmp_path / "array") == EXPECTED_EDGES


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_zarr_group_with_unequal_chunks_is_read(tmp_path, zarr_format):
    group = zarr.create_group(tmp_path / "group", zarr_format=zarr_format)
    group.create_array("cost", data=np.ones(len(EDGES)))
    group.create_array("source", data=EDGES[:, 0], chunks=(300,))
    group.create_array("target", data=EDGES[:, 1], chunks=(301,))
    assert ingest_edges(tmp_path / "group") == EXPECTED_EDGES


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_zarr_group_with_text_ids_is_read(tmp_path, zarr_format):
    group = zarr.create_group(tmp_path / "group", zarr_format=zarr_format)
    text_edges = EDGES.astype(str)
    for name, ids in zip(["source", "target"], text_edges.T, strict=True):
        group.create_array(name, shape=ids.shape, dtype=str)[:] = ids
    assert ingest_edges(tmp_path / "group") == list_both_directions(text_edges.tolist())


def test_source_and_store_can_be_urls():
    EDGE_TABLE.to_parquet("memory://tests/edges.parquet")
    dg.read_edges("memory://tests/edges.parquet", store="memory://tests/graph")
    assert read_stored_edges(dg.open_graph("memory://tests/graph")) == EXPECTED_EDGES
