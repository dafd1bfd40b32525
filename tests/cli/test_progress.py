"""Progress on a terminal, without a terminal, and with --quiet."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from dask_graphon.cli.progress import show_progress
from dask_graphon.cli.progress_bars import StageTracker
from dask_graphon.runtime.progress import (
    Notice,
    ProgressReporter,
    StepFinished,
    TaskFinished,
    use_progress_listener,
)

NOTICE = "Resuming [/bold] [red]edges :smile:"
PROGRAM = f"""
import sys
from dask_graphon.cli.progress import show_progress
from dask_graphon.runtime.progress import Notice, ProgressReporter, TaskFinished

with show_progress(quiet=False):
    reporter = ProgressReporter()
    with reporter.track_stage("Reading [edges]"):
        reporter.report(TaskFinished(1, 4))
        reporter.report(Notice({NOTICE!r}))
        print("rich" in sys.modules)
        if "fail" in sys.argv:
            raise SystemExit(1)
"""
HIDE_CURSOR = "\x1b[?25l"
SHOW_CURSOR = "\x1b[?25h"


def run_on_terminal(*arguments, terminal_type="xterm"):
    """Run PROGRAM with standard error on a pty. Return its standard output and standard error."""
    controller, terminal = pty.openpty()
    command = [sys.executable, "-c", PROGRAM, *arguments]
    environment = os.environ | {"TERM": terminal_type, "COLUMNS": "80", "PYTHONUTF8": "1"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=environment, text=True
    ) as process:
        os.close(terminal)
        output = b""
        with suppress(OSError):  # Linux reports the end of a pty as an error.
            while chunk := os.read(controller, 4096):
                output += chunk
        os.close(controller)
        return process.stdout.read(), output.decode()


def test_terminal_shows_bar_and_literal_text():
    stdout, stderr = run_on_terminal()
    assert stdout == "True\n"
    assert NOTICE in stderr
    last_line = stderr.splitlines()[-1]
    assert "Reading [edges]" in last_line
    assert "━" in last_line
    assert last_line.rstrip().endswith(" s")


def test_cursor_is_restored_after_failure():
    _, stderr = run_on_terminal("fail")
    assert stderr.rindex(SHOW_CURSOR) > stderr.rindex(HIDE_CURSOR)


def test_dumb_terminal_gets_plain_lines():
    stdout, stderr = run_on_terminal(terminal_type="dumb")
    assert stdout == "False\n"
    assert "\x1b" not in stderr


def test_pipe_gets_plain_lines_without_importing_rich():
    command = [sys.executable, "-c", PROGRAM]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == "False\n"
    start_line, notice_line, end_line = result.stderr.splitlines()
    assert start_line == "Reading [edges] ..."
    assert notice_line == NOTICE
    assert end_line.startswith("Reading [edges]: ")


def test_quiet_prints_nothing_and_keeps_existing_listener(capsys):
    events = []
    with use_progress_listener(events.append), show_progress(quiet=True):
        ProgressReporter().report(Notice(NOTICE))
    assert events == [Notice(NOTICE)]
    assert capsys.readouterr().err == ""


def test_remaining_time_of_tasks_covers_only_their_pass():
    stage = StageTracker("Sorting", start_time=0)
    stage.record_task(TaskFinished(1, 2), now=50)
    stage.record_task(TaskFinished(2, 2), now=100)
    assert stage.status.fraction is None
    stage.record_task(TaskFinished(1, 4), now=110)
    assert stage.status.format_text(now=110) == "pass 2: 25% 0:30 left"
    assert stage.status.format_text(now=150) == "pass 2: 25%"


@pytest.mark.parametrize(
    ("total_count", "expected"), [(None, "step 1"), (4, "step 1/4 1:30:00 left")]
)
def test_steps_show_remaining_time_only_with_known_total(total_count, expected):
    stage = StageTracker("Solving", start_time=0)
    stage.record_step(StepFinished(1, total_count), now=1800)
    stage.record_task(TaskFinished(1, 2), now=1800)
    assert stage.status.format_text(now=1800) == expected
