"""The commit log that Spark Structured Streaming writes beside its output files."""

import json
import re
from urllib.parse import unquote

from dask_graphon.errors import InputError
from dask_graphon.readers.listing import FileEntry, is_hidden, list_files, map_requests
from dask_graphon.readers.tables.detection import SPARK_LOG_DIRECTORY
from dask_graphon.storage.path import StoragePath


def remove_uncommitted_files(files: list[FileEntry], table: StoragePath) -> list[FileEntry]:
    """Return `files` without those below `table` that its log does not list."""
    prefix = f"{table.path}/"
    listing = list_files(table)
    stored_paths = {file.path for file in listing if not is_hidden(file.path, table.path)}
    log_files = [file for file in listing if file.location.parent.name == SPARK_LOG_DIRECTORY]
    committed_paths = set()
    for url in _read_committed_urls(log_files, table):
        # The log has absolute URLs, which are stale if the table was moved.
        names = unquote(url).split("/")
        candidates = (prefix + "/".join(names[index:]) for index in range(len(names)))
        path = next((path for path in candidates if path in stored_paths), None)
        if path is None:
            raise InputError(
                f"{table.path} lacks {names[-1]}, which {SPARK_LOG_DIRECTORY} lists as committed. "
                "Write or copy it again."
            )
        committed_paths.add(path)
    uncommitted_paths = stored_paths - committed_paths
    return [file for file in files if file.path not in uncommitted_paths]


def _read_committed_urls(log_files: list[FileEntry], table: StoragePath) -> list[str]:
    batches = {}
    for file in log_files:
        match = re.fullmatch(r"(?P<index>[0-9]+)(\.compact)?", file.location.name)
        if match:
            batches[int(match["index"])] = file
    # A compacted batch repeats all earlier ones.
    compacted_indices = [index for index, file in batches.items() if file.path.endswith(".compact")]
    indices = range(max(compacted_indices, default=0), max(batches, default=-1) + 1)
    missing_indices = [index for index in indices if index not in batches]
    if missing_indices:
        raise InputError(f"{table.path}/{SPARK_LOG_DIRECTORY} lacks batch {missing_indices[0]}.")
    actions: dict[str, str] = {}
    for batch_actions in map_requests(_read_actions, [batches[index] for index in indices], table):
        actions |= batch_actions
    return [url for url, action in actions.items() if action == "add"]


def _read_actions(file: FileEntry) -> dict[str, str]:
    """Return the action of each URL in a batch: a version line, then one JSON object per line."""
    try:
        _, *lines = file.location.fs.cat_file(file.path).splitlines()
        records = [json.loads(line) for line in lines if line.strip()]
        return {record["path"]: record.get("action", "add") for record in records}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file.path} is not a valid Spark commit log ({error!r}).") from None
