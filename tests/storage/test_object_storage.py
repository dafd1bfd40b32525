"""Outputs, stores and scratch data on a MinIO server, with faults injected into its requests."""

import gc
import io
import itertools
import json
import os
import signal
import threading

import dask
import fsspec
import pandas as pd
import pyarrow as pa
import pytest
import s3fs
import zarr
from distributed import Client, LocalCluster

import dask_graphon as dg
from dask_graphon.errors import InputError, OutputExistsError
from dask_graphon.runtime.context import create_context
from dask_graphon.runtime.table_output import write_table
from dask_graphon.storage import objects
from dask_graphon.storage.path import StoragePath, resolve_path
from dask_graphon.writers.atomic_output import stage_output

GRAPH = dg.BlockModel(100, 5, 2)
OLD_IDS = [1, 2, 3]
NEW_IDS = [11, 12]
MUTATING_METHODS = {"put_object", "copy_object", "delete_object", "delete_objects"}


def export_ids(url, node_ids, overwrite=True):
    """Write an export with one part for each id."""

    def make_tables(node_id):
        return [pa.table({"node": [node_id], "embedding_0": [0.5]})]

    write_table(create_context(), make_tables, node_ids, resolve_path(url), overwrite)


def read_ids(filesystem, path):
    if path.endswith(".csv"):
        return pd.read_csv(io.BytesIO(filesystem.cat_file(path))).node.tolist()
    return pd.read_parquet(path, filesystem=filesystem).node.tolist()


class FaultInjector:
    """Applies a fault to S3 requests, from the `step`-th one that is in `methods`."""

    def __init__(self, monkeypatch, fault, step, methods=MUTATING_METHODS):
        self.was_triggered = False
        counter = itertools.count()
        call_s3 = s3fs.S3FileSystem._call_s3

        async def call_with_fault(filesystem, method, *args, **kwargs):
            is_faulty_step = method in methods and next(counter) == step
            is_during_outage = fault == "outage" and self.was_triggered
            if is_faulty_step or is_during_outage:
                self.was_triggered = True
                if fault == "signal":
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                    return await call_s3(filesystem, method, *args, **kwargs)
                if fault == "lost_response":
                    await call_s3(filesystem, method, *args, **kwargs)
                raise OSError("injected fault")
            return await call_s3(filesystem, method, *args, **kwargs)

        def call_synchronously(filesystem, *args, **kwargs):
            return fsspec.asyn.sync(filesystem.loop, call_with_fault, filesystem, *args, **kwargs)

        monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", call_with_fault)
        monkeypatch.setattr(s3fs.S3FileSystem, "call_s3", call_synchronously)


def run_with_fault(monkeypatch, fault, step, function, *args, **kwargs):
    """Call `function`, and return whether it made enough requests to reach the fault."""
    with monkeypatch.context() as patches:
        injector = FaultInjector(patches, fault, step)
        try:
            function(*args, **kwargs)
        except OSError, KeyboardInterrupt:
            assert injector.was_triggered
    return injector.was_triggered


# An outage fails every later request, cleanup included, as if the process had been killed.
@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("out.parquet", "lost_response"),
        ("out.parquet", "outage"),
        ("out.parquet", "signal"),
        ("out.csv", "error"),
        ("out.csv", "outage"),
    ],
)
def test_export_survives_a_fault_at_every_step(minio_bucket, monkeypatch, name, fault):
    filesystem, bucket = minio_bucket
    path = f"{bucket}/{name}"
    url = f"s3://{path}"
    for step in itertools.count():
        export_ids(url, OLD_IDS)
        if not run_with_fault(monkeypatch, fault, step, export_ids, url, NEW_IDS):
            break
        if filesystem.exists(f"{path}/incomplete.parquet"):
            assert fault != "signal"
            with pytest.raises(pa.ArrowInvalid):
                read_ids(filesystem, path)
            marker = json.loads(filesystem.cat_file(f"{path}/incomplete.parquet"))
            staged_path = f"{bucket}/.{name}.unfinished/{marker['build']}/new"
            assert read_ids(filesystem, staged_path) == NEW_IDS
            # The next write completes the output first, even if it then fails itself.
            with pytest.raises(InputError), stage_output(resolve_path(url), overwrite=False):
                raise InputError("stop")
        assert read_ids(filesystem, path) in (OLD_IDS, NEW_IDS)
    assert step >= 4
    assert read_ids(filesystem, path) == NEW_IDS
    assert all(key.startswith(path) for key in filesystem.find(bucket))


