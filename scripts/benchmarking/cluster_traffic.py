"""The tasks and I/O of one solver pass on a cluster. This uses internal modules, and Linux."""

from typing import NamedTuple

import numpy as np
import psutil

import dask_graphon as dg
from benchmarking.measurement import open_cluster
lazy from dask_graphon.runtime.context import create_context
lazy from dask_graphon.spectral.operator import GraphOperator

_PANEL_COUNT = 2  # of 16 vectors each


class PassTraffic(NamedTuple):
    task_count: int
    read_bytes: int
    written_bytes: int


def _read_worker_counters(dask_worker):
    io_counters = psutil.Process().io_counters()
    return dask_worker.state.executed_count, io_counters.read_chars, io_counters.write_chars


def _sum_counters(client):
    return np.sum(list(client.run(_read_worker_counters).values()), axis=0)


def measure_pass_traffic(model_path, memory, worker_count):
    """Return the traffic of a pass with 32 vectors, after a first pass has filled the caches."""
    with open_cluster(worker_count) as client:
        matrices = dg.open_graph(model_path).matrices
        operator = GraphOperator(create_context(memory), matrices, normalize=True)
        initial_block = operator.random(range(_PANEL_COUNT), seed=0)
        product, _ = operator.multiply(initial_block)
        initial_counters = _sum_counters(client)
        operator.multiply(product, 1, initial_block, 1)
        return PassTraffic(*(_sum_counters(client) - initial_counters).tolist())
