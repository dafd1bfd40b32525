"""Scratch directories, which last as long as something in this process refers to them."""

import os
import platform
import shutil
import sys
import tempfile
import threading
import uuid
import weakref
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import dask

from dask_graphon.errors import DiskFullError, InputError
from dask_graphon.runtime.deferred_cleanup import get_future_keys, run_after_futures
from dask_graphon.storage.cache import CACHE
from dask_graphon.storage.locking import DirectoryLock, try_lock_directory
from dask_graphon.storage.path import StoragePath, resolve_path
from dask_graphon.storage.store import create_group
from dask_graphon.storage.zarr_array import ZarrGroup

_PROCESS_PREFIX = "dask-graphon-scratch-"
_LOCKED_MARKER = "claimed"  # written once the directory's lock is held
_PROCESS_DIRECTORIES: weakref.WeakValueDictionary[str, _ProcessDirectory]
_PROCESS_DIRECTORIES = weakref.WeakValueDictionary()
_CREATION_LOCK = threading.Lock()


@dataclass(frozen=True)
class ScratchDirectory:
    """A directory that is removed with this object. A pickled copy uses it but does not own it."""

    location: StoragePath
    process_directory: _ProcessDirectory

    def clear(self) -> None:
        remove_quietly(self.location)
        self.location.make_directory()


@dataclass(frozen=True)
class ScratchSpace:
    """Creates temporary directories and zarr groups under one path."""

    location: StoragePath
    configured_path: str  # as the user knows it, for messages

    @classmethod
    def from_config(cls) -> ScratchSpace:
        """Use Dask's `graphon.scratch` setting, or else the system's temporary directory."""
        url = dask.config.get("graphon.scratch", None) or tempfile.gettempdir()
        location = resolve_path(url).uncached
        return cls(location, location.path)

    def create_directory(self, spare_files: ScratchDirectory | None = None) -> ScratchDirectory:
        """With `spare_files`, the directory's files are moved there in the end, for reuse."""
        directory = self._create_unowned_directory()
        weakref.finalize(directory, _retire, directory.location, os.getpid(), spare_files)
        return directory

    def create_group(self, name: str) -> ZarrGroup:
        """Return an empty group, which lasts while it is referenced or a future may read it."""
        directory = self._create_unowned_directory()
        # The process directory is bound too, so that it outlasts a deferred removal.
        remove = partial(
            _remove_child, directory.process_directory, directory.location, os.getpid()
        )
        weakref.finalize(directory, run_after_futures, remove, get_future_keys())
        return create_group(directory.location, name, lease=directory)

    def _create_unowned_directory(self) -> ScratchDirectory:
        url = self.location.url
        with _CREATION_LOCK:
            parent = _PROCESS_DIRECTORIES.get(url)
            if parent is None or (self.location.is_local and not parent.location.exists()):
                parent = _ProcessDirectory(self.location)
                _PROCESS_DIRECTORIES[url] = parent
        location = (parent.location / uuid.uuid4().hex[:16]).make_directory()
        return ScratchDirectory(location, parent)


class _ProcessDirectory:
    """This process's directory in a scratch space. Its lock tells others that it is in use."""

    def __init__(self, space: StoragePath) -> None:
        name = f"{_get_host_prefix()}{uuid.uuid4().hex[:16]}"
        self.location = create_private_directory(space / name)
        lock = try_lock_directory(self.location)
        weakref.finalize(self, _remove_if_owner, self.location, os.getpid(), lock)
        if space.is_local:
            (self.location / _LOCKED_MARKER).write(b"")
        remove_orphaned_scratch(space)


def create_private_directory(location: StoragePath) -> StoragePath:
    """Create a directory that other users cannot read."""
    try:
        location.parent.make_directory()
        if location.is_local:
            os.makedirs(location.path, mode=0o700, exist_ok=True)
            if os.lstat(location.path).st_uid != _get_new_file_owner(location.parent):
                raise PermissionError(0, f"{location.name} belongs to another user")
    except DiskFullError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot use {location.parent.path} as scratch space ({error.strerror}). "
            "Choose another directory with --scratch."
        ) from None
    return location


def _get_new_file_owner(directory: StoragePath) -> int:
    """Return the UID that owns this process's files in `directory`, which NFS may squash."""
    with tempfile.TemporaryFile(dir=directory.path) as probe:
        return os.fstat(probe.fileno()).st_uid


def remove_quietly(location: StoragePath) -> None:
    """Remove a file, or a directory and its cached arrays, ignoring errors."""
    CACHE.drop(location.path)
    if location.is_local and os.path.isdir(location.path):
        shutil.rmtree(location.path, ignore_errors=True)
        return
    # Each store has its own errors, and at exit its connection may be closed.
    with suppress(Exception):
        location.remove()


def remove_locked_directory(directory: StoragePath, lock: DirectoryLock) -> None:
    remove_quietly(directory)
    lock.release()
    if sys.platform == "win32":  # which cannot delete the lock file while it is open
        remove_quietly(directory)


def remove_orphaned_scratch(space: StoragePath) -> None:
    """Remove the directories that killed processes of this host left in a local scratch space."""
    if not space.is_local:
        return
    prefix = _get_host_prefix()
    for directory in (space / name for name in os.listdir(space.path) if name.startswith(prefix)):
        with suppress(OSError):  # another user's, or just removed
            lock = try_lock_directory(directory) if (directory / _LOCKED_MARKER).exists() else None
            if lock is not None:
                remove_locked_directory(directory, lock)


def _get_host_prefix() -> str:
    # Not every network file system locks across hosts, so a host removes only its own data.
    return f"{_PROCESS_PREFIX}{uuid.uuid5(uuid.NAMESPACE_DNS, platform.node()).hex[:8]}-"


def _remove_if_owner(
    location: StoragePath, owner_pid: int, lock: DirectoryLock | None = None
) -> None:
    if os.getpid() != owner_pid:  # a forked child
        return
    if lock is None:
        remove_quietly(location)
    else:
        remove_locked_directory(location, lock)


def _remove_child(_parent: _ProcessDirectory, location: StoragePath, owner_pid: int) -> None:
    _remove_if_owner(location, owner_pid)


def _retire(location: StoragePath, owner_pid: int, spare_files: ScratchDirectory | None) -> None:
    if spare_files is not None and location.is_local and os.getpid() == owner_pid:
        with suppress(OSError):
            location.remove_temporary_files()  # a worker presumed dead may still be writing one
            for name in location.list_names():
                (location / name).move_to(spare_files.location / name)
    _remove_if_owner(location, owner_pid)
