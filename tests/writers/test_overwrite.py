"""Overwriting replaces this package's own local outputs, and nothing else."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import zarr

import dask_graphon as dg
from dask_graphon.datasets import base as datasets_base
from dask_graphon.errors import OutputExistsError
from dask_graphon.runtime.context import create_context
from dask_graphon.runtime.table_output import write_table
from dask_graphon.storage.locking import LOCK_FILE_NAME, try_lock_directory
from dask_graphon.storage.path import StoragePath, resolve_path

GRAPH = dg.BlockModel(100, 5, 2)
LINKS = {"src": [1], "dst": [2], "probability": np.float32([1 / 3]), "rank": [1]}
WEIGHTS = {"src": [1], "dst": [2], "weight": np.float32([10 / 3])}
COMMUNITIES = {"node": [1, 2], "community": [0, 1]}


def export_table(path, columns, part_count=1):
    parts = range(part_count)
    write_table(
        create_context(), lambda _: [pa.table(columns)], parts, resolve_path(path), overwrite=True
    )


def read_tree(directory):
    """Return the content of each file under `directory`, and None for each subdirectory."""
    return {path: path.read_bytes() if path.is_file() else None for path in directory.rglob("*")}


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("src,dst,weight\n1,2,3\n", LINKS),
        ("src,dst,weight\n1,2,3.3333333\n", LINKS),
        ("src,dst,weight\n1,2,3\n2,3,0.25\n", WEIGHTS),
        ("src,dst,weight\n1,2,0.3333333333333333\n", WEIGHTS),
        ("src,dst,weight\n1,2,3.0\n1,3,3.3333333\n", WEIGHTS),
        ("src,dst,weight\nann,bo,3.3333333\n", WEIGHTS),
        ("src,dst,weight\r\n1,2,3.3333333\r\n", WEIGHTS),
        ("src,dst,weight_kg\n1,2,3.3333333\n", WEIGHTS),
        ("src,dst,probability\n1,2,0.5\n", LINKS),
        ("src,dst,probability,rank,checked\n1,2,0.33333334,1,1\n", LINKS),
        ("src,dst,probability,rank\n1,2,0.33333334,1\n# reviewed\n", LINKS),
        ("src,dst,probability,rank\n" + "1,2,0.33333334,1\n" * 70_000 + "# reviewed\n", LINKS),
        ("node,community_name,notes\n1,a,b\n", COMMUNITIES),
        ("node,community\n1,0\n2,1\n", LINKS),
        ("node,community\n2,0\n1,1\n", COMMUNITIES),
    ],
    ids=lambda value: str(value)[:40],
)
def test_similar_user_csv_is_refused(tmp_path, content, columns):
    (tmp_path / "out.csv").write_bytes(content.encode())
    original_tree = read_tree(tmp_path)
    with pytest.raises(OutputExistsError, match="did not write"):
        export_table(tmp_path / "out.csv", columns)
    assert read_tree(tmp_path) == original_tree


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("src,dst,probability,rank\n" + "-1,2,1e-7,1\n" * 100_000, WEIGHTS),
        ('src,dst,probability\n"a ""b""\nc","\'=é",0.5\n1,2,nan\n', LINKS),
        ("src,dst,probability\n1,2,0.005\n2,1,0.005\n", LINKS),
        ("src,dst,weight\n1,2,3.3333333\n1,3,0\n", WEIGHTS),
        ('src,dst,weight\n"a","b",2\n', LINKS),
        ("src,dst,weight,rank\n1,2,2,1\n", LINKS),
        (
            'src,dst,probability,rank,label,label_probability\n1,2,1,1,"a",0.5\n1,3,0,2,,nan\n',
            LINKS,
        ),
        ('src,dst,label,p_a,"p_b,c"\n1,2,"a",0.75,0.25\n', LINKS),
        ("node,community\n1,0\n2,1\n", COMMUNITIES),
        ("node,embedding_0,embedding_1\n1,-0.5,1.5e-9\n", LINKS),
        ("src,dst,weight\n", WEIGHTS),
    ],
    ids=lambda value: str(value)[:40],
)
def test_earlier_csv_export_is_replaced(tmp_path, content, columns):
    (tmp_path / "out.csv").write_bytes(content.encode())
    export_table(tmp_path / "out.csv", columns)
    exported = pd.read_csv(tmp_path / "out.csv")
    pd.testing.assert_frame_equal(exported, pd.DataFrame(columns), check_dtype=False)


def write_output(path):
    if path.name == "store":
        dg.read_edges([(1, 2)], store=path, overwrite=True)
    elif path.suffix == ".csv":
        export_table(path, LINKS)
    else:
        GRAPH.write(path, overwrite=True)


@pytest.mark.parametrize(
    ("name", "directory_pattern", "foreign_name"),
    [
        ("out.parquet", "", "part-000009.parquet"),
        ("out.parquet", "", "incomplete.parquet"),
        ("out.zarr", "", "notes.txt"),
        ("out.zarr", "/c/0", "notes.txt"),
        ("store", "/graph-*", "notes.txt"),
        ("store", "/graph-*/ids-0-0", "notes.txt"),
    ],
)
def test_foreign_file_inside_an_output_is_refused(tmp_path, name, directory_pattern, foreign_name):
    write_output(tmp_path / name)
    pd.DataFrame(LINKS).to_parquet(next(tmp_path.glob(name + directory_pattern)) / foreign_name)
    original_tree = read_tree(tmp_path)
    with pytest.raises(OutputExistsError, match=foreign_name):
        write_output(tmp_path / name)
    assert read_tree(tmp_path) == original_tree


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.zarr", "store"])
def test_overwrite_keeps_file_modes(tmp_path, name):
    output = tmp_path / name
    write_output(output)
    for path in [output, *output.glob("*")]:
        path.chmod(0o710 if path.is_dir() else 0o600)
    write_output(output)
    assert get_mode(output) == (0o710 if output.is_dir() else 0o600)
    assert all(get_mode(path) == 0o600 for path in output.glob("*") if path.is_file())


@pytest.mark.parametrize("failing_step", [0, 1])
def test_failed_rename_keeps_the_old_directory(tmp_path, monkeypatch, failing_step):
    export_table(tmp_path / "out", LINKS)
    move_to = StoragePath.move_to
    moved_directories = []

    def move_or_fail(source, target):
        if source.fs.isdir(source.path):
            moved_directories.append(source)
            if len(moved_directories) == failing_step + 1:
                raise OSError("injected fault")
        move_to(source, target)

    monkeypatch.setattr(StoragePath, "move_to", move_or_fail)
    with pytest.raises(OSError, match="injected"):
        export_table(tmp_path / "out", WEIGHTS)
    assert list(pd.read_parquet(tmp_path / "out")) == list(LINKS)


def test_double_colon_is_part_of_a_local_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets_base, "_ZARR_CHUNK_ROWS", 64)
    export_table("a::b.csv", LINKS)
    GRAPH.write("data::b.zarr")
    assert sorted(os.listdir()) == ["a::b.csv", "data::b.zarr"]
    assert dg.read_edges("a::b.csv").n_edges == 1
    array = zarr.open_array(zarr.storage.LocalStore(Path("data::b.zarr")), mode="r")
    np.testing.assert_array_equal(array[:], GRAPH.edges())


def test_output_directory_can_be_a_mount_point(tmp_path):
    unshare_prefix = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.call([*unshare_prefix, "true"]) != 0:
        pytest.skip("mount namespaces are not available")
    (tmp_path / "volume" / "lost+found").mkdir(parents=True)
    (tmp_path / "out").mkdir()
    program = (
        "import dask_graphon as dg; dg.BlockModel(50, 5, 2).write('out'); "
        "dg.BlockModel(100, 5, 2).write('out', overwrite=True)"
    )
    script = 'mount --bind volume out && "$0" -c "$1"'
    command = [*unshare_prefix, "sh", "-c", script, sys.executable, program]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert sorted(os.listdir(tmp_path / "volume")) == ["lost+found", "part-000000.parquet"]
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "volume"), GRAPH.edges())


def test_lock_file_is_removed_where_open_files_cannot_be_deleted(tmp_path, monkeypatch):
    remove = StoragePath.remove

    def remove_unless_locked(location):
        if location.name == LOCK_FILE_NAME:
            lock = try_lock_directory(location.parent)
            if lock is None:
                raise PermissionError("the file is in use")
            lock.release()
        remove(location)

    monkeypatch.setattr(StoragePath, "remove", remove_unless_locked)
    export_table(tmp_path / "out.csv", LINKS)
    assert os.listdir(tmp_path) == ["out.csv"]
