"""Atomic outputs: each is built in a staging directory, and published only when complete."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from dask_graphon.errors import InputError, OutputExistsError, is_interruption
from dask_graphon.storage.locking import LOCK_FILE_NAME, lock_output
from dask_graphon.storage.objects import abort_uploads
from dask_graphon.storage.path import StoragePath, check_writable, make_exists_error
from dask_graphon.writers import publishing
from dask_graphon.writers.csv_exports import read_export_columns
from dask_graphon.writers.ownership import find_foreign_entry, list_output_names

_SUFFIX_PATTERN = re.compile(r"(?<=[^/])\.[^./]*$")  # a name's leading dot starts no suffix
_FORMATS_BY_SUFFIX = {
    "": "parquet",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".zarr": "zarr",
    ".html": "html",
}


def get_output_format(location: StoragePath, allowed: tuple[str, ...] = ("parquet", "csv")) -> str:
    """Return the format that the path's suffix implies. Raise InputError unless it is `allowed`."""
    match = _SUFFIX_PATTERN.search(location.path)
    suffix = match.group().lower() if match else ""
    output_format = _FORMATS_BY_SUFFIX.get(suffix)
    if output_format is None or output_format not in allowed:
        allowed_suffixes = " or ".join(f".{name}" for name in allowed)
        raise InputError(f"The output path must end with {allowed_suffixes}; got {location.path}.")
    return output_format


def check_output_path(
    location: StoragePath,
    overwrite: bool,
    new_columns: Sequence[str] | None = None,
) -> None:
    """Raise unless writing to `location` loses nothing, or only an output that may be replaced.

    `new_columns` are the columns of the CSV file that will be written, if they are known.
    """
    location = _resolve_output(location)
    check_writable(location)
    if not location.exists():
        return
    publishing.check_replaceable(location)
    is_directory = location.fs.isdir(location.path)
    if is_directory and (not list_output_names(location) or publishing.read_journal(location)):
        return
    foreign_entry = find_foreign_entry(location, new_columns)
    if foreign_entry is not None:
        detail = "" if foreign_entry == location else f" ({foreign_entry.path})"
        raise OutputExistsError(
            f"{location.path} holds data that dask-graphon did not write{detail}. "
            "Choose another path, or remove it manually first."
        )
    if not overwrite:
        raise make_exists_error(location)


@contextmanager
def stage_output(
    location: StoragePath, overwrite: bool, resume_key: str | None = None
) -> Iterator[StoragePath]:
    """Yield a hidden path at which to build an output, which replaces `location` after the block.

    With `resume_key`, an interrupted build is kept, and a call with the same key resumes it.
    """
    location = _resolve_output(location)
    check_output_path(location, overwrite)
    staging_root = publishing.get_staging_root(location)
    build_directory = staging_root / (resume_key or uuid.uuid4().hex)
    output = build_directory / publishing.STAGED_NAME
    with lock_output(staging_root, location):
        # A command that was interrupted while copying must be able to run again unchanged.
        overwrite = publishing.recover_output(location) or overwrite
        _remove_stale_builds(staging_root, resume_key)
        try:
            check_output_path(location, overwrite)
            build_directory.make_directory()
            yield output
            is_file = output.fs.isfile(output.path)
            new_columns = read_export_columns(output) if is_file else []
            check_output_path(location, overwrite, new_columns)
        except BaseException as error:
            if resume_key is None or not is_interruption(error):
                with suppress(OSError):  # the original error is the one to report
                    _remove_build(build_directory)
            raise
        # If this fails, the build may be the only complete version, so it is kept.
        publishing.publish_output(build_directory, location)
        _remove_build(build_directory)


def _resolve_output(location: StoragePath) -> StoragePath:
    """Return the location that a write reaches, through caches and symbolic links."""
    location = location.uncached
    return StoragePath(location.fs, location.url) if location.is_local else location


def _remove_stale_builds(staging_root: StoragePath, resume_key: str | None) -> None:
    if not staging_root.exists():
        return
    for name in staging_root.list_names():
        if name not in (resume_key, LOCK_FILE_NAME):
            _remove_build(staging_root / name)


def _remove_build(build_directory: StoragePath) -> None:
    abort_uploads(build_directory.fs, f"{build_directory.path}/")  # those of killed writers
    build_directory.remove()
