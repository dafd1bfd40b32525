"""Listing of input files with their sizes, in few requests to an object store."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from glob import has_magic
from itertools import takewhile
from typing import Any

from dask_graphon.errors import MissingInputError
from dask_graphon.storage.path import StoragePath

MAX_CONCURRENT_REQUESTS = 16
# The fields in which local files, S3, Google Cloud Storage, Azure and memory record a version.
_VERSION_KEYS = ("size", "mtime", "created", "ETag", "generation", "etag")


@dataclass(frozen=True)
class FileEntry:
    """A file or directory, as its file system listed it."""

    location: StoragePath
    size: int | None  # It is None if an HTTP server does not report it.
    is_directory: bool
    version: tuple[object, ...]  # It changes whenever the file is written.

    @classmethod
    def from_info(cls, location: StoragePath, info: dict[str, Any]) -> FileEntry:
        version = tuple(info.get(key) for key in _VERSION_KEYS)
        return cls(location, info.get("size"), info["type"] == "directory", version)

    @property
    def path(self) -> str:
        return self.location.path


def expand_pattern(location: StoragePath) -> tuple[str, list[FileEntry]]:
    """Return the root of a path or glob, and its matches. A glob's root is its literal prefix."""
    try:
        return location.path, [_stat_path(location)]
    except FileNotFoundError, NotADirectoryError:
        return _expand_glob(location)


def _expand_glob(location: StoragePath) -> tuple[str, list[FileEntry]]:
    root = "/".join(takewhile(lambda name: not has_magic(name), location.path.split("/")))
    listing = location.fs.glob(location.path, detail=True) if has_magic(location.path) else {}
    entries = _parse_listing(location, listing)
    matches = [entry for entry in entries if not is_hidden(entry.path, root)]
    if not matches:
        raise MissingInputError(
            f"There is no file or directory at {location.path}. Check the path."
        ) from None
    # A recursive glob matches a directory and its contents, which must be read only once.
    directories = {entry.path for entry in matches if entry.is_directory}
    return root, [entry for entry in matches if directories.isdisjoint(list_ancestors(entry.path))]


def list_files(directory: StoragePath) -> list[FileEntry]:
    """Return all files below `directory`, including hidden ones, sorted by path."""
    if directory.is_local:  # fsspec does not follow symbolic links to directories.
        listing: dict[str, Any] = {
            f"{parent}/{name}".replace(os.sep, "/"): None
            for parent, _, names in os.walk(directory.path, onerror=_raise_error, followlinks=True)
            for name in names
        }
    else:
        listing = directory.fs.find(directory.path, detail=True)
    return [entry for entry in _parse_listing(directory, listing) if not entry.is_directory]


def list_ancestors(path: str) -> Iterator[str]:
    """Yield the directories that contain `path`, nearest first."""
    while "/" in path:
        path, _, _ = path.rpartition("/")
        yield path


def is_hidden(path: str, root: str) -> bool:
    """Return whether `path` is a writer's side file, such as `_SUCCESS` or `_temporary/part-0`."""
    names = path.removeprefix(root).split("/")
    return any(name.startswith(".") or (name.startswith("_") and "=" not in name) for name in names)


def read_range(file: StoragePath, start: int, end: int | None) -> bytes:
    """Return bytes `start` to `end` of `file`. A negative `start` counts from its end."""
    with explain_denied_access(file.path):
        if type(file.fs).async_impl:  # This is one request, whereas opening the file adds another.
            return bytes(file.fs.cat_file(file.path, start=start, end=end))
        # cat_file fails for some ranges on SFTP and ArrowFSWrapper.
        if start < 0:
            start = max(file.fs.size(file.path) + start, 0)
        with file.open_reader() as handle:
            handle.seek(start)
            return bytes(handle.read() if end is None else handle.read(end - start))


def map_requests[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], location: StoragePath
) -> list[Result]:
    """Apply `function` to `items`, concurrently if `location` is on an asynchronous file system.

    The clients of other file systems, such as SFTP, are not thread-safe.
    """
    thread_count = MAX_CONCURRENT_REQUESTS if type(location.fs).async_impl else 1
    with ThreadPoolExecutor(thread_count) as executor:
        return list(executor.map(function, items))


@contextmanager
def explain_denied_access(path: str) -> Iterator[None]:
    """Add `path` and the remedy to a `PermissionError`, whose message may be just "Forbidden"."""
    try:
        yield
    except PermissionError as error:
        if error.filename:
            raise
        message = f"Access denied ({error}). Check the credentials and their expiry"
        raise PermissionError(errno.EACCES, message, path) from error


def _stat_path(location: StoragePath) -> FileEntry:
    return FileEntry.from_info(location, location.fs.info(location.path))


def _parse_listing(parent: StoragePath, listing: dict[str, Any]) -> list[FileEntry]:
    """Return the entries of an fsspec listing, without the objects that mark directories."""
    directories = {ancestor for path in listing for ancestor in list_ancestors(path.rstrip("/"))}
    entries = []
    for path, info in sorted(listing.items()):
        location = parent._replace(path=path)
        if path.endswith(("/", "_$folder$")):
            continue
        if not parent.is_local:
            entry = FileEntry.from_info(location, info)
        elif os.path.exists(path):
            entry = _stat_path(location)
        else:  # A broken symbolic link is an error only if it is read.
            entry = FileEntry(location, size=None, is_directory=False, version=())
        is_directory_marker = not entry.is_directory and entry.size == 0 and path in directories
        if not is_directory_marker:
            entries.append(entry)
    return entries


def _raise_error(error: OSError) -> None:
    raise error
