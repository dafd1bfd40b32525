"""The Hypothesis settings and the fixtures that tests of several packages use."""

import gc
import os
import shutil
import socket
import subprocess
import time
import uuid

import fsspec
import pytest
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, settings

from dask_graphon.graph import node_index
from dask_graphon.ingest import id_merge, sources, tile_layout
from dask_graphon.search import cone_index
from tests.helpers.paths import SHARED_DIRECTORY

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def tiny_tiles(monkeypatch):
    """Give a small graph many partitions, id ranges, pages, blocks, column groups and shards."""
    monkeypatch.setattr(tile_layout, "_MIN_BLOCK_COST", 1500)
    monkeypatch.setattr(tile_layout, "_MAX_BLOCK_COST", 1500)
    monkeypatch.setattr(tile_layout, "_MIN_GROUP_BITS", 3)
    monkeypatch.setattr(tile_layout, "_MAX_GROUP_BITS", 7)
    monkeypatch.setattr(node_index, "MAX_PAGE_IDS", 32)
    monkeypatch.setattr(node_index, "_MIN_BATCH_LOOKUP_IDS", 20)
    monkeypatch.setattr(id_merge, "_MIN_RANGE_BYTES", 500)
    monkeypatch.setattr(id_merge, "_MAX_RANGE_BYTES", 9000)
    monkeypatch.setattr(sources, "MAX_TASK_ROWS", 500)
    monkeypatch.setattr(sources, "_MIN_TASK_ROWS", 10)
    monkeypatch.setattr(cone_index, "MAX_SHARD_ROWS", 90)


@pytest.fixture(scope="session")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as local_cluster:
        yield local_cluster


@pytest.fixture
def open_cluster_client(cluster):
    """Return a function that opens a client, whose tasks run on two worker processes."""
    return lambda: Client(cluster)


@pytest.fixture
def shared():
    """Return the directory of the real graphs, or skip the test if they are absent."""
    if not (SHARED_DIRECTORY / "graphs").is_dir():
        pytest.skip("the real graphs are not beside this checkout")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session")
def minio_environment(tmp_path_factory):
    """Start a MinIO server on loopback, and yield the environment variables that select it."""
    if not shutil.which("minio"):
        pytest.skip("the minio server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
    server_settings = {
        "MINIO_ROOT_USER": "test-user",
        "MINIO_ROOT_PASSWORD": "test-password",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    command = [
        "minio",
        "server",
        "--quiet",
        "--address",
        "{}:{}".format(*address),
        tmp_path_factory.mktemp("minio"),
    ]
    with subprocess.Popen(
        command, env=os.environ | server_settings, stdout=subprocess.DEVNULL
    ) as server:
        try:
            wait_until_listening(address)
            yield {
                "AWS_ENDPOINT_URL": "http://{}:{}".format(*address),
                "AWS_ACCESS_KEY_ID": server_settings["MINIO_ROOT_USER"],
                "AWS_SECRET_ACCESS_KEY": server_settings["MINIO_ROOT_PASSWORD"],
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "NO_PROXY": "127.0.0.1",
                "no_proxy": "127.0.0.1",
            }
        finally:
            server.kill()


def wait_until_listening(address, timeout=60):
    deadline = time.monotonic() + timeout
    while True:
        try:
            socket.create_connection(address).close()
            return
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


@pytest.fixture
def minio_bucket(minio_environment, monkeypatch):
    """Yield an S3 file system for the MinIO server, and the name of a new, empty bucket."""
    for name, value in minio_environment.items():
        monkeypatch.setenv(name, value)
    # A cached instance would keep the endpoint of another test's server.
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    filesystem = fsspec.filesystem("s3", use_listings_cache=False)
    bucket = f"bucket-{uuid.uuid4().hex[:8]}"
    filesystem.mkdir(bucket)
    yield filesystem, bucket
    gc.collect()  # scratch data is removed while the credentials are still set
    fsspec.get_filesystem_class("s3").clear_instance_cache()
