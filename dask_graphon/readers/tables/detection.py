"""Detection of tables whose log, not their directory listing, determines their rows."""

import re
from collections.abc import Iterable
from enum import StrEnum
from itertools import compress

from dask_graphon.readers.listing import list_ancestors, map_requests
from dask_graphon.storage.path import StoragePath


class TableFormat(StrEnum):
    """The formats in order of precedence, since a Delta table may also have Iceberg metadata."""

    DELTA = "Delta"
    HUDI = "Hudi"
    ICEBERG = "Iceberg"
    SPARK_STREAM = "Spark streaming"


ICEBERG_METADATA_PATTERN = r"[^/]*\.metadata\.json(?:\.gz)?"
SPARK_LOG_DIRECTORY = "_spark_metadata"
_MARKERS = {
    "_delta_log": TableFormat.DELTA,
    ".hoodie": TableFormat.HUDI,
    ".hoodie_partition_metadata": TableFormat.HUDI,
    "metadata": TableFormat.ICEBERG,
    SPARK_LOG_DIRECTORY: TableFormat.SPARK_STREAM,
}
_LOG_FILE_PATTERN = re.compile(
    rf"(?:^|/)(_delta_log|\.hoodie|\.hoodie_partition_metadata|{SPARK_LOG_DIRECTORY}"
    rf"|metadata(?=/{ICEBERG_METADATA_PATTERN}$))(?:/|$)"
)
# Directories between a table's root and its files: partitions, Iceberg's `data`, hash prefixes.
_INNER_DIRECTORY_PATTERN = re.compile(r".*=.*|data|[0-9-]+|\w\w")


def find_listed_tables(paths: Iterable[str]) -> dict[str, TableFormat]:
    """Return the format of each table root whose log files are among `paths`."""
    matches = filter(None, map(_LOG_FILE_PATTERN.search, paths))
    return _select_formats({(match.string[: match.start()], match[1]) for match in matches})


def find_enclosing_tables(location: StoragePath, paths: Iterable[str]) -> dict[str, TableFormat]:
    """Return the format of each table root above `paths`, on the file system of `location`."""
    directories = set()
    for path in paths:
        for directory in list_ancestors(path):
            name = directory.rpartition("/")[2]
            if name and "=" not in name:
                directories.add(directory)
            if not _INNER_DIRECTORY_PATTERN.fullmatch(name):
                break

    def has_marker(candidate: tuple[str, str]) -> bool:
        directory, name = candidate
        marker = location._replace(path=f"{directory}/{name}")
        try:
            if not marker.exists():
                return False
            if name != "metadata":
                return True
            return any(re.fullmatch(ICEBERG_METADATA_PATTERN, file) for file in marker.list_names())
        except PermissionError, NotADirectoryError:  # Access may be limited to the input's prefix.
            return False

    candidates = [(directory, name) for directory in directories for name in _MARKERS]
    results = map_requests(has_marker, candidates, location)
    return _select_formats(set(compress(candidates, results)))


def _select_formats(markers: set[tuple[str, str]]) -> dict[str, TableFormat]:
    """Return the format with the highest precedence for each directory in (directory, marker)."""
    formats: dict[str, TableFormat] = {}
    for name, table_format in _MARKERS.items():
        for directory in sorted(directory for directory, marker in markers if marker == name):
            formats.setdefault(directory, table_format)
    return formats
