"""The setup around a command that runs Dask tasks: signals, progress and the scheduler."""

import signal
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# Imported after the timer starts and the signal handlers are installed.
lazy import dask
lazy from distributed import Client

from dask_graphon.cli.progress import show_progress
from dask_graphon.errors import InputError
lazy from dask_graphon.runtime.memory_plan import parse_memory

_CONNECTION_TIMEOUT_SECONDS = 10


def run_dask_command(args: Namespace, run_command: Callable[[], list[str]]) -> None:
    """Run a command, and print its summary and its duration to standard error."""
    start_time = time.perf_counter()
    streams_results = args.command == "query" and args.out is None  # a live bar would garble them
    with (
        _interrupt_on_signals(),
        show_progress(args.quiet, streams_results=streams_results),
        _configure_dask(args),
    ):
        summary_lines = run_command()
    if not args.quiet:
        time_line = f"time     {time.perf_counter() - start_time:.1f} s"
        print(*summary_lines, time_line, sep="\n", file=sys.stderr)


@contextmanager
def _configure_dask(args: Namespace) -> Iterator[None]:
    parse_memory(args.memory)
    with ExitStack() as stack:
        if args.scratch:
            stack.enter_context(dask.config.set({"graphon.scratch": args.scratch}))
        if args.scheduler:
            try:
                stack.enter_context(Client(args.scheduler, timeout=_CONNECTION_TIMEOUT_SECONDS))
            except OSError, ValueError:
                raise InputError(
                    f"No Dask scheduler responds at {args.scheduler}. Check that it is running."
                ) from None
        yield


@contextmanager
def _interrupt_on_signals() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGINT and SIGTERM, so that the job cleans up and can resume."""
    received_signals = []

    def raise_interrupt(signal_number: int, _frame: object) -> None:
        received_signals.append(signal_number)
        raise KeyboardInterrupt

    previous_handlers = {
        signal_number: signal.signal(signal_number, raise_interrupt)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    except Exception:
        if received_signals:  # the compiler turns an interrupt into an error of its own
            raise KeyboardInterrupt from None
        raise
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
