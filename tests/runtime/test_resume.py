"""An interrupted command resumes from its checkpoints, and a failed one leaves no files."""

import os
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest

import dask_graphon as dg
from dask_graphon.cli.main import main
from dask_graphon.query import link_planner
from dask_graphon.readers.discovery import compute_fingerprint
from dask_graphon.runtime.progress import (
    Notice,
    StageStarted,
    StepFinished,
    TaskFinished,
    use_progress_listener,
)
from dask_graphon.spectral import solver_checkpoints
from tests.helpers.stage_events import StageRecorder

COMMAND = ["predict", "edges.parquet", "links.parquet", "--scratch", "scratch", "--memory", "600MB"]
PROGRAM = [sys.executable, "-m", "dask_graphon"]
INTERRUPTED_STATUS = 130
SOLVER_STAGE = "Computing the spectrum"


@pytest.fixture(scope="module")
def edges_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "edges.parquet"
    dg.BlockModel(40_000, 30, 30).write(path)
    return path


@pytest.fixture(scope="module")
def expected_links(edges_path):
    model = dg.LinkPredictor().fit(edges_path)
    return model.top_links().compute().reset_index(drop=True)


@pytest.fixture
def complete_command(edges_path, expected_links, tmp_path, monkeypatch, capfd):
    """Change to a directory with the input, and return a function that runs COMMAND to its end.

    The function checks the output and the cleanup, and returns the command's standard error.
    """
    monkeypatch.chdir(tmp_path)
    shutil.copytree(edges_path, "edges.parquet")

    def run_and_check(*options):
        capfd.readouterr()
        assert main([*COMMAND, *options]) == 0
        pd.testing.assert_frame_equal(pd.read_parquet("links.parquet"), expected_links)
        assert sorted(os.listdir()) == ["edges.parquet", "links.parquet", "scratch"]
        assert not os.listdir("scratch")
        return capfd.readouterr().err

    return run_and_check


@pytest.fixture
def frequent_checkpoints(monkeypatch):
    """Save the solver's state after every iteration, and export in many small parts."""
    monkeypatch.setattr(solver_checkpoints, "MIN_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(link_planner, "MAX_PARTITION_ROWS", 1 << 15)


def interrupt_command(stage_name, finished_task_count=0):
    """Run COMMAND until `finished_task_count` tasks of the stage are done. Return its events."""

    def raise_interrupt(current_stage_name, event):
        finished_count = event.finished_count if isinstance(event, TaskFinished) else 0
        if current_stage_name == stage_name and finished_count == finished_task_count:
            raise KeyboardInterrupt

    recorder = StageRecorder(raise_interrupt)
    with use_progress_listener(recorder):
        assert main([*COMMAND, "--quiet"]) == INTERRUPTED_STATUS
    assert not os.path.exists("links.parquet")
    return recorder


@pytest.mark.usefixtures("frequent_checkpoints")
@pytest.mark.parametrize(
    ("interrupted_stage", "finished_task_count", "checkpoint_name", "skipped_stage"),
    [
        ("Building the matrix", 3, "ingest", "Reading edges"),
        (SOLVER_STAGE, 0, "graph", "Building the matrix"),
        ("Finding links", 3, "3 of", SOLVER_STAGE),
    ],
)
def test_resumed_command_skips_finished_stages(
    complete_command, interrupted_stage, finished_task_count, checkpoint_name, skipped_stage
):
    interrupted_run = interrupt_command(interrupted_stage, finished_task_count)
    assert StageStarted(skipped_stage) in interrupted_run.list_events(StageStarted)
    stderr = complete_command()
    assert f"Resuming from a checkpoint: {checkpoint_name}" in stderr
    assert skipped_stage not in stderr


@pytest.mark.usefixtures("frequent_checkpoints")
def test_resumed_solver_repeats_no_checkpointed_step(complete_command):
    interrupted_run = interrupt_command("Writing the factors")
    assert interrupted_run.count_events(SOLVER_STAGE, StepFinished) > 1
    resumed_run = StageRecorder()
    with use_progress_listener(resumed_run):
        complete_command("--quiet")
    assert Notice("Resuming from a checkpoint: solver") in resumed_run.list_events(Notice)
    # Checkpoints are saved between iterations, so the final iteration alone runs again.
    assert resumed_run.count_events(SOLVER_STAGE, StepFinished) == 1


def test_modified_input_invalidates_checkpoints(complete_command):
    interrupt_command("Finding links", finished_task_count=3)
    os.utime("edges.parquet/part-000000.parquet", (0, 0))
    stderr = complete_command()
    assert "Resuming" not in stderr
    assert "Reading edges" in stderr


def test_different_options_invalidate_checkpoints(complete_command):
    interrupt_command("Finding links", finished_task_count=3)
    stderr = complete_command("--max-rank", "100")
    assert "Resuming" not in stderr
    assert "Reading edges" in stderr


def test_fingerprint_follows_symlinks(tmp_path):
    input_directory = tmp_path / "input"
    input_directory.mkdir()
    target_directory = tmp_path / "target"
    target_directory.mkdir()
    (input_directory / "day").symlink_to(target_directory)
    (target_directory / "a.csv").write_text("1,2\n")
    original_fingerprint = compute_fingerprint(input_directory)
    assert compute_fingerprint(input_directory) == original_fingerprint
    (target_directory / "a.csv").write_text("1,23\n")
    assert compute_fingerprint(input_directory) != original_fingerprint


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_command_resumes_after_its_process_is_killed(complete_command, signal_number):
    with subprocess.Popen([*PROGRAM, *COMMAND], stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith(SOLVER_STAGE) for line in process.stderr)
        process.send_signal(signal.SIGSTOP)
        try:
            assert main(COMMAND) == 1  # The stopped process still holds the job's lock.
        finally:
            process.send_signal(signal_number)
            process.send_signal(signal.SIGCONT)
        assert process.wait() != 0
    stderr = complete_command()
    assert "Resuming" in stderr
    assert "Reading edges" not in stderr


def test_next_program_removes_scratch_of_a_killed_program(tmp_path):
    program = "import os, signal, dask_graphon as dg\ngraph = dg.read_edges([(1, 2)])\n"
    killed_program = f"{program}os.kill(os.getpid(), signal.SIGKILL)"
    environment = os.environ | {"DASK_GRAPHON__SCRATCH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", killed_program], env=environment)
    assert len(os.listdir(tmp_path)) == 1
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert not os.listdir(tmp_path)


def can_create_mount_namespace():
    if not shutil.which("unshare"):
        return False
    return subprocess.call(["unshare", "--mount", "true"], stderr=subprocess.DEVNULL) == 0


@pytest.mark.parametrize("full_directory", ["scratch", "out"])
def test_full_disk_prints_one_line_and_leaves_no_files(edges_path, tmp_path, full_directory):
    if not can_create_mount_namespace():
        pytest.skip("mount namespaces are not available")
    script = f"""
        mkdir scratch out
        mount -t tmpfs -o size=1m none {full_directory}
        "$@"
        echo "status $?"
        find scratch out -mindepth 1
    """
    arguments = ["predict", edges_path, "out/links.csv", "--scratch", "scratch", "--quiet"]
    command = ["unshare", "--mount", "sh", "-c", script, "sh", *PROGRAM, *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "status 1\n"
    assert result.stderr.startswith(f"error: No space is left for {tmp_path / full_directory}")
    assert result.stderr.count("\n") == 1
