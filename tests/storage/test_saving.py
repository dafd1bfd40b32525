"""Saving, replacing and reopening the stores of graphs and models."""

import gc
import pickle
import shutil
import subprocess
import sys
from pathlib import PurePosixPath

import dask
import numpy as np
import pytest
import zarr

import dask_graphon as dg
from dask_graphon.storage.path import StoragePath, resolve_path
from dask_graphon.storage.store import write_store
from dask_graphon.writers.atomic_output import stage_output
from tests.helpers.reference import read_stored_edges

PICKLING_PROGRAM = """
import pickle
import sys
import dask_graphon as dg

graph = dg.read_edges([(1, 5), (5, 9)])
model = dg.USVT().fit(graph)
sys.stdout.buffer.write(pickle.dumps((graph, model)))
"""


def list_rows(table):
    return table.compute().values.tolist()


def assert_same_predictions(actual_model, expected_model):
    assert actual_model.probability("n1", "n2") == expected_model.probability("n1", "n2")
    assert list_rows(actual_model.top_links(3)) == list_rows(expected_model.top_links(3))


def test_saved_model_is_self_contained(tmp_path, model, string_edges):
    dg.read_edges(string_edges, store=tmp_path / "graph")
    dg.USVT().fit(tmp_path / "graph").save(tmp_path / "model")
    shutil.rmtree(tmp_path / "graph")
    moved_store = (tmp_path / "model").rename(tmp_path / "moved")
    loaded_model = dg.load(moved_store)
    assert_same_predictions(loaded_model, model)
    assert loaded_model.get_params() == model.get_params()


def test_zarr_library_reads_a_saved_model(tmp_path, model, string_edges):
    model.save(tmp_path)
    root = zarr.open_group(tmp_path, mode="r")
    group_names = root.attrs["dask_graphon"]["folders"]
    model_group = root[group_names["model"]]
    np.testing.assert_array_equal(model_group["factors"][:], model.embedding_.compute())
    graph_group = root[group_names["graph"]]
    tiles = [array for name, array in graph_group.arrays() if name.endswith("indices")]
    assert sum(len(tile[:]) for tile in tiles) == 2 * len(string_edges)


def test_single_query_reads_two_chunks_for_each_node(tmp_path, monkeypatch):
    edges = dg.BlockModel(150_000, 10, 2, mixing=0.05).edges() * 3
    dg.USVT().fit(edges).save(tmp_path)
    opened_paths = []
    open_reader = StoragePath.open_reader

    def record_and_open_reader(location):
        opened_paths.append(PurePosixPath(location.path))
        return open_reader(location)

    monkeypatch.setattr(StoragePath, "open_reader", record_and_open_reader)
    assert dg.load(tmp_path).probability(3, 449_997) >= 0
    array_names = [path.parent.name for path in opened_paths if path.name.startswith("c.")]
    array_prefixes = sorted(name.partition("-")[0] for name in array_names)
    assert array_prefixes == ["factors", "factors", "ids", "ids"]


def test_existing_store_requires_overwrite(tmp_path, model):
    model.save(tmp_path / "model")
    with pytest.raises(FileExistsError, match="--overwrite"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize("target", ["documents", "documents/notes.txt"])
def test_overwrite_does_not_replace_user_files(tmp_path, model, target):
    user_file = tmp_path / "documents" / "notes.txt"
    user_file.parent.mkdir()
    user_file.write_text("user data")
    with pytest.raises(FileExistsError, match="not a dask-graphon store"):
        model.save(tmp_path / target, overwrite=True)
    assert user_file.read_text() == "user data"


def test_failed_overwrite_keeps_the_old_store(tmp_path, integer_edges):
    dg.read_edges(integer_edges, store=tmp_path)
    original_paths = sorted(tmp_path.rglob("*"))
    with pytest.raises(ValueError, match="self loops"):
        dg.read_edges([(1, 1)], store=tmp_path, overwrite=True)
    assert sorted(tmp_path.rglob("*")) == original_paths
    assert dg.open_graph(tmp_path).n_edges == len(integer_edges)


def test_interrupt_after_the_manifest_keeps_the_new_store(tmp_path, monkeypatch, integer_edges):
    dg.read_edges(integer_edges, store=tmp_path)
    write = StoragePath.write

    def write_and_interrupt(location, data):
        write(location, data)
        if location.path == str(tmp_path / "zarr.json"):
            raise KeyboardInterrupt

    monkeypatch.setattr(StoragePath, "write", write_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        dg.read_edges([(1, 2)], store=tmp_path, overwrite=True)
    assert read_stored_edges(dg.open_graph(tmp_path)) == [(1, 2), (2, 1)]


def test_store_refuses_a_second_writer(tmp_path, model):
    store = tmp_path / "model"
    with write_store(resolve_path(store)), pytest.raises(FileExistsError, match="is writing"):
        model.save(store, overwrite=True)


def test_table_output_refuses_a_second_writer(tmp_path):
    with stage_output(resolve_path(tmp_path / "edges"), overwrite=False) as output:
        with pytest.raises(FileExistsError, match="is writing"):
            dg.BlockModel(100).write(tmp_path / "edges", overwrite=True)
        output.make_directory()


def test_model_can_replace_the_store_that_it_was_loaded_from(tmp_path, model):
    model.save(tmp_path)
    loaded_model = dg.load(tmp_path)
    loaded_model.save(tmp_path, overwrite=True)
    for actual_model in (loaded_model, dg.load(tmp_path)):
        assert_same_predictions(actual_model, model)
        assert actual_model.summary() == model.summary()
    assert len(list(tmp_path.iterdir())) == 3  # The manifest, one graph and one model.


def test_model_cannot_replace_the_graph_that_it_was_fitted_to(tmp_path, integer_edges):
    graph = dg.read_edges(integer_edges, store=tmp_path)
    with pytest.raises(ValueError, match="overlaps the input"):
        dg.USVT().fit(graph).save(tmp_path, overwrite=True)


def test_query_fails_if_the_store_was_replaced_after_loading(tmp_path, model):
    model.save(tmp_path)
    stale_model = dg.load(tmp_path)
    dg.USVT().fit([("n1", "n2")]).save(tmp_path, overwrite=True)
    with pytest.raises(ValueError, match="open it again"):
        stale_model.probability("n1", "n2")


def test_pickles_load_after_their_process_has_exited():
    pickled_objects = subprocess.check_output([sys.executable, "-c", PICKLING_PROGRAM])
    graph, unpickled_model = pickle.loads(pickled_objects)
    expected_rows = list_rows(dg.USVT().fit(graph).top_links())
    assert expected_rows
    assert list_rows(unpickled_model.top_links()) == expected_rows


def test_scratch_data_is_removed_with_its_last_reference(tmp_path, integer_edges):
    with dask.config.set({"graphon.scratch": str(tmp_path)}):
        links = dg.USVT().fit(integer_edges).top_links(2)
    gc.collect()
    assert len(links.compute()) == 2 * 400
    del links
    gc.collect()
    assert not list(tmp_path.iterdir())
