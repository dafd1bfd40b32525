"""Replacement of an output by its staged version, so that one of the two is always complete.

A file is replaced atomically. A directory is swapped by two renames. Where a directory cannot be
renamed (object stores and mount points), a journal is written into it first, and the staged files
are copied in. The staged version is kept until the journal is gone, so the copy can be repeated.
"""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import msgspec
import psutil

from dask_graphon.errors import InputError, OutputExistsError
from dask_graphon.storage.objects import copy_object
from dask_graphon.storage.path import StoragePath, copy_permissions
from dask_graphon.storage.zarr_metadata import METADATA_FILE_NAME
from dask_graphon.writers.ownership import (
    MAX_CONCURRENT_REQUESTS,
    OWNERSHIP_MARKER,
    PART_PATTERN,
    STAGING_SUFFIX,
    ZARR_FILE_PATTERN,
)

# It is not valid Parquet, so that readers of the directory fail instead of seeing mixed parts.
JOURNAL_NAME = "incomplete.parquet"
STAGED_NAME = "new"
_BACKUP_NAME = "old"
_BUILD_NAME_PATTERN = re.compile(r"[\w-]+")


class Journal(msgspec.Struct, frozen=True, kw_only=True):
    """The record of an unfinished copy into an output directory. It is stored as JSON."""

    marker: str = msgspec.field(name="about")
    message: str = ""  # for a user who opens the file
    build_name: str = msgspec.field(name="build")
    new_files: list[str] = msgspec.field(name="files")
    obsolete_files: list[str] = msgspec.field(name="obsolete")


def get_staging_root(output: StoragePath) -> StoragePath:
    """Return the hidden directory in which versions of `output` are built."""
    if output.is_bucket or _is_immovable_directory(output):
        return output / STAGING_SUFFIX
    return output.parent / f".{output.name}{STAGING_SUFFIX}"


def check_replaceable(output: StoragePath) -> None:
    """Raise InputError if `output` is a file that no rename can replace."""
    if output.is_local and os.path.isfile(output.path) and _is_mount_point(output.path):
        raise InputError(
            f"The output file {output.path} is a mount point, so it cannot be replaced atomically. "
            "Mount its directory instead."
        )


def publish_output(build_directory: StoragePath, output: StoragePath) -> None:
    """Replace `output` with the version staged in `build_directory`.

    An interrupt takes effect only afterwards: signals are delivered to the main thread, and a
    request that it abandoned could still complete during the cleanup.
    """
    with ThreadPoolExecutor(1) as executor:
        executor.submit(_publish, build_directory, output).result()


def read_journal(output: StoragePath) -> Journal | None:
    """Return the journal of an unfinished copy into `output`, or None if there is none."""
    file = output / JOURNAL_NAME
    if not file.exists():
        return None
    try:
        journal = msgspec.convert(json.loads(file.read_bytes()), Journal)
    except ValueError, msgspec.ValidationError, IsADirectoryError:
        return None
    # The names become paths to write and delete, so they must not lead outside the output.
    is_valid = (
        journal.marker == OWNERSHIP_MARKER
        and _BUILD_NAME_PATTERN.fullmatch(journal.build_name)
        and all(map(_is_data_file, [*journal.new_files, *journal.obsolete_files]))
    )
    return journal if is_valid else None


def recover_output(output: StoragePath) -> bool:
    """Repair `output` after an interrupted replacement. Return whether a copy was finished."""
    staging_root = get_staging_root(output)
    journal = read_journal(output)
    if journal is not None:
        staged = staging_root / journal.build_name / STAGED_NAME
        if not staged.exists():
            raise OutputExistsError(
                f"{output.path} is incomplete, and its staged version {staged.path} is missing. "
                "Remove the output, and write it again."
            )
        _apply_journal(journal, staged, output)
        return True
    if output.is_hierarchical and staging_root.exists():
        for name in staging_root.list_names():
            _restore_backup(staging_root / name, output)
    return False


def _publish(build_directory: StoragePath, output: StoragePath) -> None:
    staged = build_directory / STAGED_NAME
    is_directory = staged.fs.isdir(staged.path)
    if output.exists():
        if output.fs.isdir(output.path) != is_directory:
            _check_empty(output)
            output.remove()
        elif output.is_hierarchical:
            _inherit_permissions(output, staged)
    is_staged_inside = staged.path.startswith(f"{output.path}/")
    if not is_directory:
        _replace_file(staged, output)
    elif output.is_hierarchical and not is_staged_inside:
        _swap_directories(build_directory, output)
    else:
        _copy_directory(build_directory, output)


