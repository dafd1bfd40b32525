"""Tables whose log selects their rows: Delta, Iceberg, Hudi and Spark streaming output."""

import json
import shutil

import deltalake
import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

from dask_graphon.errors import InputError
from dask_graphon.readers.discovery import compute_fingerprint
from tests.helpers.input_files import EDGE_ROWS, EDGE_TABLE, read_rows, write_parquet


@pytest.mark.parametrize("configuration", [{}, {"delta.enableDeletionVectors": "true"}])
def test_delta_snapshot_excludes_deleted_rows(tmp_path, configuration):
    root = tmp_path / "my table"
    table = EDGE_TABLE.append_column("day", pa.array([7, 7, 8]))
    deltalake.write_deltalake(root, table, partition_by="day", configuration=configuration)
    before = compute_fingerprint(f"{root}/*")
    deltalake.DeltaTable(root).delete("src != 1")
    assert compute_fingerprint(f"{root}/*") != before
    for source in (root, f"{root}/*", f"{root}/**/*.parquet", tmp_path):
        assert read_rows(source, weight="day") == [(1, 4, 7)]
    for source in (root / "day=7", next(root.glob("*/*.parquet"))):
        with pytest.raises(InputError, match="inside the Delta table"):
            read_rows(source)


def test_iceberg_snapshot_excludes_deleted_rows(tmp_path):
    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=f"file://{tmp_path}")
    catalog.create_namespace("db")
    table = catalog.create_table("db.edges", EDGE_TABLE.schema)
    table.append(EDGE_TABLE)
    first_version = table.metadata_location
    table.delete("src = 2")
    assert read_rows(first_version) == EDGE_ROWS
    root = shutil.move(table.location().removeprefix("file://"), tmp_path / "moved")
    for source in (root, f"{root}/*", root / "data", f"{root}/data/*.parquet"):
        assert read_rows(source) == [(1, 4), (3, 6)]
    with pytest.raises(InputError, match="inside the Iceberg table"):
        read_rows(next(root.glob("data/*.parquet")))


def test_hudi_table_is_refused(tmp_path):
    write_parquet(tmp_path / "2024" / "a.parquet")
    (tmp_path / ".hoodie").mkdir()
    for source in (tmp_path, f"{tmp_path}/*", tmp_path / "2024"):
        with pytest.raises(InputError, match="Hudi"):
            read_rows(source)


def test_spark_log_selects_committed_files(tmp_path):
    (tmp_path / "_spark_metadata").mkdir()
    for index, batch in enumerate(["9.compact", "10", None]):
        write_parquet(tmp_path / "day=a b" / f"part-{index}.parquet", EDGE_TABLE.slice(index, 1))
        record = {"path": f"s3a://old/day=a%20b/part-{index}.parquet", "action": "add"}
        if batch:
            (tmp_path / "_spark_metadata" / batch).write_text(f"v1\n{json.dumps(record)}")
    for source in (tmp_path, f"{tmp_path}/*", tmp_path / "day=a b"):
        assert read_rows(source) == EDGE_ROWS[:2]
    (tmp_path / "day=a b" / "part-0.parquet").unlink()
    with pytest.raises(InputError, match=r"lacks part-0\.parquet"):
        read_rows(tmp_path)
