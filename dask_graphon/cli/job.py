"""Starting a command's resumable job, after checking its output."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from dask_graphon import __version__
from dask_graphon.errors import InputError
from dask_graphon.readers.discovery import check_not_input, compute_fingerprint
from dask_graphon.runtime.context import ExecutionContext, create_context
from dask_graphon.runtime.jobs import start_job
from dask_graphon.storage.path import StoragePath, resolve_path
from dask_graphon.storage.store import check_store_path
from dask_graphon.writers.atomic_output import check_output_path, get_output_format

_OPTIONS_IGNORED_ON_RESUME = {"scheduler", "scratch", "overwrite", "quiet"}


def start_store_job(
    args: Namespace, output_path: str, input_paths: Sequence[str | None]
) -> AbstractContextManager[ExecutionContext]:
    """Start the job of a command that writes a graph or a model."""
    return _start_checked_job(args, output_path, input_paths, check_store_path)


def start_table_job(
    args: Namespace, input_paths: Sequence[str | None]
) -> AbstractContextManager[ExecutionContext]:
    """Start the job of a command that writes the table `args.out`."""
    return _start_checked_job(args, args.out, input_paths, _check_table_path)


def _check_table_path(output: StoragePath, overwrite: bool) -> None:
    get_output_format(output)
    check_output_path(output, overwrite)


@contextmanager
def _start_checked_job(
    args: Namespace,
    output_path: str,
    optional_input_paths: Sequence[str | None],
    check_output: Callable[[StoragePath, bool], object],
) -> Iterator[ExecutionContext]:
    """Yield a context whose checkpoints are valid for these options and unchanged inputs."""
    context = create_context(args.memory)
    output = resolve_path(output_path)
    input_paths = [path for path in optional_input_paths if path]
    check_not_input(output, [resolve_path(path) for path in input_paths])
    for path in (output_path, *input_paths):
        if f"{context.scratch.location.url}/".startswith(f"{resolve_path(path).url}/"):
            raise InputError(
                f"The scratch space lies inside {path}. Choose one outside it with --scratch."
            )
    check_output(output, args.overwrite)
    context.executor.check_shared(output, "the output")
    options = {
        name: value for name, value in vars(args).items() if name not in _OPTIONS_IGNORED_ON_RESUME
    }
    fingerprints = [compute_fingerprint(path) for path in input_paths]
    with start_job(context, output, [__version__, options, fingerprints]) as job_context:
        yield job_context
