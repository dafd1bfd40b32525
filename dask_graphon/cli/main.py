"""The entry point: runs a command, and turns its errors into one message."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from dask_graphon.cli.parser import build_parser
from dask_graphon.errors import GraphonError

# Each command imports only what it needs, so that the quick ones stay quick.
lazy from dask_graphon.cli.commands.info import print_info
lazy from dask_graphon.cli.commands.query_pair import check_query_options, print_pair
lazy from dask_graphon.cli.runner import run_dask_command

_INTERRUPTED_STATUS = 130
# For failures outside this program, by the package that reports them.
_REMEDIES = {
    "distributed": "Check the cluster and its workers' memory, then repeat the command to resume.",
    "botocore": "Check the object store's address and credentials.",
    "paramiko": "Check the SFTP server's address, host key and credentials.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit status."""
    args = build_parser().parse_args(argv)
    try:
        _dispatch_command(args)
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        _print_error("interrupted. The same command resumes from its last checkpoint.")
        return _INTERRUPTED_STATUS
    except Exception as error:
        message = _describe_error(error)
        if message is None:
            raise
        _print_error(message)
        return 1
    return 0


def _dispatch_command(args: Namespace) -> None:
    if args.command == "query":
        check_query_options(args)
    if args.command == "info":
        print_info(args)
    elif args.command == "query" and args.pairs is None and args.new_edges is None:
        print_pair(args)
    else:
        module_name = f"dask_graphon.cli.commands.{args.command}"
        run_dask_command(args, lambda: import_module(module_name).run_command(args))


def _describe_error(error: Exception) -> str | None:
    """Return the message for an expected error, or None for a bug."""
    match error:
        case GraphonError():
            return str(error)
        case OSError():
            return f"{error}. Check the path, its permissions and the free space."
        case MemoryError():
            return "out of memory. Request fewer links, or set a lower budget with --memory."
    package = type(error).__module__.partition(".")[0]
    if package not in _REMEDIES:
        return None
    detail = " ".join(str(error).split()).rstrip(".")
    return f"{type(error).__name__}: {detail}. {_REMEDIES[package]}"


def _print_error(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)
