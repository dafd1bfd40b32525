"""Locks that keep two processes from writing to the same directory."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import locket

from dask_graphon.errors import OutputExistsError
from dask_graphon.storage.path import StoragePath

LOCK_FILE_NAME = ".lock"
_UNSUPPORTED_LOCK_ERRNOS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)


class DirectoryLock(Protocol):
    def release(self) -> None: ...


class _NullLock:
    """The lock on a file system that does not support locking."""

    def release(self) -> None:
        pass


def try_lock_directory(directory: StoragePath) -> DirectoryLock | None:
    """Lock `directory` without waiting. Return None if it is already locked.

    The lock is held until it is released or this process exits. On object stores and on file
    systems without locks, the call always succeeds.
    """
    if not directory.is_local:
        return _NullLock()
    lock = locket.lock_file((directory / LOCK_FILE_NAME).path, timeout=0)
    try:
        lock.acquire()
    except locket.LockError:
        return None
    except OSError as error:
        if error.errno not in _UNSUPPORTED_LOCK_ERRNOS:
            raise
        return _NullLock()
    acquired_lock: DirectoryLock = lock
    return acquired_lock


@contextmanager
def lock_output(
    directory: StoragePath, output: StoragePath, keep_directory: bool = False
) -> Iterator[None]:
    """Create and lock the `directory` in which `output` is built.

    Unless `keep_directory` is true, the directory is removed afterwards if it is empty.
    """
    lock = try_lock_directory(directory.make_directory())
    if lock is None:
        raise make_busy_error(output)
    try:
        yield
    finally:
        _release_lock(lock, directory)
        if not keep_directory:
            _remove_if_empty(directory)


def make_busy_error(output: StoragePath) -> OutputExistsError:
    return OutputExistsError(
        f"Another dask-graphon is writing {output.path}. Wait for it, or choose another path."
    )


def _release_lock(lock: DirectoryLock, directory: StoragePath) -> None:
    """Release the lock on `directory`, and delete its lock file."""
    lock_file = directory / LOCK_FILE_NAME
    has_lock_file = directory.is_local
    try:
        if has_lock_file:
            # On POSIX, deleting after the release could delete the next owner's lock file.
            with suppress(PermissionError):  # Windows cannot delete an open file
                lock_file.remove()
                has_lock_file = False
    finally:
        lock.release()
    if has_lock_file:
        with suppress(PermissionError):  # the next owner has it open
            lock_file.remove()


def _remove_if_empty(directory: StoragePath) -> None:
    if directory.is_hierarchical and directory.exists() and not directory.list_names():
        with suppress(OSError):  # the next writer has already created its lock file
            directory.fs.rmdir(directory.path)
