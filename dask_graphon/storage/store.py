"""Graph and model stores: a zarr group whose attributes, written last, are the manifest.

Arrays are in subgroups with random names. A new version is built beside the old one and replaces it
with one write, so a reader of the old version gets an error and never a mix of the two.
"""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, cast

from dask_graphon.errors import MissingInputError, OutputExistsError, StoreError
from dask_graphon.storage.locking import LOCK_FILE_NAME, lock_output
from dask_graphon.storage.manifest import (
    FORMAT_VERSION,
    MANIFEST_ATTRIBUTE,
    ArrayName,
    GraphMetadata,
    GroupNames,
    Manifest,
    ModelMetadata,
    encode_metadata,
    get_array_name,
    get_format_version,
    get_group_names,
)
from dask_graphon.storage.path import (
    StoragePath,
    check_writable,
    copy_permissions,
    is_system_entry,
    make_exists_error,
)
from dask_graphon.storage.validation import read_manifest
from dask_graphon.storage.zarr_array import ZarrGroup
from dask_graphon.storage.zarr_metadata import (
    DAMAGE_ADVICE,
    METADATA_FILE_NAME,
    has_valid_checksum,
    serialize_group_metadata,
)

_OWN_ENTRY_PATTERN = re.compile(r"(graph|model)-[0-9a-f]{16}|\.writing-[0-9a-f]{32}")
_SUBGROUP_ENTRY_PATTERNS = {
    "directory": re.compile(r"[\w-]+"),
    "file": re.compile(r"zarr\.json|[\w-]+/(zarr\.json|c\.\d+(\.0)*)"),
}


@dataclass(frozen=True)
class StoreGroup[Metadata]:
    """A graph or a model: its metadata, and the group that holds its arrays."""

    metadata: Metadata
    group: ZarrGroup


type StoredGraph = StoreGroup[GraphMetadata]
type StoredModel = StoreGroup[ModelMetadata]


def create_group(parent: StoragePath, name: str, lease: object = None) -> ZarrGroup:
    """Create an empty subgroup, whose name is `name` and a random suffix."""
    location = (parent / f"{name}-{uuid.uuid4().hex[:16]}").make_directory()
    (location / METADATA_FILE_NAME).write(serialize_group_metadata({}))
    return ZarrGroup(location, lease)


def is_store(location: StoragePath) -> bool:
    """Return whether `location` is a dask-graphon store, finished or not."""
    if _read_root_metadata(location) is not None:
        return True
    is_directory = location.fs.isdir(location.path)
    return is_directory and any(map(_OWN_ENTRY_PATTERN.fullmatch, location.list_names()))


def open_store(location: StoragePath) -> tuple[StoredGraph, StoredModel | None]:
    """Return a store's graph, and its model if it has one."""
    return _open_groups(location, "graph", "ingest")


def open_model_store(location: StoragePath) -> tuple[StoredGraph, StoredModel]:
    graph, model = _open_groups(location, "model", "fit")
    if model is None:
        raise StoreError(
            f"{location.path} holds a graph but no model. Fit one with `dask-graphon fit`."
        )
    _check_factor_shapes(graph.metadata, model)
    return graph, model


def _open_groups(
    location: StoragePath, expected_content: str, command: str
) -> tuple[StoredGraph, StoredModel | None]:
    root_metadata = _read_root_metadata(location)
    path = location.path
    if root_metadata is None and not location.exists():
        raise MissingInputError(
            f"There is nothing at {path}. "
            f"Check the path, or create it with `dask-graphon {command}`."
        )
    if root_metadata is None:
        raise StoreError(
            f"{path} is not a finished dask-graphon {expected_content}. "
            f"Create one with `dask-graphon {command}`."
        )
    stored_manifest = root_metadata["attributes"][MANIFEST_ATTRIBUTE]
    format_version = get_format_version(stored_manifest)
    if format_version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has store format {format_version}, and this dask-graphon reads up to "
            f"{FORMAT_VERSION}. Upgrade dask-graphon."
        )
    if not has_valid_checksum(root_metadata):
        raise StoreError(f"The manifest of {path} fails its checksum. {DAMAGE_ADVICE}")
    manifest = read_manifest(stored_manifest, path)
    graph = StoreGroup(manifest.graph, ZarrGroup(location / manifest.group_names.graph))
    if manifest.group_names.model is None:
        return graph, None
    model_group = ZarrGroup(location / manifest.group_names.model)
    return graph, StoreGroup(cast(ModelMetadata, manifest.model), model_group)


def _read_root_metadata(location: StoragePath) -> dict[str, Any] | None:
    """Return the root zarr.json, if it holds a manifest."""
    missing_errors = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
    with suppress(*missing_errors, ValueError, KeyError, TypeError):
        metadata: dict[str, Any] = json.loads((location / METADATA_FILE_NAME).read_bytes())
        if get_format_version(metadata["attributes"][MANIFEST_ATTRIBUTE]) >= 1:
            return metadata
    return None