def test_zarr_output_never_opens_partially(minio_bucket, monkeypatch):
    _, bucket = minio_bucket
    url = f"s3://{bucket}/out.zarr"
    new_graph = dg.BlockModel(50, 5, 2)
    for step in itertools.count():
        GRAPH.write(url, overwrite=True)
        if not run_with_fault(monkeypatch, "outage", step, new_graph.write, url, overwrite=True):
            break
        if (resolve_path(url) / "zarr.json").exists():
            edges = zarr.open_array(url, mode="r")[:].tolist()
            assert edges in (GRAPH.edges().tolist(), new_graph.edges().tolist())


@pytest.mark.parametrize("fault", ["outage", "signal"])
def test_store_survives_a_fault_at_every_step(minio_bucket, monkeypatch, fault):
    _, bucket = minio_bucket
    options = {"store": f"s3://{bucket}/graph", "overwrite": True}
    for step in itertools.count():
        dg.read_edges([(1, 2)], **options)
        if not run_with_fault(monkeypatch, fault, step, dg.read_edges, [(3, 4)], **options):
            break
        assert dg.open_graph(options["store"]).nodes.tolist() in ([1, 2], [3, 4])


@pytest.mark.parametrize("name", ["run[1]", "run*", "run::1"])
def test_paths_are_literal(minio_bucket, name):
    filesystem, bucket = minio_bucket
    sibling_keys = {
        parent: f"{bucket}/{parent}/run1/part-000002.parquet" for parent in ("out", "tmp", "graph")
    }
    for key in sibling_keys.values():
        filesystem.pipe_file(key, b"user data")
    for node_ids in (OLD_IDS, NEW_IDS):
        export_ids(f"s3://{bucket}/out/{name}", node_ids)
        dg.read_edges([node_ids[:2]], store=f"s3://{bucket}/graph/{name}", overwrite=True)
    with dask.config.set({"graphon.scratch": f"s3://{bucket}/tmp/{name}"}):
        assert dg.read_edges([(1, 2)]).n_edges == 1
    gc.collect()
    for key in sibling_keys.values():
        assert filesystem.cat_file(key) == b"user data"
    assert len(filesystem.find(f"{bucket}/out/{name}")) == len(NEW_IDS)
    assert len(filesystem.ls(f"{bucket}/graph/{name}")) == 2
    assert filesystem.find(f"{bucket}/tmp") == [sibling_keys["tmp"]]


def test_directory_markers_are_not_foreign_data(minio_bucket):
    filesystem, bucket = minio_bucket
    for key in ("out/", "graph/", "out.zarr/", "scratch/", "scratch/a/", "scratch/a/empty"):
        filesystem.call_s3("put_object", Bucket=bucket, Key=key, Body=b"")
    for overwrite in (False, True):
        export_ids(f"s3://{bucket}/out", NEW_IDS, overwrite)
        GRAPH.write(f"s3://{bucket}/out.zarr", overwrite)
        dg.read_edges([(1, 2)], store=f"s3://{bucket}/graph", overwrite=overwrite)
    resolve_path(f"s3://{bucket}/scratch").remove()
    assert not filesystem.exists(f"{bucket}/scratch")


def test_foreign_objects_are_refused(minio_bucket):
    filesystem, bucket = minio_bucket
    export_ids(f"s3://{bucket}/out", OLD_IDS)
    filesystem.pipe_file(f"{bucket}/out/part-000009.parquet", pd.DataFrame({"a": [1]}).to_parquet())
    filesystem.pipe_file(f"{bucket}/user.csv", b"node,community_name\n1,a\n")
    for name in ("out", "user.csv"):
        with pytest.raises(OutputExistsError, match="did not write"):
            export_ids(f"s3://{bucket}/{name}", NEW_IDS)


