"""Edges in zarr arrays, including arrays with omitted, lost or truncated chunks."""

import numpy as np
import pytest
import zarr

from dask_graphon.errors import InputError
from tests.helpers.input_files import read_rows

ZARR_LAYOUTS = [
    {"zarr_format": 2},
    {"zarr_format": 2, "fill_value": None},
    {"zarr_format": 3},
    {"shards": (20, 1)},
]
SORTED_EDGES = np.column_stack([np.r_[[0] * 25, 1:36], np.arange(100, 160)])


@pytest.mark.parametrize("layout", ZARR_LAYOUTS, ids=str)
def test_zarr_omitted_chunks_of_sorted_ids_are_read(tmp_path, layout):
    zarr.create_array(tmp_path, data=SORTED_EDGES, chunks=(10, 1), **layout)
    assert read_rows(tmp_path) == list(map(tuple, SORTED_EDGES.tolist()))


@pytest.mark.parametrize("layout", ZARR_LAYOUTS, ids=str)
@pytest.mark.parametrize("written", [slice(0, 50), slice(30, 60), slice(0, 0)], ids=str)
def test_zarr_lost_chunk_is_an_error(tmp_path, layout, written):
    array = zarr.create_array(tmp_path, shape=(60, 2), dtype="i8", chunks=(10, 1), **layout)
    array[:, 1] = SORTED_EDGES[:, 1]
    array[written, 0] = SORTED_EDGES[written, 0]
    with pytest.raises(InputError, match="no stored chunk for rows"):
        read_rows(tmp_path)


def test_zarr_fill_run_may_end_at_a_chunk_boundary(tmp_path):
    edges = np.column_stack([np.repeat([0, 1, 2], 10), np.tile(np.arange(10, 20), 3)])
    zarr.create_array(tmp_path / "valid", data=edges, chunks=(10, 1))
    assert read_rows(tmp_path / "valid") == list(map(tuple, edges.tolist()))
    edges = np.column_stack([np.repeat([1, 2], 15), np.tile(np.arange(10, 25), 2)])
    zarr.create_array(tmp_path / "lost", data=edges, chunks=(10, 1))
    (tmp_path / "lost" / "c" / "0" / "0").unlink()
    with pytest.raises(InputError, match="no stored chunk for rows 0 to 9"):
        read_rows(tmp_path / "lost")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_zarr_lost_chunk_of_strings_is_an_error(tmp_path, zarr_format):
    group = zarr.create_group(tmp_path, zarr_format=zarr_format)
    for name in ("src", "dst"):
        group.create_array(name, shape=(4,), chunks=(2,), dtype=str)[:2] = ["a", name]
    with pytest.raises(InputError, match="src has no stored chunk for rows 2 to 3"):
        read_rows(tmp_path)


@pytest.mark.parametrize("size", [0, 9])
@pytest.mark.parametrize("name", ["src/c/0", "src/zarr.json"])
@pytest.mark.parametrize(
    "layout",
    [{}, {"shards": (20,)}, {"compressors": zarr.codecs.GzipCodec()}],
)
def test_truncated_zarr_is_an_input_error(tmp_path, layout, name, size):
    group = zarr.create_group(tmp_path)
    for column in ("src", "dst"):
        group.create_array(column, data=np.arange(1, 41), chunks=(10,), **layout)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:size])
    with pytest.raises(InputError):
        read_rows(tmp_path)


def test_rectilinear_zarr_is_an_input_error(tmp_path):
    with zarr.config.set({"array.rectilinear_chunks": True}):
        zarr.create_array(tmp_path, shape=(60, 2), dtype="i8", chunks=[[10, 50], [2]])
        with pytest.raises(InputError, match="regular chunks"):
            read_rows(tmp_path)
    with pytest.raises(InputError, match="regular chunks"):
        read_rows(tmp_path)
