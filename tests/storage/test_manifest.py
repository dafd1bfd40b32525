"""A manifest with a valid checksum can still be wrong, for example if another program wrote it."""

import json
import re
import shutil
from pathlib import Path

import pytest
import zarr

import dask_graphon as dg
from dask_graphon.errors import StoreError
from dask_graphon.storage.zarr_metadata import serialize_with_checksum
from tests.helpers.paths import STORES_DIRECTORY

FORMAT_2_DIRECTORY = STORES_DIRECTORY / "format-2"
DELETED = object()


def copy_store(name, tmp_path):
    return Path(shutil.copytree(FORMAT_2_DIRECTORY / name, tmp_path / "stores" / name))


def edit_metadata(path, key_path, value):
    """Set or delete the entry at the dotted `key_path`, and recompute the checksum."""
    metadata = json.loads(path.read_text())
    *parent_keys, last_key = [int(key) if key.isdigit() else key for key in key_path.split(".")]
    container = metadata
    for key in parent_keys:
        container = container[key]
    if value is DELETED:
        del container[last_key]
    else:
        container[last_key] = value
    path.write_bytes(serialize_with_checksum(metadata))


def edit_manifest(store, key_path, value):
    edit_metadata(store / "zarr.json", f"attributes.dask_graphon.{key_path}", value)


@pytest.mark.parametrize("name", ["../../outside", "/outside", "a/b", "..", "", "a\\b", "C:a", 1])
@pytest.mark.parametrize(
    "key_path",
    ["folders.graph", "folders.model", "model.arrays.1", "graph.id_pages.0.name"],
)
def test_names_must_stay_inside_the_store(tmp_path, key_path, name):
    store = copy_store("weighted", tmp_path)
    edit_manifest(store, key_path, name)
    displayed_key = re.sub(r"\.(\d+)", r"[\1]", key_path)
    reason = "must be a name inside the store" if isinstance(name, str) else "has the wrong type"
    with pytest.raises(StoreError, match=re.escape(f"invalid: {displayed_key} {reason}")):
        dg.load(store).save(tmp_path / "copy")
    assert [path.name for path in tmp_path.iterdir()] == ["stores"]


@pytest.mark.parametrize(
    ("name", "key_path", "value", "message"),
    [
        ("weighted", "folders", DELETED, "folders is missing"),
        ("weighted", "folders.model", DELETED, "folders.model is missing"),
        ("weighted", "graph", [], "graph has the wrong type"),
        ("weighted", "graph.kind", ["directed"], "graph.kind has the wrong type"),
        ("weighted", "graph.kind", "directed", "graph.target_tiles is missing"),
        ("weighted", "graph.n_nodes", 31, "graph.n_nodes is 31, but there are 30 ids"),
        ("weighted", "graph.n_edges", "435", "graph.n_edges has the wrong type"),
        ("weighted", "graph.n_edges", -1, "graph.n_edges has the wrong type or value"),
        ("weighted", "graph.id_pages.0.first", "a", "graph.id_pages[0] must have first and last"),
        ("weighted", "graph.tiles.group_bits", DELETED, "graph.tiles.group_bits is missing"),
        ("weighted", "graph.tiles.row_bounds", [0, 3000], "graph.tiles.row_bounds must ascend"),
        ("weighted", "graph.tiles.block_entries", [], "graph.tiles.block_entries must have"),
        ("weighted", "model", DELETED, "model is missing"),
        ("weighted", "model", [], "model has the wrong type"),
        ("weighted", "model.method", "other", "model.method has the wrong type or value"),
        ("weighted", "model.eigenvalues", [1.0], "model.eigenvalues must have length"),
        ("weighted", "model.rho", float("inf"), "model.rho is not a finite number"),
        ("links", "model.hub", DELETED, "model.hub is missing"),
        ("labels", "graph.class_counts", [1], "graph.class_counts must have length"),
        ("labels", "graph.n_conflicts", DELETED, "graph.n_conflicts is missing"),
        ("paper", "model.eps", DELETED, "model.eps is missing"),
    ],
)
def test_invalid_manifest_error_names_the_key(tmp_path, name, key_path, value, message):
    store = copy_store(name, tmp_path)
    edit_manifest(store, key_path, value)
    with pytest.raises(StoreError, match=re.escape(f"invalid: {message}")):
        dg.load(store)


def test_rank_must_match_the_stored_factors(tmp_path):
    store = copy_store("labels", tmp_path)
    edit_manifest(store, "model.rank", 9)
    with pytest.raises(StoreError, match=r"factors has shape \(30, 4\)"):
        dg.load(store)


@pytest.mark.parametrize(
    ("key_path", "value"),
    [("shape", [3, 2]), ("shape", "30"), ("chunk_grid", DELETED), ("data_type", "object")],
)
def test_invalid_array_metadata_raises_store_error(tmp_path, key_path, value):
    store = copy_store("weighted", tmp_path)
    edit_metadata(next(store.glob("model-*/factors/zarr.json")), key_path, value)
    with pytest.raises(StoreError, match="factors"):
        dg.load(store)


def test_unknown_keys_are_ignored(tmp_path):
    store = copy_store("weighted", tmp_path)
    for key_path in ("extra", "folders.extra", "graph.extra", "model.extra"):
        edit_manifest(store, key_path, "../value")
    original_model = dg.load(FORMAT_2_DIRECTORY / "weighted")
    assert dg.load(store).probability(0, 2) == original_model.probability(0, 2)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_store_survives_consolidation(tmp_path):
    store = copy_store("weighted", tmp_path)
    zarr.consolidate_metadata(store)
    original_model = dg.load(FORMAT_2_DIRECTORY / "weighted")
    assert dg.load(store).probability(0, 2) == original_model.probability(0, 2)
    dg.load(FORMAT_2_DIRECTORY / "links").save(store, overwrite=True)
    root = zarr.open_group(store, mode="r")
    assert set(root.group_keys()) == set(root.attrs["dask_graphon"]["folders"].values())
