"""The time from a Parquet edge list to a fitted model, for USVT and for SciPy."""

import tempfile
import time
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
lazy import dask

import dask_graphon as dg
from benchmarking.measurement import get_peak_bytes, open_cluster
from benchmarking.scipy_baselines import fit_truncated_svd

_WARM_UP_ROWS = 2000


class FitResult(NamedTuple):
    seconds: float
    peak_memory_bytes: int  # resident, of the largest process
    rank: int
    error: float


def _warm_up(fit_model, edges_path):
    """Fit the first rows of the input, so that imports and compilation are not timed."""
    first_path = pq.ParquetDataset(edges_path).files[0]
    first_file = pq.ParquetFile(first_path, pre_buffer=False, buffer_size=1 << 20)
    with tempfile.NamedTemporaryFile(suffix=".parquet") as sample_file:
        pq.write_table(pa.table(next(first_file.iter_batches(_WARM_UP_ROWS))), sample_file.name)
        fit_model(sample_file.name)


def _fit_usvt(workload, memory, edges_path):
    graph = dg.read_edges(
        edges_path, kind=workload.kind, weight=workload.weight_column, memory=memory
    )
    return dg.USVT(max_rank=workload.max_rank, memory=memory).fit(graph)


def _warm_up_usvt(workload, memory):
    with dask.config.set(scheduler="synchronous"):
        _warm_up(partial(_fit_usvt, workload, memory), workload.edges_path)


def measure_usvt_fit(workload, model_path, memory, worker_count):
    """Time a fit. Then save the model to `model_path`, unless that is None."""
    _warm_up_usvt(workload, memory)
    with open_cluster(worker_count) as client:
        if client is not None:
            client.run(_warm_up_usvt, workload, memory)
        start_time = time.perf_counter()
        model = _fit_usvt(workload, memory, workload.edges_path)
        seconds = time.perf_counter() - start_time
        peak_bytes = get_peak_bytes()
        if client is not None:
            peak_bytes = max(peak_bytes, *client.run(get_peak_bytes).values())
        if model_path is not None:
            model.save(model_path, overwrite=True)
    error = workload.compute_error(partial(model.predict_proba, unknown="nan"))
    return FitResult(seconds, peak_bytes, model.rank_, error)


def measure_scipy_fit(workload, rank):
    """Time the SciPy baseline. Unlike USVT, it is given the rank."""
    _warm_up(partial(fit_truncated_svd, rank=2, workload=workload), workload.edges_path)
    start_time = time.perf_counter()
    model = fit_truncated_svd(workload.edges_path, rank, workload)
    seconds = time.perf_counter() - start_time
    peak_bytes = get_peak_bytes()
    return FitResult(seconds, peak_bytes, rank, workload.compute_error(model.predict_proba))
