"""Process-wide state that tasks depend on: BLAS thread limits and allocator memory."""

import ctypes
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

import psutil
import pyarrow as pa
from threadpoolctl import ThreadpoolController


class _SharedBlasLimit:
    """A process-wide limit of one BLAS thread, which applies while any thread is inside it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reference_count = 0
        self._exit_stack = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._reference_count == 0:
                _get_limit_executor(os.getpid()).submit(self._apply_limit).result()
            self._reference_count += 1

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if self._reference_count == 0:
                _get_limit_executor(os.getpid()).submit(self._exit_stack.close).result()

    def _apply_limit(self) -> None:
        self._exit_stack.enter_context(_get_thread_pools().limit(limits=1, user_api="blas"))


_SHARED_BLAS_LIMIT = _SharedBlasLimit()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread.

    Dask supplies the parallelism, and with one thread, sums round the same way on every machine.
    """
    # MKL and OpenMP builds limit only the calling thread, so they need a second limit.
    with _SHARED_BLAS_LIMIT, _select_thread_local_blas().limit(limits=1):
        yield


@cache
def _get_thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _select_thread_local_blas() -> ThreadpoolController:
    """Select the libraries whose limit may be per thread: all but OpenBLAS without OpenMP."""
    paths = [
        library["filepath"]
        for library in _get_thread_pools().select(user_api="blas").info()
        if library["internal_api"] != "openblas" or library["threading_layer"] == "openmp"
    ]
    return _get_thread_pools().select(filepath=paths)


@cache
def _get_limit_executor(pid: int) -> ThreadPoolExecutor:
    """Return the executor whose single thread sets and restores the BLAS limits.

    threadpoolctl must restore a limit on the same thread that set it.
    `pid` is only a cache key, which gives a forked process a new thread.
    """
    return ThreadPoolExecutor(1, "dask-graphon-blas")


@cache
def _get_process(pid: int) -> psutil.Process:
    return psutil.Process(pid)


def get_resident_bytes() -> int:
    """Return the resident set size of this process."""
    return int(_get_process(os.getpid()).memory_info().rss)


def release_free_memory() -> None:
    """Return freed memory to the operating system.

    Allocators keep it in a pool for each thread, where it still counts as resident.
    """
    pa.default_memory_pool().release_unused()
    if psutil.LINUX:
        malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it
        if malloc_trim is not None:
            malloc_trim(0)
