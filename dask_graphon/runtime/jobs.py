"""Resumable jobs: a context whose checkpoints survive an interruption."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from dask_graphon.errors import is_interruption
from dask_graphon.runtime.checkpoints import Checkpoints, hash_json
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.progress import Notice
from dask_graphon.runtime.scratch import (
    create_private_directory,
    remove_locked_directory,
    remove_orphaned_scratch,
    remove_quietly,
)
from dask_graphon.storage.locking import LOCK_FILE_NAME, make_busy_error, try_lock_directory
from dask_graphon.storage.path import StoragePath

_JOB_PREFIX = "dask-graphon-job-"
_RETENTION_SECONDS = 7 * 24 * 3600


@contextmanager
def start_job(
    context: ExecutionContext, output: StoragePath, description: object
) -> Iterator[ExecutionContext]:
    """Yield the context of the job that writes `output`.

    Checkpoints of an earlier run are used only if it had the same JSON `description`. All of the
    job's scratch data is in one directory, which is removed unless the job is interrupted.
    """
    space = context.scratch.location
    # A UID needs no passwd entry, unlike a user name.
    user = os.environ.get("USERNAME") if sys.platform == "win32" else os.getuid()
    job_directory = create_private_directory(
        space / f"{_JOB_PREFIX}{hash_json([user, output.url])}"
    )
    lock = try_lock_directory(job_directory)
    if lock is None:
        raise make_busy_error(output)
    checkpoint_directory = job_directory / hash_json(description)
    temporary_directory = job_directory / "temporary"

    def report_resume(name: str) -> None:
        context.progress.report(Notice(f"Resuming from a checkpoint: {name}"))

    is_resumable = False
    try:
        for name in job_directory.list_names() if job_directory.exists() else []:
            if name not in (LOCK_FILE_NAME, checkpoint_directory.name):
                remove_quietly(job_directory / name)
        _remove_expired_jobs(space)
        remove_orphaned_scratch(space)
        yield replace(
            context,
            scratch=replace(context.scratch, location=temporary_directory),
            checkpoints=Checkpoints(checkpoint_directory.make_directory(), report_resume),
        )
    except BaseException as error:
        is_resumable = is_interruption(error) and _has_checkpoints(checkpoint_directory)
        raise
    finally:
        if is_resumable:
            remove_quietly(temporary_directory)
            lock.release()
        else:
            remove_locked_directory(job_directory, lock)


def _has_checkpoints(directory: StoragePath) -> bool:
    return directory.exists() and any(name.endswith(".json") for name in directory.list_names())


def _remove_expired_jobs(space: StoragePath) -> None:
    if not space.is_local:
        return
    for directory in (space / name for name in space.list_names() if name.startswith(_JOB_PREFIX)):
        with suppress(OSError):  # another user's, or just removed
            is_expired = time.time() - os.path.getmtime(directory.path) > _RETENTION_SECONDS
            lock = try_lock_directory(directory) if is_expired else None
            if lock is not None:
                remove_locked_directory(directory, lock)