def _check_empty(output: StoragePath) -> None:
    """Allow a change between file and directory only if `output` is empty."""
    is_empty = (
        not output.list_names() if output.fs.isdir(output.path) else not output.fs.size(output.path)
    )
    if not is_empty:
        raise OutputExistsError(
            f"{output.path} holds an output of another format. Choose another path, or remove it.",
        )


def _inherit_permissions(output: StoragePath, staged: StoragePath) -> None:
    """Give the staged version, and each of its files, the permissions of the one it replaces."""
    old_files = _list_files(output) if staged.fs.isdir(staged.path) else []
    if old_files:
        old_names = set(old_files)
        for name in _list_files(staged):
            template_name = name if name in old_names else old_files[0]
            copy_permissions(output / template_name, staged / name)
    copy_permissions(output, staged)


def _replace_file(staged: StoragePath, output: StoragePath) -> None:
    if output.is_hierarchical:
        staged.move_to(output)
    else:
        copy_object(output.fs, staged.path, output.path)


def _swap_directories(build_directory: StoragePath, output: StoragePath) -> None:
    try:
        if output.exists():
            (build_directory / _BACKUP_NAME).remove()
            output.move_to(build_directory / _BACKUP_NAME)
        (build_directory / STAGED_NAME).move_to(output)
    except BaseException:
        _restore_backup(build_directory, output)
        raise


def _restore_backup(build_directory: StoragePath, output: StoragePath) -> None:
    backup = build_directory / _BACKUP_NAME
    # Once the staged version has moved, the backup is obsolete and may be partly deleted.
    if backup.exists() and (build_directory / STAGED_NAME).exists() and not output.exists():
        backup.move_to(output)


def _copy_directory(build_directory: StoragePath, output: StoragePath) -> None:
    staged = build_directory / STAGED_NAME
    files = _list_files(staged)
    journal = Journal(
        marker=OWNERSHIP_MARKER,
        message=f"This output is incomplete. Its complete version is {staged.path}.",
        build_name=build_directory.name,
        new_files=files,
        obsolete_files=sorted(set(_list_files(output)) - set(files)),
    )
    (output / JOURNAL_NAME).write(json.dumps(msgspec.to_builtins(journal), indent=1).encode())
    try:
        _apply_journal(journal, staged, output)
    except Exception as error:
        if not (output / JOURNAL_NAME).exists():  # only the response to its deletion was lost
            return
        raise OSError(
            f"Copying into {output.path} failed ({error}). The complete output is in "
            f"{staged.path}, and running the same command again finishes the copy"
        ) from error


def _apply_journal(journal: Journal, staged: StoragePath, output: StoragePath) -> None:
    """Copy the staged files into `output`, and delete the obsolete ones. This is idempotent."""
    # A zarr reader fills in missing chunks, so the array has no metadata until all are present.
    (output / METADATA_FILE_NAME).remove()
    names = [name for name in journal.new_files if name != METADATA_FILE_NAME]
    with ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS) as executor:
        list(executor.map(lambda name: _copy_file(staged / name, output / name), names))
        list(executor.map(lambda name: (output / name).remove(), journal.obsolete_files))
    if METADATA_FILE_NAME in journal.new_files:
        _copy_file(staged / METADATA_FILE_NAME, output / METADATA_FILE_NAME)
    (output / JOURNAL_NAME).remove()


def _copy_file(source: StoragePath, target: StoragePath) -> None:
    if not target.is_hierarchical:
        copy_object(target.fs, source.path, target.path)
        return
    target.parent.make_directory()
    with source.open_reader() as source_stream, target.open_writer() as target_stream:
        shutil.copyfileobj(source_stream, target_stream)
    copy_permissions(source, target)


def _list_files(directory: StoragePath) -> list[str]:
    """Return the relative paths of the Parquet parts or zarr files below `directory`."""
    return sorted(filter(_is_data_file, directory.list_tree()))


def _is_data_file(name: str) -> bool:
    return bool(PART_PATTERN.fullmatch(name) or ZARR_FILE_PATTERN.fullmatch(name))


def _is_immovable_directory(output: StoragePath) -> bool:
    if not output.is_local or not os.path.isdir(output.path):
        return False
    return _is_mount_point(output.path) or not os.access(output.parent.path, os.W_OK)


def _is_mount_point(path: str) -> bool:
    # ismount compares devices, so it misses a bind mount within one file system.
    mount_points = {partition.mountpoint for partition in psutil.disk_partitions(all=True)}
    return os.path.ismount(path) or path in mount_points