def _check_factor_shapes(graph: GraphMetadata, model: StoredModel) -> None:
    """Compiled kernels index the factors without bounds checks, so their shapes must be right."""
    for side, tiles in graph.tiles.items():
        expected_shape = (tiles.row_bounds[-1], max(model.metadata.rank, 1))
        factors = model.group.open(get_array_name(ArrayName.FACTORS, side))
        if factors.shape != expected_shape:
            raise StoreError(
                f"The array {(model.group.location / factors.name).path} has shape "
                f"{factors.shape}, but the manifest implies {expected_shape}. {DAMAGE_ADVICE}"
            )


def check_store_path(location: StoragePath, overwrite: bool) -> list[str]:
    """Raise if writing a store would lose data. Return the entries that it would replace."""
    location = location.uncached
    check_writable(location)
    if not location.exists():
        return []
    is_directory = location.fs.isdir(location.path)
    names = location.list_names() if is_directory else []
    own_names = [name for name in names if _OWN_ENTRY_PATTERN.fullmatch(name)]
    known_names = {LOCK_FILE_NAME, *own_names, *filter(is_system_entry, names)}
    other_names = [name for name in names if name not in known_names]
    is_unfinished = is_directory and not other_names  # empty, or left by a killed run
    has_damaged_manifest = bool(own_names) and other_names == [METADATA_FILE_NAME]
    if not (is_unfinished or has_damaged_manifest or _read_root_metadata(location)):
        problem = f"{location.path} exists and is not a dask-graphon store."
        raise OutputExistsError(f"{problem} Choose another path, or remove it.")
    for name in own_names:
        if not is_system_entry(name):
            _check_subgroup(location / name)
    if not is_unfinished and not overwrite:
        raise make_exists_error(location)
    return own_names


def _check_subgroup(subgroup: StoragePath) -> None:
    """Raise OutputExistsError if removing `subgroup` would delete an entry that is not ours."""
    if not subgroup.fs.isdir(subgroup.path):
        raise _make_foreign_entry_error(subgroup)
    for name, entry_type in subgroup.list_tree().items():
        pattern = _SUBGROUP_ENTRY_PATTERNS.get(entry_type)
        if pattern is None or not pattern.fullmatch(name):
            raise _make_foreign_entry_error(subgroup / name)


def _make_foreign_entry_error(entry: StoragePath) -> OutputExistsError:
    problem = f"The store holds {entry.path}, which dask-graphon did not write."
    return OutputExistsError(f"{problem} Choose another path, or move it out.")


class StoreWriter:
    """A new version of a store. Fill its groups, and then `publish` their metadata."""

    def __init__(self, location: StoragePath, replaced_names: list[str]) -> None:
        self._location = location
        self._replaced_names = replaced_names
        self._is_write_pending = False
        self._new_groups: list[ZarrGroup] = []
        self._group_names: GroupNames | None = None

    def create_group(self, name: str) -> ZarrGroup:
        """`name` is "graph" or "model"."""
        self._new_groups.append(create_group(self._location, name))
        return self._new_groups[-1]

    def publish(self, graph: StoredGraph, model: StoredModel | None = None) -> None:
        """Write the manifest, which replaces the previous version."""
        self._prepare_replacement()
        model_name = model.group.location.name if model else None
        self._group_names = GroupNames(graph.group.location.name, model_name)
        model_metadata = model.metadata if model else None
        manifest = Manifest(FORMAT_VERSION, self._group_names, graph.metadata, model_metadata)
        content = serialize_group_metadata({MANIFEST_ATTRIBUTE: encode_metadata(manifest)})
        self._is_write_pending = not self._location.is_local
        (self._location / METADATA_FILE_NAME).write(content)

    def remove_obsolete_groups(self) -> None:
        # An error can follow a successful write, so the manifest decides which version to remove.
        if self._is_published():
            obsolete_names = self._replaced_names
        elif self._is_write_pending:  # the server may yet complete the request, so both are kept
            obsolete_names = []
        else:
            obsolete_names = [group.location.name for group in self._new_groups]
        for name in obsolete_names:
            (self._location / name).remove()

    def _is_published(self) -> bool:
        root_metadata = _read_root_metadata(self._location)
        if root_metadata is None or self._group_names is None:
            return False
        published_names = get_group_names(root_metadata["attributes"][MANIFEST_ATTRIBUTE])
        return bool(published_names == encode_metadata(self._group_names))

    def _prepare_replacement(self) -> None:
        """Check the old subgroups for files added meanwhile, and inherit their permissions."""
        for name in self._replaced_names:
            subgroup = self._location / name
            if is_system_entry(name) or not subgroup.exists():
                continue
            _check_subgroup(subgroup)
            for group in self._new_groups:
                if group.location.name.partition("-")[0] == name.partition("-")[0]:
                    copy_permissions(subgroup, group.location)


@contextmanager
def write_store(location: StoragePath, overwrite: bool = False) -> Iterator[StoreWriter]:
    """Yield a writer. Until it publishes, any previous version of the store is unchanged."""
    location = location.uncached
    check_store_path(location, overwrite)
    with lock_output(location, location, keep_directory=location.exists()):
        writer = StoreWriter(location, check_store_path(location, overwrite))
        try:
            yield writer
        finally:
            writer.remove_obsolete_groups()
