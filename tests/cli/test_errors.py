"""A command that fails prints one message and leaves every file in its previous state."""

from pathlib import Path

import pandas as pd
import pytest

from dask_graphon.errors import DiskFullError
from dask_graphon.writers.table_parts import PartWriter


def create_user_files():
    """Create files that no command may replace, and a directory with a symlink to the input."""
    Path("project/.git").mkdir(parents=True)
    Path("user.csv").write_text("src,dst\n1,2\n")
    Path("parts").mkdir()
    pd.read_csv("user.csv").to_parquet("parts/part-000000.parquet")
    Path("linked").mkdir()
    Path("linked/day").symlink_to(Path("edges.parquet").absolute())


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("predict nothing.parquet out.csv", "no file or directory"),
        ("predict edges.parquet out.csv --columns a b", "no column 'a'"),
        ("predict edges.parquet out.csv --top 0", "--top must be"),
        ("predict edges.parquet out.csv --rho 2", "rho must be"),
        ("predict edges.parquet out.csv --memory much", "memory must be"),
        ("predict edges.parquet out.xlsx", ".parquet or .csv"),
        ("predict edges.parquet edges.parquet --overwrite", "overlaps the input"),
        ("predict edges.parquet edges.parquet/links.parquet", "overlaps the input"),
        ("predict edges.parquet model --overwrite", "did not write"),
        ("predict edges.parquet user.csv --overwrite", "did not write"),
        ("predict edges.parquet parts --overwrite", "did not write"),
        ("predict 'edges.*/*.parquet' edges.parquet --overwrite", "overlaps the input"),
        ("predict linked edges.parquet --overwrite", "overlaps the input"),
        ("fit edges.parquet new --scratch new/tmp", "scratch space lies inside"),
        ("predict edges.parquet project --overwrite", "did not write"),
        ("predict edges.parquet out.csv --memory 200MB", "minimum is memory='600MB'"),
        ("fit model again --columns a b", "stored graph"),
        ("predict edges.parquet", "required: OUT"),
        ("fit edges.parquet model", "--overwrite"),
        ("ingest edges.parquet . --overwrite", "overlaps the input"),
        ("sample edges.parquet", "--overwrite"),
        ("sample out.parquet --nodes 10", "mean degree"),
        ("query model 1 999", "'999' is not in the graph"),
        ("query model 1", "two node ids"),
        ("query edges.parquet 1 2", "not a finished dask-graphon model"),
        ("export model out.csv --above 2", "at most 1"),
        ("export model out.csv", "--top --above --best"),
        ("info nothing", "nothing at"),
    ],
)
def test_invalid_input_prints_one_line_and_changes_no_file(
    run_command, tmp_path, command_line, expected_message
):
    run_command("fit edges.parquet model --method usvt")
    create_user_files()
    original_paths = sorted(tmp_path.rglob("*"))
    result = run_command(command_line, check=False)
    assert result.status != 0
    assert result.stdout == ""
    assert expected_message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert sorted(tmp_path.rglob("*")) == original_paths


def test_failed_export_keeps_the_old_output(run_command, tmp_path, monkeypatch):
    run_command("predict edges.parquet links.parquet --top 1")
    original_paths = sorted(tmp_path.rglob("*"))
    write_part = PartWriter.__call__

    def write_part_and_fail(*args):
        write_part(*args)
        raise DiskFullError("No space left")

    monkeypatch.setattr(PartWriter, "__call__", write_part_and_fail)
    result = run_command("predict edges.parquet links.parquet --overwrite --quiet", check=False)
    assert result.status == 1
    assert "No space left" in result.stderr
    assert sorted(tmp_path.rglob("*")) == original_paths
    assert len(pd.read_parquet("links.parquet")) == 500
