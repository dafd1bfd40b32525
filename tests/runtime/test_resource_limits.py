"""The memory and thread limits of processes, cgroups and cluster workers."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
from distributed import Client, LocalCluster
from threadpoolctl import ThreadpoolController

import dask_graphon as dg
from dask_graphon.runtime import cgroups, process
from dask_graphon.runtime.context import create_context

CLUSTER_OPTIONS = {"dashboard_address": None, "host": "127.0.0.1"}
requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX paths")


def test_worker_below_the_minimum_memory_is_refused():
    options = CLUSTER_OPTIONS | {"processes": False, "protocol": "tcp", "memory_limit": "450MB"}
    expected_error = pytest.raises(dg.GraphonError, match="=450MB; the minimum is 800MB")
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster), expected_error:
        dg.read_edges([(1, 2)])


def test_adaptive_cluster_is_planned_from_its_workers():
    options = CLUSTER_OPTIONS | {"threads_per_worker": 3, "memory_limit": "2GB"}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        context = create_context()
    assert context.plan.budget_bytes == 1.5e9
    assert context.plan.thread_count == 3
    assert context.plan.process_count == 1


def test_fits_submitted_to_every_worker_thread_finish(tmp_path, open_cluster_client):
    def fit_rank(path):
        return dg.USVT().fit(path).rank_

    dg.BlockModel(500, 30, 2).write(tmp_path / "edges")
    with open_cluster_client() as client:
        futures = [
            client.submit(fit_rank, tmp_path / "edges", workers=[worker], pure=False)
            for worker in client.nthreads()
        ]
        assert [future.result(timeout=120) for future in futures] == [2, 2]


def mock_cgroups(directory, monkeypatch, membership, mount, limit_files):
    root, filesystem = mount
    mount_point = directory / "cgroup mount"
    escaped_mount_point = str(mount_point).replace(" ", r"\040")
    (directory / "cgroup").write_text(f"{membership}\n")
    (directory / "mountinfo").write_text(
        "20 1 8:1 / / rw - ext4 /dev/root rw\n"
        f"30 20 0:25 {root} {escaped_mount_point} rw shared:4 - {filesystem} cgroup rw\n"
    )
    for name, limit in limit_files.items():
        (mount_point / name).parent.mkdir(parents=True, exist_ok=True)
        (mount_point / name).write_text(f"{limit}\n")
    monkeypatch.setattr(cgroups, "_PROC_DIRECTORY", directory)


@requires_posix
@pytest.mark.parametrize(
    ("membership", "mount", "limit_files"),
    [
        (
            "0::/batch/job/step",
            ("/", "cgroup2"),
            {
                "batch/memory.max": 3 * 10**9,
                "batch/job/memory.max": 2 * 10**9,
                "batch/job/step/memory.max": "max",
                "batch/other/memory.max": 10**9,
            },
        ),
        ("0::/job", ("/", "cgroup2"), {"job/memory.max": "max", "job/memory.high": 2 * 10**9}),
        (
            "5:cpu:/other\n4:memory:/job/step\n0::/",
            ("/", "cgroup"),
            {
                "job/memory.limit_in_bytes": 2 * 10**9,
                "job/step/memory.limit_in_bytes": 2**63 - 4096,
            },
        ),
        ("4:memory:/pod/job", ("/pod", "cgroup"), {"job/memory.limit_in_bytes": 2 * 10**9}),
    ],
    ids=["v2 ancestor", "v2 high", "v1 ancestor", "v1 mounted subtree"],
)
def test_default_budget_follows_nested_cgroups(
    tmp_path, monkeypatch, membership, mount, limit_files
):
    mock_cgroups(tmp_path, monkeypatch, membership, mount, limit_files)
    assert create_context().plan.budget_bytes == 1.2e9


@requires_posix
def test_workers_in_one_cgroup_divide_its_limit(tmp_path, monkeypatch):
    mock_cgroups(tmp_path, monkeypatch, "0::/job", ("/", "cgroup2"), {"job/memory.max": 4 * 10**9})
    options = CLUSTER_OPTIONS | {"processes": False, "protocol": "tcp", "memory_limit": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        assert create_context().plan.budget_bytes == 1.5e9


class ThreadLocalBlas(threading.local):
    """A threadpoolctl library controller whose limit applies to the calling thread only."""

    user_api = "blas"
    prefix = "libblas"
    filepath = "libblas.so"
    threading_layer = "openmp"
    num_threads = 8

    def __init__(self, internal_api):
        self.internal_api = internal_api

    def set_num_threads(self, thread_count):
        self.num_threads = thread_count

    def info(self, **_options):
        names = ["user_api", "internal_api", "prefix", "filepath", "threading_layer", "num_threads"]
        return {name: getattr(self, name) for name in names}


@pytest.mark.parametrize("internal_api", ["mkl", "openblas"])
def test_thread_local_blas_is_limited_in_each_task_thread(monkeypatch, internal_api):
    library = ThreadLocalBlas(internal_api)
    controller = ThreadpoolController()
    controller.lib_controllers = [library]
    monkeypatch.setattr(process, "_get_thread_pools", lambda: controller)
    uncached_selection = cache(process._select_thread_local_blas.__wrapped__)
    monkeypatch.setattr(process, "_select_thread_local_blas", uncached_selection)
    context = create_context()
    with process.limit_blas_threads(), ThreadPoolExecutor(1) as pool:
        assert library.num_threads == 1
        assert pool.submit(context.plan.run_task, lambda: library.num_threads).result() == 1
        assert pool.submit(lambda: library.num_threads).result() == 8
    assert library.num_threads == 8
