"""The scratch data of `exclude=` and `candidates=` lasts as long as a result needs it."""

import gc
import subprocess
import sys
import time
from contextlib import nullcontext

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, wait

import dask_graphon as dg
from tests.helpers.reference import sample_graph

FILTERS = {
    "exclude": {"exclude": [(node, node + 1) for node in range(100)]},
    "candidates": {"candidates": list(range(0, 200, 2))},
}


@pytest.fixture(scope="module")
def model():
    _, adjacency = sample_graph("hubs", 200, 25)
    model = dg.USVT().fit(np.argwhere(adjacency))
    model.top_links(1).compute()  # builds the index that the model keeps
    return model


@pytest.fixture
def scratch_path(model, tmp_path):
    """A scratch space that holds none of the model's own data."""
    with dask.config.set({"graphon.scratch": str(tmp_path)}):
        yield tmp_path


@pytest.fixture(scope="module")
def open_cluster_client(tmp_path_factory):
    """Use a scheduler in another process.

    One in the client's process refers to the client's own tasks from its log of recent messages.
    """
    scheduler_file = str(tmp_path_factory.mktemp("cluster") / "scheduler.json")
    options = ["--scheduler-file", scheduler_file, "--host", "127.0.0.1", "--no-dashboard"]
    command = [sys.executable, "-m", "dask"]
    scheduler_command = [*command, "scheduler", *options, "--port", "0"]
    scheduler_command += ["--dashboard-address", "127.0.0.1:0"]
    with (
        subprocess.Popen(scheduler_command) as scheduler_process,
        subprocess.Popen([*command, "worker", *options, "--no-nanny"]) as worker_process,
    ):
        try:
            yield lambda: Client(scheduler_file=scheduler_file)
        finally:
            worker_process.kill()
            scheduler_process.kill()


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    """Run the test on threads, and with a client that stays open throughout."""
    is_cluster = request.param == "cluster"
    with request.getfixturevalue("open_cluster_client")() if is_cluster else nullcontext():
        yield


def list_scratch_directories(scratch_path):
    """Return the directories within this process's directory in the scratch space."""
    return [path for path in scratch_path.glob("*/*") if path.is_dir()]


def wait_until_scratch_is_empty(scratch_path, timeout=10):
    deadline = time.monotonic() + timeout
    gc.collect()
    while directories := list_scratch_directories(scratch_path):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Scratch directories remain after {timeout} s: {directories}")
        time.sleep(0.1)
        gc.collect()


@pytest.mark.parametrize("filter_name", FILTERS)
def test_scratch_is_removed_with_the_lazy_result(model, scratch_path, scheduler, filter_name):
    links = model.top_links(3, **FILTERS[filter_name])
    expected = links.compute()
    gc.collect()
    assert list_scratch_directories(scratch_path)
    pd.testing.assert_frame_equal(links.compute(), expected)
    del links
    wait_until_scratch_is_empty(scratch_path)


@pytest.mark.parametrize("filter_name", FILTERS)
def test_persisted_result_outlives_the_lazy_result(model, scratch_path, scheduler, filter_name):
    expected = model.top_links(3, **FILTERS[filter_name]).compute()
    persisted = model.top_links(3, **FILTERS[filter_name]).persist()
    gc.collect()
    pd.testing.assert_frame_equal(persisted.compute(), expected)
    del persisted
    wait_until_scratch_is_empty(scratch_path)


def test_scratch_stays_while_a_cluster_may_recompute_a_result(
    model, scratch_path, open_cluster_client
):
    with open_cluster_client():
        persisted = model.top_links(3, **FILTERS["candidates"]).persist()
        wait(persisted)
        gc.collect()
        time.sleep(0.5)  # longer than the cleanup's polling interval
        assert list_scratch_directories(scratch_path)
        del persisted
        wait_until_scratch_is_empty(scratch_path)
