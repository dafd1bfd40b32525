"""Timers, memory readings and process isolation, shared by the benchmarks."""

import multiprocessing
import resource
import sys
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from time import perf_counter

lazy from distributed import Client

_MAX_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


def run_in_new_process(function, *arguments):
    """Return the result of a call that shares no caches or peak memory with other calls."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure_best_seconds(function, repeat_count=3, call_count=1):
    """Return the seconds per call in the fastest of `repeat_count` runs of `call_count` calls."""
    return min(timeit.repeat(function, repeat=repeat_count, number=call_count)) / call_count


def time_call(function, *arguments, **options):
    """Return the seconds that one call takes."""
    start_time = perf_counter()
    function(*arguments, **options)
    return perf_counter() - start_time


def get_peak_bytes(usage=None):
    """Return the peak resident memory in a `resource` usage record, by default this process's."""
    if usage is None:
        usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * _MAX_RSS_UNIT_BYTES


def open_cluster(worker_count):
    """Return a context manager for a local cluster's client, or for None without workers."""
    if worker_count == 0:
        return nullcontext()
    return Client(n_workers=worker_count, threads_per_worker=1, dashboard_address=None)