def test_output_can_be_a_whole_bucket(minio_bucket):
    filesystem, bucket = minio_bucket
    export_ids(f"s3://{bucket}", OLD_IDS)
    export_ids(f"s3://{bucket}", NEW_IDS)
    assert len(filesystem.find(bucket)) == len(NEW_IDS)


@pytest.mark.parametrize("method", ["upload_part", "complete_multipart_upload", "upload_part_copy"])
def test_failed_multipart_upload_is_aborted(minio_bucket, monkeypatch, method):
    filesystem, bucket = minio_bucket
    target = resolve_path(f"s3://{bucket}/target")
    target.write(b"old")
    data = bytes(objects.MIN_PART_BYTES + 1)
    filesystem.pipe_file(f"{bucket}/source", data)
    monkeypatch.setattr(s3fs.core, "MANAGED_COPY_THRESHOLD", 1)
    with monkeypatch.context() as patches, pytest.raises(OSError, match="injected"):
        FaultInjector(patches, "error", 0, {method})
        if method == "upload_part_copy":
            objects.copy_object(filesystem, f"{bucket}/source", target.path)
        else:
            target.write(data)
    gc.collect()
    response = filesystem.call_s3("list_multipart_uploads", Bucket=bucket, Prefix="target")
    assert not response.get("Uploads")
    assert target.read_bytes() == b"old"


def test_part_size_grows_with_the_csv_file(minio_bucket, monkeypatch):
    filesystem, bucket = minio_bucket
    assert objects.get_part_size(5 * 10**12) * 10_000 > 5 * 10**12
    monkeypatch.setattr(objects, "MAX_PART_COUNT", 2)
    table = pa.table({"node": ["x" * 1000] * 7000, "community": [0] * 7000})

    def export_csv(name):
        output = resolve_path(f"s3://{bucket}/{name}")
        write_table(create_context(), lambda _: [table], range(4), output, overwrite=False)

    export_csv("out.csv")
    assert len(read_ids(filesystem, f"{bucket}/out.csv")) == 28_000
    with monkeypatch.context() as patches:
        injector = FaultInjector(patches, "error", 2, {"upload_part"})
        export_csv("second.csv")
    assert not injector.was_triggered


@pytest.mark.parametrize("cache", ["filecache", "simplecache", "blockcache"])
def test_cached_url_writes_to_the_bucket(minio_bucket, tmp_path, monkeypatch, cache):
    filesystem, bucket = minio_bucket
    monkeypatch.chdir(tmp_path)
    root = f"{cache}::s3://{bucket}"
    for node_ids in (OLD_IDS, NEW_IDS):
        export_ids(f"{root}/out.csv", node_ids)
        assert read_ids(filesystem, f"{bucket}/out.csv") == node_ids
        dg.read_edges([node_ids[:2]], store=f"{root}/graph", overwrite=True)
        assert dg.open_graph(f"{root}/graph").nodes.tolist() == node_ids[:2]
    GRAPH.write(f"{root}/edges")
    with dask.config.set({"graphon.scratch": f"{root}/scratch"}):
        assert dg.read_edges(f"{root}/edges").n_edges == len(GRAPH.edges())
    assert os.listdir() == []


def test_start_check_reports_a_forbidden_worker(minio_bucket, monkeypatch):
    filesystem, bucket = minio_bucket
    filesystem.pipe_file(f"{bucket}/edges.csv", b"1,2\n")
    forbidden_input = resolve_path(
        f"s3://{bucket}/edges.csv", {"key": "test-user", "secret": "incorrect"}
    )
    write = StoragePath.write

    def write_on_client_only(location, data):
        if threading.current_thread() is not threading.main_thread():
            raise PermissionError("Access Denied")
        write(location, data)

    cluster_options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **cluster_options) as cluster, Client(cluster):
        create_context().executor.check_shared(resolve_path(f"s3://{bucket}/out"), "the output")
        with pytest.raises(InputError, match="PermissionError"):
            create_context().executor.check_readable(forbidden_input, "the input")
        monkeypatch.setattr(StoragePath, "write", write_on_client_only)
        with pytest.raises(InputError, match="Access Denied"):
            create_context().executor.check_shared(resolve_path(f"s3://{bucket}/out"), "the output")
    assert filesystem.find(bucket) == [f"{bucket}/edges.csv"]
