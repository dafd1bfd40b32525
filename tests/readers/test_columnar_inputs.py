"""Parquet files, directories of files, partition keys and Polars frames."""

import uuid
from datetime import datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import dask_graphon as dg
from dask_graphon.errors import InputError
from dask_graphon.readers.discovery import open_file_partitions
from dask_graphon.readers.schema import EdgeSchema
from tests.helpers.input_files import EDGE_ROWS, EDGE_TABLE, read_rows, write_parquet


@pytest.mark.parametrize("name", ["b.csv.gz", "b.csv.bz2", "b.parquet", "000001_0"])
def test_zero_byte_binary_part_is_an_error(tmp_path, name):
    if "csv" in name:
        (tmp_path / "a.csv").write_text("1,2\n")
    else:
        write_parquet(tmp_path / "000000_0")
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=f"{name} has 0 bytes"):
        read_rows(tmp_path)


def test_zero_byte_text_part_is_skipped(tmp_path):
    (tmp_path / "part-0.csv").touch()
    (tmp_path / "part-1.csv").write_text("1,2\n")
    assert read_rows(tmp_path) == [(1, 2)]


def test_recursive_glob_reads_each_file_once(tmp_path):
    write_parquet(tmp_path / "a" / "b" / "edges.parquet")
    assert read_rows(f"{tmp_path}/**") == EDGE_ROWS


def test_page_checksum_is_verified(tmp_path):
    table = pa.table({"src": [0x11223344], "dst": [2]})
    options = {"compression": None, "write_statistics": False, "write_page_checksum": True}
    path = write_parquet(tmp_path / "a.parquet", table, **options)
    path.write_bytes(path.read_bytes().replace(b"\x44\x33\x22\x11", b"\x45\x33\x22\x11"))
    with pytest.raises(InputError, match=r"a\.parquet.*checksum"):
        read_rows(path)


def test_footer_larger_than_first_request_is_read(tmp_path):
    table = EDGE_TABLE.replace_schema_metadata({"note": "x" * 100_000})
    assert read_rows(write_parquet(tmp_path / "a.parquet", table)) == EDGE_ROWS


def test_uuid_ids_are_canonical_strings(tmp_path):
    ids = [uuid.UUID(int=value * 3**70) for value in (1, 2, 3)]
    column = pa.array([value.bytes for value in ids], pa.uuid())
    table = pa.table({"src": column[:2], "dst": column[1:]})
    path = write_parquet(tmp_path / "a.parquet", table, store_schema=False)
    for source in (path, table):
        assert dg.read_edges(source).nodes.tolist() == sorted(map(str, ids))


@pytest.mark.parametrize("labels", [["0.1", "4.5", "0.1"], ["1", "2", "1"]])
def test_decimal_labels_are_numbers(labels):
    table = EDGE_TABLE.append_column("label", pa.array(map(Decimal, labels)))
    assert list(map(str, dg.read_edges(table, label="label").classes)) == labels[:2]


def test_int96_times_do_not_overflow(tmp_path):
    times = [datetime(1, 1, 1), datetime(2020, 1, 1), datetime(9999, 12, 31)]
    table = EDGE_TABLE.append_column("time", pa.array(times))
    path = write_parquet(tmp_path / "a.parquet", table, use_deprecated_int96_timestamps=True)
    (partition,) = open_file_partitions(path, EdgeSchema.from_options(time="time"), None)
    assert next(iter(partition.read()))[2].to_pylist() == times


@pytest.mark.parametrize("is_lazy", [False, True])
def test_polars_columns_are_chosen_by_name(is_lazy):
    frame = pl.DataFrame({"tag": ["x", "y"], "dst": ["b", "c"], "src": ["a", "a"]})
    frame = frame.cast({"dst": pl.Categorical})
    graph = dg.read_edges(frame.lazy() if is_lazy else frame, kind="bipartite", label="tag")
    assert graph.indexes.source.take(np.arange(1)).to_pylist() == ["a"]
    assert graph.n_edges == 2
    assert list(graph.classes) == ["x", "y"]


@pytest.mark.parametrize("names", [("from", "to"), ("buyer", "seller"), ("Source", "Target")])
def test_partition_keys_do_not_override_stored_columns(tmp_path, names):
    path = tmp_path / "source=crm" / "target=prod" / "edges.parquet"
    write_parquet(path, EDGE_TABLE.rename_columns(names))
    assert read_rows(path) == read_rows(path.parent) == read_rows(tmp_path) == EDGE_ROWS


def test_partition_keys_are_found_only_below_root(tmp_path):
    path = write_parquet(tmp_path / "w=2" / "edges.parquet")
    assert read_rows(f"{tmp_path}/w=*/*", weight="w") == [(*row, 2) for row in EDGE_ROWS]
    with pytest.raises(InputError, match="no column 'w'"):
        read_rows(path.parent, weight="w")


def test_partition_keys_apply_to_text_files(tmp_path):
    (tmp_path / "w=2").mkdir()
    (tmp_path / "w=2" / "part-0.csv").write_text("src,dst\n1,2\n")
    assert read_rows(tmp_path, weight="w") == [(1, 2, 2)]


def test_numeric_label_keys_are_numbers(tmp_path):
    for index, rating in enumerate(["4.5", "10", "__HIVE_DEFAULT_PARTITION__"]):
        write_parquet(tmp_path / f"rating={rating}" / "a.parquet", EDGE_TABLE.slice(index, 1))
    assert list(dg.read_edges(tmp_path, label="rating").classes) == [4.5, 10]
