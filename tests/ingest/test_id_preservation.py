"""Node ids keep their exact values from the input to the exported links."""

import csv
from itertools import pairwise

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dask_graphon as dg
from dask_graphon.cli.main import main
from dask_graphon.errors import InputError
from dask_graphon.readers.text import blocks as text_blocks
from tests.helpers.reference import list_both_directions, read_stored_edges

LONG_IDS = [1582218195625938945, 1582218195625938946]  # equal when rounded to float64


def run_predict(input_path, output_path, *options):
    assert main(["predict", str(input_path), str(output_path), "--quiet", *options]) == 0


def collect_exported_ids(input_path, *options):
    output_path = input_path.with_name("links.parquet")
    run_predict(input_path, output_path, *options)
    links = pq.read_table(output_path)
    return {*links["src"].to_pylist(), *links["dst"].to_pylist()}


def make_path_edges(ids):
    return list(pairwise(ids))


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "8", "+7"],
        ["NA", "nan", "null", "N/A"],
        ["1.10", "1.1", "1.0", "1e3"],
        ["0x10", "16", "-0", "0"],
        [*LONG_IDS, 8278237827, -5],
    ],
)
def test_exported_ids_equal_the_input_ids(tmp_path, ids):
    path = tmp_path / "edges.csv"
    lines = [f"{source},{target},0.5\n" for source, target in pairwise(ids)]
    path.write_text("src,dst,w\n" + "".join(lines))
    assert collect_exported_ids(path, "--weight", "w") == set(ids)


@pytest.mark.parametrize("container", [list, pd.DataFrame])
def test_long_id_is_not_rounded_beside_a_float_column(container):
    rows = container([(*LONG_IDS, 0.5)])
    assert dg.read_edges(rows, weight=2).nodes.tolist() == LONG_IDS


def test_large_and_negative_ids_need_no_more_storage_than_small_ids(tmp_path):
    def measure_model_bytes(name, ids):
        dg.USVT().fit(make_path_edges(ids)).save(tmp_path / name)
        return sum(chunk.stat().st_size for chunk in (tmp_path / name).rglob("c.*"))

    expected_bytes = measure_model_bytes("small", [1, 2, 3])
    assert expected_bytes > 0
    assert measure_model_bytes("large", [-5, 3, 8278237827]) == expected_bytes


def test_column_with_text_in_a_late_block_keeps_one_id_space(tmp_path, monkeypatch):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", 50)
    pairs = [*pairwise(map(str, range(200))), ("7", "late")]
    path = tmp_path / "edges.csv"
    path.write_text("src,dst\n" + "".join(f"{source},{target}\n" for source, target in pairs))
    assert read_stored_edges(dg.read_edges(path)) == list_both_directions(pairs)


@pytest.mark.parametrize("expected_ids", [[1, 2, 4, 5], ["1", "2", "4", "x"]])
def test_parquet_columns_of_mixed_types_keep_one_id_space(tmp_path, expected_ids):
    integer_columns = {"src": pa.array([1], pa.int8()), "dst": pa.array([2], pa.uint64())}
    pq.write_table(pa.table(integer_columns), tmp_path / "a.pq")
    encoded_columns = {"src": pa.array([2]).dictionary_encode(), "dst": pa.array([4], pa.int32())}
    pq.write_table(pa.table(encoded_columns), tmp_path / "b.pq")
    last_edge = pd.Categorical(expected_ids[2:])
    pd.DataFrame({"src": last_edge[:1], "dst": last_edge[1:]}).to_parquet(tmp_path / "c.pq")
    expected = list_both_directions(pairwise(expected_ids))
    assert read_stored_edges(dg.read_edges(tmp_path)) == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"src": [1], "dst": [None]}, "a null id"), ({"src": [1], "other": [2]}, "no column 'dst'")],
)
def test_null_id_or_missing_column_error_names_the_file(tmp_path, columns, message):
    pq.write_table(pa.table({"src": [1], "dst": [2]}), tmp_path / "a.parquet")
    pq.write_table(pa.table(columns), tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=rf"b\.parquet has {message}"):
        dg.read_edges(tmp_path)


@pytest.mark.parametrize("options", [[], ["--weight", "w"]])
def test_spreadsheet_formulas_are_escaped_in_csv_and_round_trip(tmp_path, options):
    ids = ["=1+1", "+cmd", "-x", "@home", "'=quoted", "plain"]
    input_path = tmp_path / "edges.parquet"
    pd.DataFrame(make_path_edges(ids), columns=["src", "dst"]).assign(w=2).to_parquet(input_path)
    assert collect_exported_ids(input_path, *options) == set(ids)

    csv_path = tmp_path / "links.csv"
    run_predict(input_path, csv_path, *options)
    cells = [cell for row in csv.reader(csv_path.read_text().splitlines()) for cell in row]
    assert not any(cell[0] in "=+-@" for cell in cells)
    assert dg.read_edges(csv_path).nodes.tolist() == sorted(ids)
    assert dg.read_edges(input_path, nodes=csv_path).nodes.tolist() == sorted(ids)


def test_exported_ids_with_nul_round_trip(tmp_path):
    ids = ["\0", "\0a", "a", "a\0", "a\0b", 'c"\0']
    input_path = tmp_path / "edges.parquet"
    output_path = tmp_path / "links.csv"
    pd.DataFrame({"src": "hub", "dst": ids}).to_parquet(input_path)
    for _ in range(2):  # the second run must accept the first output as replaceable
        run_predict(input_path, output_path, "--overwrite")
    assert dg.read_edges(output_path).nodes.tolist() == ids


def test_quoted_utf16_is_not_read_as_ids_with_nul(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_bytes('"a","b"\n"b","c"\n'.encode("utf-16-le"))
    with pytest.raises(InputError, match="UTF-8"):
        dg.read_edges(path)
