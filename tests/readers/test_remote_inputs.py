"""Inputs on other file systems: zip archives, SFTP, Arrow's wrapper and S3."""

import zipfile

import deltalake
import fsspec
import numpy as np
import pytest
import zarr
from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow.fs import LocalFileSystem
from s3fs import S3FileSystem

from dask_graphon.readers import parquet
from dask_graphon.readers.discovery import open_file_partitions
from dask_graphon.readers.schema import EdgeSchema
from tests.helpers.input_files import EDGE_ROWS, EDGE_TABLE, read_rows, write_parquet
from tests.helpers.sftp_server import serve_sftp


@pytest.fixture
def input_directory(tmp_path):
    """Return a directory with the same edges in several formats."""
    directory = tmp_path / "inputs"
    write_parquet(directory / "table" / "a.parquet")
    zarr.create_array(directory / "edges.zarr", data=np.array(EDGE_ROWS))
    group = zarr.create_group(directory / "group.zarr")
    for name in EDGE_TABLE.column_names:
        group.create_array(name, data=EDGE_TABLE[name].to_numpy(), chunks=(1,), shards=(2,))
    (directory / "edges.csv").write_text("1,4\n2,5\n3,6\n")
    (directory / "edges.adjlist").write_text("1 4\n2 5\n3 6\n")
    return directory


INPUT_NAMES = [
    "table",
    "table/*",
    "table/a.parquet",
    "edges.zarr",
    "group.zarr",
    "edges.csv",
    "edges.adjlist",
]


@pytest.mark.parametrize("name", INPUT_NAMES)
def test_inputs_are_read_from_a_zip_archive(tmp_path, input_directory, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in input_directory.rglob("*"):
            archive.write(path, path.relative_to(input_directory))
    assert read_rows(f"zip://{name}::{tmp_path}/a.zip") == EDGE_ROWS


def test_inputs_are_read_over_sftp(input_directory):
    with serve_sftp(input_directory) as url:
        for name in INPUT_NAMES:
            assert read_rows(f"{url}/{name}") == EDGE_ROWS


class ArrowLocalFileSystem(ArrowFSWrapper):
    """The wrapper that serves hdfs://, over local files."""

    protocol = "arrowinput"

    def __init__(self, **options):
        super().__init__(LocalFileSystem(), **options)


@pytest.mark.parametrize("name", INPUT_NAMES)
def test_inputs_are_read_through_the_arrow_wrapper(input_directory, name):
    fsspec.register_implementation("arrowinput", ArrowLocalFileSystem, clobber=True)
    assert read_rows(f"arrowinput://{input_directory}/{name}") == EDGE_ROWS


@pytest.mark.parametrize("prefix", ["s3://", "filecache::s3://"])
def test_s3_directory_markers_are_ignored(minio_bucket, input_directory, monkeypatch, prefix):
    filesystem, bucket = minio_bucket
    monkeypatch.setattr(parquet, "MAX_SINGLE_REQUEST_BYTES", 0)
    filesystem.put(f"{input_directory}/", bucket, recursive=True)
    for key in ("table/", "table/day=1/", "table/old_$folder$", "table/_SUCCESS", "table/DONE"):
        filesystem.call_s3("put_object", Bucket=bucket, Key=key, Body=b"")
    for name in INPUT_NAMES:
        assert read_rows(f"{prefix}{bucket}/{name}") == EDGE_ROWS


def test_delta_table_is_read_from_s3(minio_bucket, tmp_path):
    filesystem, bucket = minio_bucket
    deltalake.write_deltalake(tmp_path, EDGE_TABLE)
    filesystem.put(f"{tmp_path}/", f"{bucket}/table", recursive=True)
    assert read_rows(f"s3://{bucket}/table") == EDGE_ROWS


def test_parquet_on_s3_takes_two_requests_per_file(minio_bucket, tmp_path, monkeypatch):
    filesystem, bucket = minio_bucket
    content = write_parquet(tmp_path / "a.parquet").read_bytes()
    filesystem.pipe({f"{bucket}/table/part-{index}.parquet": content for index in range(20)})
    methods = []
    call_s3 = S3FileSystem._call_s3

    async def record_call(self, method, *args, **kwargs):
        methods.append(method)
        return await call_s3(self, method, *args, **kwargs)

    monkeypatch.setattr(S3FileSystem, "_call_s3", record_call)
    assert len(read_rows(f"s3://{bucket}/table")) == 60
    assert methods.count("get_object") == 40  # Each file's footer and rows take one each.
    assert len(methods) <= 55


@pytest.mark.parametrize("name", ["table", "table/*", "table/a.parquet"])
def test_rejected_credentials_are_a_permission_error(minio_bucket, input_directory, name):
    filesystem, bucket = minio_bucket
    filesystem.put(f"{input_directory}/", bucket, recursive=True)
    with pytest.raises(PermissionError, match=r"credentials.*table"):
        read_rows(f"s3://{bucket}/{name}", {"key": "test-user", "secret": "wrong-password"})


def test_token_that_expires_during_read_is_a_permission_error(monkeypatch, minio_bucket, tmp_path):
    filesystem, bucket = minio_bucket
    filesystem.put(str(write_parquet(tmp_path / "a.parquet")), f"{bucket}/a.parquet")
    (partition,) = open_file_partitions(f"s3://{bucket}/a.parquet", EdgeSchema(), None)

    def raise_expired_token(*args):
        raise PermissionError("The provided token has expired.")

    monkeypatch.setattr(parquet, "MAX_SINGLE_REQUEST_BYTES", 0)
    monkeypatch.setattr("s3fs.core.S3File._fetch_range", raise_expired_token)
    with pytest.raises(PermissionError, match=r"token has expired.*a\.parquet"):
        list(partition.read())
