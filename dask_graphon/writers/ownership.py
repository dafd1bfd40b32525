"""Checks that an existing output holds only data that this package wrote."""

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq

from dask_graphon.storage.path import StoragePath, is_system_entry
from dask_graphon.storage.zarr_metadata import METADATA_FILE_NAME
from dask_graphon.writers.csv_exports import is_csv_export

OWNERSHIP_MARKER = "written by dask-graphon"
REPORT_PREAMBLE = f"<!DOCTYPE html><!-- {OWNERSHIP_MARKER} -->"
STAGING_SUFFIX = ".unfinished"
PART_PATTERN = re.compile(r"part-\d{6,}\.parquet")
ZARR_FILE_PATTERN = re.compile(r"zarr\.json|c/\d+/0")
MAX_CONCURRENT_REQUESTS = 8
_ZARR_DIRECTORY_PATTERN = re.compile(r"c(/\d+)?")


def list_output_names(directory: StoragePath) -> list[str]:
    """Return the entries of an output directory, without staging data and system entries."""
    names = directory.list_names()
    return sorted(name for name in names if name != STAGING_SUFFIX and not is_system_entry(name))


def find_foreign_entry(
    output: StoragePath, new_columns: Sequence[str] | None
) -> StoragePath | None:
    """Return a file or directory at or below `output` that this package did not write.

    `new_columns` are the columns of the CSV file that would replace `output`, if known.
    """
    if not output.fs.isdir(output.path):
        return None if _is_replaceable_file(output, new_columns) else output
    names = list_output_names(output)
    if METADATA_FILE_NAME in names:
        return _find_foreign_zarr_entry(output)
    for name in names:
        if not PART_PATTERN.fullmatch(name):
            return output / name
    parts = [output / name for name in names]
    with ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS) as executor:
        results = executor.map(_is_replaceable_part, parts)
        for part, is_replaceable in zip(parts, results, strict=True):
            if not is_replaceable:
                return part
    return None


def _is_replaceable_file(file: StoragePath, new_columns: Sequence[str] | None) -> bool:
    with file.open_reader() as stream:
        prefix = stream.read(len(REPORT_PREAMBLE))
    # An empty file, such as one from mktemp, has no data to lose.
    return prefix in (b"", REPORT_PREAMBLE.encode()) or is_csv_export(file, new_columns)


def _is_replaceable_part(part: StoragePath) -> bool:
    info = part.fs.info(part.path)
    if info["type"] != "file" or info.get("islink"):
        return False
    if info["size"] == 0:
        return True
    try:
        with part.open_reader() as stream:
            return OWNERSHIP_MARKER.encode() in (pq.read_metadata(stream).metadata or {})
    except PermissionError:
        raise
    except pa.ArrowException, OSError:  # Arrow reports a corrupt footer as either
        return False


def _find_foreign_zarr_entry(array: StoragePath) -> StoragePath | None:
    metadata_file = array / METADATA_FILE_NAME
    try:
        metadata = json.loads(metadata_file.read_bytes())
        if metadata["attributes"] != {"about": OWNERSHIP_MARKER}:
            return metadata_file
    except ValueError, KeyError, TypeError, IsADirectoryError:
        return metadata_file
    patterns = {"file": ZARR_FILE_PATTERN, "directory": _ZARR_DIRECTORY_PATTERN}
    for name, entry_type in array.list_tree().items():
        if name.partition("/")[0] == STAGING_SUFFIX:
            continue
        if entry_type not in patterns or not patterns[entry_type].fullmatch(name):
            return array / name
    return None
