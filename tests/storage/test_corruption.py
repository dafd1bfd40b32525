"""Corrupt, unfinished and unsupported stores raise errors instead of returning wrong results."""

import json

import pytest

import dask_graphon as dg


def delete_file(path):
    path.unlink()


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:-9])


def flip_first_bit(path):
    content = bytearray(path.read_bytes())
    content[0] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("array_name", ["factors", "tile-0-0-indices", "ids-0-0-utf8"])
@pytest.mark.parametrize("corrupt_file", [delete_file, truncate_file, flip_first_bit])
def test_corrupt_chunk_error_names_the_array(tmp_path, model, array_name, corrupt_file):
    model.save(tmp_path)
    corrupt_file(next(tmp_path.glob(f"*/{array_name}/c.*")))
    with pytest.raises(dg.GraphonError, match=array_name):
        dg.load(tmp_path).top_links().compute()


@pytest.mark.parametrize(
    ("file_pattern", "old_text", "new_text"),
    [
        ("zarr.json", '"n_nodes": 400', '"n_nodes": 300'),
        ("*/factors/zarr.json", "float32", "int32"),
    ],
)
def test_edited_metadata_is_detected(tmp_path, model, file_pattern, old_text, new_text):
    model.save(tmp_path)
    path = next(tmp_path.glob(file_pattern))
    path.write_text(path.read_text().replace(old_text, new_text))
    with pytest.raises(dg.GraphonError, match="damaged"):
        dg.load(tmp_path)


def test_graph_store_does_not_load_as_a_model(tmp_path, integer_edges):
    dg.read_edges(integer_edges, store=tmp_path)
    with pytest.raises(ValueError, match="no model"):
        dg.load(tmp_path)


def test_unknown_format_version_is_refused(tmp_path, integer_edges):
    dg.read_edges(integer_edges, store=tmp_path)
    manifest_path = tmp_path / "zarr.json"
    manifest = json.loads(manifest_path.read_text())
    manifest["attributes"]["dask_graphon"]["format"] = 99
    manifest_path.write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="format 99"):
        dg.open_graph(tmp_path)


def test_store_without_a_manifest_is_refused(tmp_path, integer_edges):
    dg.read_edges(integer_edges, store=tmp_path)
    (tmp_path / "zarr.json").unlink()
    with pytest.raises(ValueError, match="not a finished"):
        dg.open_graph(tmp_path)
