"""The ownership and cleanup of the scratch directories of commands."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from dask_graphon.cli.main import main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX users and signals")

KILLED_PROGRAM = """
import os
import signal
from dask_graphon.runtime.scratch import ScratchSpace

scratch = ScratchSpace.from_config().create_directory()
os.kill(os.getpid(), signal.SIGKILL)
"""


def run_ingest(directory):
    edges = directory / "edges.csv"
    edges.write_text("src,dst\n1,2\n2,3\n")
    scratch = directory / "scratch"
    return main(["ingest", str(edges), str(directory / "graph"), "--scratch", str(scratch)])


def test_command_removes_scratch_of_a_killed_program(tmp_path):
    environment = os.environ | {"DASK_GRAPHON__SCRATCH": str(tmp_path / "scratch")}
    subprocess.run([sys.executable, "-c", KILLED_PROGRAM], env=environment)
    assert os.listdir(tmp_path / "scratch")
    assert run_ingest(tmp_path) == 0
    assert not os.listdir(tmp_path / "scratch")


def test_command_runs_without_a_passwd_entry(tmp_path, monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert run_ingest(tmp_path) == 0


def test_scratch_accepts_a_mount_that_squashes_the_owner(tmp_path, monkeypatch):
    # New files get another owner, as on an NFS export that squashes user ids.
    process_uid = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: process_uid)
    assert run_ingest(tmp_path) == 0


def test_scratch_refuses_a_directory_of_another_user(tmp_path, monkeypatch, capsys):
    original_lstat = os.lstat

    def lstat_with_other_owner(path, **options):
        status = original_lstat(path, **options)
        if "dask-graphon-job-" in str(path):
            return SimpleNamespace(st_uid=status.st_uid + 1, st_mode=status.st_mode)
        return status

    monkeypatch.setattr(os, "lstat", lstat_with_other_owner)
    assert run_ingest(tmp_path) == 1
    assert "belongs to another user" in capsys.readouterr().err
