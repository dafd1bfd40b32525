"""Paths on any file system that fsspec supports, with atomic writes."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from typing import IO, Any, NamedTuple, cast

import fsspec

from dask_graphon.errors import DiskFullError, InputError, OutputExistsError
from dask_graphon.storage import filesystems
from dask_graphon.storage.objects import (
    TEMPORARY_PREFIX,
    make_temporary_name,
    open_upload,
    remove_objects,
)

PathLike = str | os.PathLike[str]


class StoragePath(NamedTuple):
    """A file or directory, and its file system. `path` has no protocol."""

    fs: fsspec.AbstractFileSystem
    path: str

    @property
    def is_local(self) -> bool:
        return "file" in filesystems.get_protocols(self.fs)

    @property
    def is_hierarchical(self) -> bool:
        """Whether the file system has real directories and an atomic rename."""
        return filesystems.is_hierarchical(self.uncached.fs)

    @property
    def is_bucket(self) -> bool:
        """Whether this is the top level of an object store, which has no writable parent."""
        return not self.is_hierarchical and "/" not in self.path

    @property
    def uncached(self) -> StoragePath:
        """The same path without the cache layers of a URL such as `filecache::s3://...`."""
        return StoragePath(filesystems.strip_caches(self.fs), self.path)

    @property
    def url(self) -> str:
        """The canonical URL, which `resolve_path` accepts. Local symbolic links are resolved."""
        return filesystems.format_url(self.fs, self.path, include_credentials=True)

    @property
    def public_url(self) -> str:
        """The canonical URL without a user name or password, for messages and comparisons."""
        return filesystems.format_url(self.fs, self.path, include_credentials=False)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> StoragePath:
        return StoragePath(self.fs, self.path.rpartition("/")[0] or "/")

    def __truediv__(self, name: str) -> StoragePath:
        return StoragePath(self.fs, f"{self.path.rstrip('/')}/{name}")

    def exists(self) -> bool:
        return bool(self.fs.exists(self.path))

    def list_names(self) -> list[str]:
        """Return the names of this directory's entries, without its directory marker."""
        paths = [entry.rstrip("/") for entry in self.fs.ls(self.path, detail=False)]
        directory_path = self.path.strip("/")
        names = [path.rpartition("/")[2] for path in paths if path.lstrip("/") != directory_path]
        return list(dict.fromkeys(names))

    def list_tree(self) -> dict[str, str]:
        """Map each relative path below this directory to "file", "directory" or "link".

        System entries are omitted.
        """
        entries = {}
        for path, info in self.fs.find(self.path, withdirs=True, detail=True).items():
            name = path[len(self.path) :].strip("/")
            if not name or is_system_entry(name.rpartition("/")[2]):
                continue
            if info.get("islink"):
                entries[name] = "link"
            elif path.endswith("/"):  # the directory marker of an object store
                entries[name] = "directory"
            else:
                entries[name] = info["type"]
        return entries

    def make_directory(self) -> StoragePath:
        """Create this directory and its parents if they are missing, and return it."""
        if self.is_hierarchical:
            with _translate_disk_full(self.parent):
                self.uncached.fs.makedirs(self.path, exist_ok=True)
        return self

    def remove(self) -> None:
        """Delete this file or directory tree if it exists. The path is never a glob."""
        fs, path = self.uncached
        with suppress(FileNotFoundError):
            if not self.is_hierarchical:
                remove_objects(fs, path)
            elif self.is_local and os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            elif self.is_local or fs.info(path)["type"] != "directory":
                fs.rm_file(path)
            else:
                for name in self.list_names():
                    (self / name).remove()
                fs.rmdir(path)

    def move_to(self, target: StoragePath) -> None:
        """Rename atomically, replacing any file at `target`. Requires `is_hierarchical`."""
        if self.is_local:
            os.replace(self.path, target.path)
        else:
            self.uncached.fs.mv(self.path, target.path)

    def read_bytes(self) -> bytes:
        """Return the current contents of this file, bypassing any cache."""
        return cast(bytes, self.uncached.fs.cat_file(self.path))

    def open_reader(self) -> IO[bytes]:
        """Open this file without read-ahead, for reading byte ranges."""
        if self.is_local:
            return open(self.path, "rb")
        # blockcache sets its own cache_type.
        options = {} if filesystems.is_cache(self.fs) else {"cache_type": "none"}
        return cast(IO[bytes], self.fs.open(self.path, "rb", **options))

    @contextmanager
    def open_writer(
        self, spare_directory: StoragePath | None = None, expected_size: int = 0
    ) -> Iterator[IO[bytes]]:
        """Yield a stream whose contents replace this file atomically if the block succeeds.

        No partial file appears, even if a task is killed or runs twice concurrently.

        `spare_directory` holds obsolete local files to reuse, because overwriting a file is
        several times faster than extending a new one. `expected_size`, in bytes, determines the
        part size of a multipart upload.
        """
        if not self.is_hierarchical:
            with open_upload(self.uncached.fs, self.path, expected_size) as file:
                yield file
            return
        temporary_file = self.parent / make_temporary_name()
        try:
            with (
                _translate_disk_full(self.parent),
                _open_temporary_file(temporary_file, spare_directory) as file,
            ):
                yield file
            with suppress(FileNotFoundError):  # there is usually no previous version
                copy_permissions(self.uncached, temporary_file)
            temporary_file.move_to(self)
        except BaseException:
            temporary_file.remove()
            raise

    def write(self, data: bytes) -> None:
        """Replace this file atomically with `data`."""
        with self.open_writer(expected_size=len(data)) as file:
            file.write(data)

    def remove_temporary_files(self) -> None:
        """Remove the temporary files that killed writers left in this directory."""
        for name in self.list_names():
            if name.startswith(TEMPORARY_PREFIX):
                (self / name).remove()


