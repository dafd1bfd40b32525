"""Jobs on a Dask cluster whose workers are processes on this machine."""

import gc
import logging
import os
import signal
from dataclasses import dataclass

import cloudpickle
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import dask_graphon as dg
from dask_graphon.cli.main import main
from dask_graphon.runtime.progress import TaskFinished, use_progress_listener
from tests.helpers.stage_events import StageRecorder

FIT_AND_EXPORT_STAGES = {
    "Reading edges",
    "Sorting edges",
    "Building the matrix",
    "Computing the spectrum",
    "Writing the factors",
    "Saving",
    "Finding links",
}


@dataclass(frozen=True)
class ModelOutputs:
    embedding: np.ndarray
    probabilities: np.ndarray
    link_tables: list[pd.DataFrame]


def compute_model_outputs(source, store):
    """Fit a model to `source`, save it in `store`, and query the reloaded model."""
    dg.USVT().fit(source).save(store, overwrite=True)
    model = dg.load(store)
    link_queries = [model.top_links(3), model.best_links(50), model.links_above(0.05)]
    link_tables = [
        links.compute().sort_values(["src", "dst"], ignore_index=True) for links in link_queries
    ]
    return ModelOutputs(
        embedding=model.embedding_.compute(),
        probabilities=model.probability_matrix()[:50, :50].compute(),
        link_tables=link_tables,
    )


def count_tasks_by_worker(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize("source_kind", ["integer_files", "string_dataframe"])
def test_two_workers_agree_with_threads(tmp_path, open_cluster_client, source_kind):
    edges = dg.BlockModel(20_000, 30, 6, exponent=2.5).edges()
    table = pd.DataFrame(edges, columns=["src", "dst"])
    if source_kind == "integer_files":
        source = tmp_path / "edges"
        dd.from_pandas(table, npartitions=4).to_parquet(source)
    else:
        source = dd.from_pandas(table.astype(str), npartitions=3)
    expected = compute_model_outputs(source, tmp_path / "model")
    with open_cluster_client() as client:
        initial_task_counts = count_tasks_by_worker(client)
        actual = compute_model_outputs(source, tmp_path / "model")
        final_task_counts = count_tasks_by_worker(client)

    assert len(initial_task_counts) == 2
    for worker, initial_count in initial_task_counts.items():
        assert final_task_counts[worker] > initial_count + 10
    np.testing.assert_allclose(actual.embedding, expected.embedding, atol=1e-6)
    np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-6)
    for actual_table, expected_table in zip(actual.link_tables, expected.link_tables, strict=True):
        assert not actual_table.empty
        pd.testing.assert_frame_equal(actual_table, expected_table)


def test_persisted_links_remain_valid_after_the_model_is_collected(open_cluster_client):
    edges = dg.BlockModel(2000, 20, 2).edges()
    with open_cluster_client():
        links = dg.USVT().fit(edges).top_links(2).persist()
        gc.collect()
        assert len(links) == 2 * 2000


def test_input_error_on_a_worker_keeps_its_message(tmp_path, open_cluster_client):
    (tmp_path / "edges.csv").write_text("src,dst\n1,2\n3,\n")
    with (
        open_cluster_client(),
        pytest.raises(dg.GraphonError, match=r"edges\.csv, line 3, has a null id"),
    ):
        dg.read_edges(tmp_path / "edges.csv")


def test_store_that_workers_cannot_access_is_refused(open_cluster_client):
    model = dg.USVT().fit([(1, 2)])
    with open_cluster_client(), pytest.raises(dg.GraphonError, match="cannot see the store"):
        model.save("memory://only/in/the/client")


def record_transfer_sizes(monkeypatch):
    """Return a list that receives the pickled size of each task graph and each gathered result."""
    transfer_sizes = []
    get = Client.get
    gather = Client.gather

    def measure_and_get(client, task_graph, *args, **kwargs):
        transfer_sizes.append(len(cloudpickle.dumps(task_graph)))
        return get(client, task_graph, *args, **kwargs)

    def gather_and_measure(client, *args, **kwargs):
        results = gather(client, *args, **kwargs)
        transfer_sizes.append(len(cloudpickle.dumps(results)))
        return results

    monkeypatch.setattr(Client, "get", measure_and_get)
    monkeypatch.setattr(Client, "gather", gather_and_measure)
    return transfer_sizes


def test_no_bulk_data_passes_through_the_client(tmp_path, open_cluster_client, monkeypatch):
    node_count = 200_000
    edges_path = tmp_path / "edges"
    links_path = tmp_path / "links.csv"
    dg.BlockModel(node_count, 20, 4).write(edges_path)
    transfer_sizes = record_transfer_sizes(monkeypatch)
    with open_cluster_client() as client:
        options = ["--method", "usvt", "--scheduler", client.scheduler.address]
        assert main(["predict", str(edges_path), str(links_path), *options]) == 0
    assert links_path.exists()
    assert len(transfer_sizes) > 20
    assert max(transfer_sizes) < node_count * np.dtype(np.float32).itemsize


def test_job_survives_a_killed_worker_in_every_stage(tmp_path):
    edges_path = str(tmp_path / "edges")
    model_path = str(tmp_path / "model")
    links_path = str(tmp_path / "links.parquet")
    dg.BlockModel(60_000, 30, 5, exponent=2.5).write(edges_path)
    expected_links = dg.USVT().fit(edges_path).top_links(3).compute().reset_index(drop=True)
    pending_stages = set(FIT_AND_EXPORT_STAGES)

    def kill_worker(stage_name, event):
        """Kill a worker after a stage's first task, so that it loses results and running tasks."""
        if isinstance(event, TaskFinished) and stage_name in pending_stages:
            pending_stages.remove(stage_name)
            client.wait_for_workers(2)
            worker_pids = client.run(os.getpid).values()
            os.kill(min(worker_pids), signal.SIGKILL)

    cluster_options = {
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
        "silence_logs": logging.CRITICAL,
    }
    with (
        LocalCluster(n_workers=2, **cluster_options) as cluster,
        Client(cluster) as client,
        use_progress_listener(StageRecorder(kill_worker)),
    ):
        assert main(["fit", edges_path, model_path, "--method", "usvt", "--quiet"]) == 0
        assert main(["export", model_path, links_path, "--top", "3", "--quiet"]) == 0
    assert not pending_stages
    pd.testing.assert_frame_equal(pd.read_parquet(links_path), expected_links)
