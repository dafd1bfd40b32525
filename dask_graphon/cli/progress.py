"""Shows the progress of a command on standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from dask_graphon.runtime.progress import (
    Notice,
    ProgressEvent,
    StageFinished,
    StageStarted,
    use_progress_listener,
)
lazy from dask_graphon.cli.progress_bars import ProgressBars  # imports Rich


@contextmanager
def show_progress(quiet: bool, *, streams_results: bool = False) -> Iterator[None]:
    """Show progress inside this block: as bars on a terminal, and otherwise as plain lines.

    With `quiet`, no listener is installed, so one that the caller has installed stays active.
    Set `streams_results` if a stage writes to standard output, where a bar could overwrite rows.
    """
    if quiet:
        yield
    elif _is_interactive_terminal() and not streams_results:
        with closing(ProgressBars()) as bars, use_progress_listener(bars.handle_event):
            yield
    else:
        with use_progress_listener(_print_event):
            yield


def _is_interactive_terminal() -> bool:
    """Return whether standard error is a terminal that can redraw a line."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    return is_terminal and os.environ.get("TERM") not in ("dumb", "unknown")


def _print_event(event: ProgressEvent) -> None:
    match event:
        case StageStarted(name):
            print(f"{name} ...", file=sys.stderr, flush=True)
        case StageFinished(name, seconds):
            print(f"{name}: {seconds:.1f} s", file=sys.stderr, flush=True)
        case Notice(message):
            print(message, file=sys.stderr, flush=True)