def resolve_path(url: PathLike, storage_options: dict[str, Any] | None = None) -> StoragePath:
    """Parse a local path or an fsspec URL. Raise InputError if it is invalid."""
    if not isinstance(url, str | os.PathLike) or not os.fspath(url):
        raise InputError(f"Expected a path or URL; got {url!r}.")
    try:
        fs, path = filesystems.parse_url(url, storage_options or {})
    except (ImportError, ValueError) as error:
        raise InputError(
            f"Cannot open {url}: {error}. Check the URL, or install the package for its store."
        ) from None
    return StoragePath(fs, path.rstrip("/") or "/")


def is_system_entry(name: str) -> bool:
    """Return whether `name` is file system bookkeeping, or a killed writer's temporary file."""
    is_hadoop_marker = name.endswith("_$folder$")
    is_temporary = fnmatchcase(name, TEMPORARY_PREFIX + "[0-9a-f]" * 32)
    return name in (".DS_Store", "lost+found") or is_hadoop_marker or is_temporary


def copy_permissions(source: StoragePath, target: StoragePath) -> None:
    """Give `target` the mode of `source` and, locally and if permitted, its owner and group."""
    if source.is_local:
        status = os.stat(source.path)
        if hasattr(os, "chown"):
            with suppress(OSError):  # only root may change the owner, and a member the group
                os.chown(target.path, -1, status.st_gid)
                os.chown(target.path, status.st_uid, -1)
        with suppress(PermissionError):  # FAT and some network mounts have fixed modes
            os.chmod(target.path, stat.S_IMODE(status.st_mode))
    elif "sftp" in filesystems.get_protocols(source.fs):
        client = source.fs.ftp
        client.chmod(target.path, stat.S_IMODE(client.stat(source.path).st_mode))


def check_writable(output: StoragePath) -> None:
    """Raise InputError if `output` is in an archive or on another read-only file system."""
    if filesystems.is_read_only(output.uncached.fs):
        raise InputError(
            f"Cannot write {output.public_url}: its file system is read-only. "
            "Choose a local path or a writable URL, such as s3://."
        )


def check_no_overlap(output: StoragePath, inputs: list[StoragePath]) -> None:
    """Raise InputError if `output` would replace an input, or later be read as part of one."""
    output_url = output.public_url
    archives = [filesystems.get_archive(location.uncached.fs) for location in inputs]
    archive_files = [StoragePath(*archive) for archive in archives if archive]
    for location in [*inputs, *archive_files]:
        input_url = location.public_url
        is_inside_input = f"{output_url}/".startswith(f"{input_url}/")
        contains_input = input_url.startswith(f"{output_url}/")
        matches_input_glob = fnmatchcase(output_url, input_url)
        if is_inside_input or contains_input or matches_input_glob:
            raise InputError(
                f"The output {output.path} overlaps the input {input_url}. "
                "Choose a path outside it."
            )


def make_exists_error(output: StoragePath) -> OutputExistsError:
    return OutputExistsError(
        f"{output.path} exists. "
        "Choose another path, or replace it with overwrite=True (--overwrite)."
    )


@contextmanager
def _open_temporary_file(
    location: StoragePath, spare_directory: StoragePath | None
) -> Iterator[IO[bytes]]:
    if not location.is_local:
        with location.uncached.fs.open(location.path, "wb") as file:
            yield file
        return
    is_reused = spare_directory is not None and _try_move_spare_file(spare_directory, location)
    with open(location.path, "r+b" if is_reused else "wb") as file:
        yield file
        file.truncate()  # a reused file may be longer than its new contents


def _try_move_spare_file(spare_directory: StoragePath, target: StoragePath) -> bool:
    """Move any file of `spare_directory` to `target`. Return whether there was one."""
    for name in os.listdir(spare_directory.path):
        with suppress(FileNotFoundError):  # another writer has just moved it
            os.rename((spare_directory / name).path, target.path)
            return True
    return False


@contextmanager
def _translate_disk_full(directory: StoragePath) -> Iterator[None]:
    """Turn a full disk or an exceeded quota into a DiskFullError that names `directory`."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise DiskFullError(
            f"No space is left for {directory.path}. "
            "Free disk space, or put the output or --scratch on a larger disk."
        ) from None
