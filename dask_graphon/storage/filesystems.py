"""Conversion between URLs and fsspec file systems, and the capabilities of each file system."""

import os
from typing import Any

import fsspec
from fsspec import AbstractFileSystem

lazy from dask_graphon.storage.sftp import ThreadSafeSFTPFileSystem  # paramiko is optional

_CACHE_PROTOCOLS = {"blockcache", "cached", "filecache", "simplecache"}
_ARCHIVE_PROTOCOLS = {"libarchive", "tar", "zip"}
_CHAINING_PROTOCOLS = _CACHE_PROTOCOLS | _ARCHIVE_PROTOCOLS | {"dir", "reference"}
_READ_ONLY_PROTOCOLS = _ARCHIVE_PROTOCOLS | {"http", "https", "reference"}
_SFTP_PROTOCOLS = {"sftp", "ssh"}
# "hdfs", "local" and "subtree" are the type names that ArrowFSWrapper reports as its protocol.
_HIERARCHICAL_PROTOCOLS = _SFTP_PROTOCOLS | {"file", "hdfs", "local", "subtree"}
# A private-use character, which hides a literal "::" from fsspec's URL parser.
_ESCAPED_SEPARATOR = "\U0010fffd"


def get_protocols(fs: AbstractFileSystem) -> set[str]:
    return {fs.protocol} if isinstance(fs.protocol, str) else set(fs.protocol)


def is_hierarchical(fs: AbstractFileSystem) -> bool:
    """Return whether `fs` has real directories and an atomic rename, unlike an object store."""
    return bool(get_protocols(fs) & _HIERARCHICAL_PROTOCOLS)


def is_read_only(fs: AbstractFileSystem) -> bool:
    return bool(get_protocols(fs) & _READ_ONLY_PROTOCOLS)


def is_cache(fs: AbstractFileSystem) -> bool:
    return bool(get_protocols(fs) & _CACHE_PROTOCOLS)


def strip_caches(fs: AbstractFileSystem) -> AbstractFileSystem:
    """Return the file system below any `filecache::` or similar layers of `fs`."""
    if is_cache(fs):
        return strip_caches(_make_thread_safe(fs.fs))
    return fs


def get_archive(fs: AbstractFileSystem) -> tuple[AbstractFileSystem, str] | None:
    """Return the file system and path of the archive file that `fs` reads, if there is one."""
    if not get_protocols(fs) & _ARCHIVE_PROTOCOLS:
        return None
    options = fs.storage_options
    protocol = options.get("target_protocol") or "file"
    target_options = options.get("target_options") or {}
    return fsspec.filesystem(protocol, **target_options), options["fo"]


def parse_url(
    url: str | os.PathLike[str],
    storage_options: dict[str, Any],
) -> tuple[AbstractFileSystem, str]:
    """Return the file system and path of `url`.

    "::" separates the layers of a chained URL only after a protocol that wraps another one.
    Anywhere else it is part of a name.
    """
    segments = os.fspath(url).split("::")
    layers = []
    while len(segments) > 1 and segments[0].partition("://")[0] in _CHAINING_PROTOCOLS:
        layers.append(segments.pop(0))
    target = _ESCAPED_SEPARATOR.join(segments)
    explicit_protocol, _ = fsspec.core.split_protocol(target)
    protocol = explicit_protocol or "file"
    options = dict(storage_options)
    if protocol not in _SFTP_PROTOCOLS:  # SFTP caches no listings, and rejects the option
        # Other processes write where this one reads, so a cached listing would be stale.
        options[protocol] = {"use_listings_cache": False} | options.get(protocol, {})
    fs, path = fsspec.core.url_to_fs("::".join([*layers, target]), **options)
    return _make_thread_safe(fs), path.replace(_ESCAPED_SEPARATOR, "::")


def format_url(fs: AbstractFileSystem, path: str, *, include_credentials: bool) -> str:
    """Return the canonical URL of `path`, with its host and any enclosing archive."""
    fs = strip_caches(fs)
    if "file" in get_protocols(fs):
        return os.path.realpath(path).replace(os.sep, "/")
    archive = get_archive(fs)
    if archive is not None:
        archive_url = format_url(*archive, include_credentials=include_credentials)
        return f"{fs.unstrip_protocol(path)}::{archive_url}"
    if fs.storage_options.get("host"):
        authority = _format_authority(fs.storage_options, include_credentials=include_credentials)
        path = f"{authority}/{path.lstrip('/')}"
    return str(fs.unstrip_protocol(path))


def _format_authority(options: dict[str, Any], *, include_credentials: bool) -> str:
    """Return the `user:password@host:port` part of a URL."""
    authority: str = options["host"]
    if options.get("port"):
        authority += f":{options['port']}"
    user = options.get("username") or options.get("user")
    if user and include_credentials:
        password = f":{options['password']}" if options.get("password") else ""
        authority = f"{user}{password}@{authority}"
    return authority


def _make_thread_safe(fs: AbstractFileSystem) -> AbstractFileSystem:
    if not get_protocols(fs) & _SFTP_PROTOCOLS:
        return fs
    return ThreadSafeSFTPFileSystem(*fs.storage_args, **fs.storage_options)
