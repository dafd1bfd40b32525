"""File systems other than the local one and S3: SFTP, archives and Arrow's."""

import importlib
import zipfile

import pandas as pd
import pyarrow.fs
import pytest
from fsspec.implementations.arrow import ArrowFSWrapper, HadoopFileSystem

import dask_graphon as dg
from dask_graphon.cli.main import main
from dask_graphon.errors import InputError
from dask_graphon.runtime.context import create_context
from dask_graphon.runtime.table_output import write_table
from dask_graphon.storage import objects
from dask_graphon.storage.path import check_no_overlap, resolve_path
from tests.helpers.sftp_server import PASSWORD, serve_sftp

GRAPH = dg.BlockModel(100, 5, 2)


class LocalHadoopFileSystem(ArrowFSWrapper):
    """The wrapper behind hdfs://, around local files instead of a Hadoop cluster."""

    protocol = "hdfs"

    def __init__(self, **options):
        super().__init__(pyarrow.fs.LocalFileSystem(), **options)

    @staticmethod
    def _get_kwargs_from_urls(url):
        return HadoopFileSystem._get_kwargs_from_urls(url)


@pytest.fixture(params=["sftp", "hdfs"])
def root_url(request, tmp_path, monkeypatch):
    """Yield a URL that refers to `tmp_path`."""
    if request.param == "sftp":
        with serve_sftp(tmp_path) as url:
            yield url
    else:
        registry = importlib.import_module("fsspec.registry")._registry
        monkeypatch.setitem(registry, "hdfs", LocalHadoopFileSystem)
        yield f"hdfs://127.0.0.1:8020{tmp_path}"


def test_commands_read_and_replace_remote_files(root_url, tmp_path):
    for command_template in (
        "sample {0}/edges.zarr --nodes 100 --degree 5 --blocks 2",
        "sample {0}/edges --nodes 100 --degree 5 --blocks 2",
        "fit {0}/edges {0}/a/model --scratch {0}/scratch --method usvt",
        "export {0}/a/model {0}/links.csv --best 9",
        "export {0}/a/model {0}/links.csv --best 5 --overwrite",
        "export {0}/a/model {0}/links --best 9",
        "export {0}/a/model {0}/links --best 5 --overwrite",
        "ingest {0}/links.csv {0}/a/model --overwrite",
    ):
        assert main(command_template.format(root_url).split()) == 0
    expected = dg.USVT().fit(tmp_path / "edges").best_links(5).compute()
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "links"), expected)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "links.csv"), expected, check_dtype=False)
    assert dg.open_graph(f"{root_url}/a/model").n_edges == 5
    assert not list(tmp_path.rglob(".*"))
    assert not list((tmp_path / "scratch").iterdir())


def test_url_keeps_its_host(root_url):
    location = resolve_path(f"{root_url}/out")
    assert location.url == f"{root_url}/out"
    assert "127.0.0.1:" in location.public_url
    assert PASSWORD not in location.public_url


@pytest.mark.parametrize("member", ["edges.csv", "parts", "parts/*.parquet"])
def test_edges_are_read_from_an_archive(tmp_path, member):
    with zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("edges.csv", GRAPH.table().to_csv(index=False))
        archive.writestr("parts/0.parquet", GRAPH.table().to_parquet())
    url = f"zip://{member}::{tmp_path}/data.zip"
    assert resolve_path(url).url == url
    assert main(["ingest", url, str(tmp_path / "graph")]) == 0
    assert dg.open_graph(tmp_path / "graph").n_edges == len(GRAPH.edges())
    with pytest.raises(InputError, match="overlaps"):
        check_no_overlap(resolve_path(tmp_path), [resolve_path(url)])
    with pytest.raises(InputError, match="read-only"):
        GRAPH.write(f"zip://out::{tmp_path}/data.zip")


@pytest.mark.parametrize("byte_count", [3, objects.MIN_PART_BYTES + 1])
def test_write_is_atomic_if_the_backend_ignores_autocommit(tmp_path, monkeypatch, byte_count):
    target = resolve_path(f"memory://{tmp_path.name}/target")
    open_file = type(target.fs)._open

    def open_with_autocommit(filesystem, path, **options):
        return open_file(filesystem, path, **options | {"autocommit": True})

    monkeypatch.setattr(type(target.fs), "_open", open_with_autocommit)
    target.write(b"old")
    with pytest.raises(OSError, match="injected"), target.open_writer() as stream:
        stream.write(bytes(byte_count))
        raise OSError("injected fault")
    assert target.read_bytes() == b"old"
    target.write(bytes(byte_count))
    assert target.read_bytes() == bytes(byte_count)
    assert target.parent.list_names() == ["target"]
    target.parent.remove()


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_output_can_be_at_the_root_of_a_file_system(tmp_path, suffix):
    location = resolve_path(f"memory://{tmp_path.name}{suffix}")
    table = pyarrow.table({"node": [1], "community": [0]})
    for overwrite in (False, True):
        write_table(create_context(), lambda _: [table], [0], location, overwrite)
    assert location.fs.isfile(location.path) == (suffix == ".csv")
    location.remove()
