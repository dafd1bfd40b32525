"""Fixtures for the tests of the command line."""

import shlex
from dataclasses import dataclass

import pytest

from dask_graphon.cli.main import main


@dataclass(frozen=True)
class CommandResult:
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def run_command(tmp_path, monkeypatch, capfd):
    """Return a function that runs a command line in `tmp_path`, which contains edges.parquet.

    The function asserts that the command succeeds, unless it is called with `check=False`.
    """
    monkeypatch.chdir(tmp_path)

    def run_command_line(command_line, check=True):
        try:
            status = main(shlex.split(command_line))
        except SystemExit as exit_request:
            status = exit_request.code
        captured = capfd.readouterr()
        if check:
            assert status == 0, captured.err
        return CommandResult(status, captured.out, captured.err)

    run_command_line("sample edges.parquet --nodes 500 --degree 30 --blocks 3")
    return run_command_line
