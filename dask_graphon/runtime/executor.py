"""Executors run a task graph: on this process's threads, or on another Dask scheduler."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

import dask
import dask.callbacks
import dask.local
import dask.threaded
from dask.system import CPU_COUNT
from dask.typing import Key

from dask_graphon.runtime.cgroups import read_cgroup_limits
from dask_graphon.runtime.memory_plan import MemoryPlan, Resources
from dask_graphon.storage.path import StoragePath

type TaskGraph = Mapping[Key, object]
type TaskCallback = Callable[[Key], None]  # receives the key of each finished task

_HOST_MEMORY_FRACTION = 0.6
_POOL_THREAD = threading.local()


class Executor(Protocol):
    @property
    def is_remote(self) -> bool:
        """Whether tasks may run on other hosts, which must then share this one's files."""

    def measure_resources(self) -> Resources: ...

    def execute(
        self, graph: TaskGraph, keys: Sequence[Key], plan: MemoryPlan, on_finish: TaskCallback
    ) -> Sequence[Any]:
        """Return the results of `keys`. After an error, no task of the graph is started."""

    def check_readable(self, location: StoragePath, description: str) -> None:
        """Raise an InputError unless every task can read `location`, which exists."""

    def check_shared(
        self, location: StoragePath, description: str, shown_path: str | None = None
    ) -> None:
        """Raise an InputError unless the caller and every task can exchange files at `location`."""


class _LocalExecutor:
    """The part of an executor that is the same for all whose tasks run on this host."""

    is_remote = False

    def check_readable(self, location: StoragePath, description: str) -> None:
        pass

    def check_shared(
        self, location: StoragePath, description: str, shown_path: str | None = None
    ) -> None:
        pass


@dataclass(frozen=True)
class ThreadExecutor(_LocalExecutor):
    thread_count: int

    def measure_resources(self) -> Resources:
        budget_bytes = _HOST_MEMORY_FRACTION * _get_host_memory_limit()
        return Resources(budget_bytes, math.inf, self.thread_count, 1, shares_memory=True)

    def execute(
        self, graph: TaskGraph, keys: Sequence[Key], plan: MemoryPlan, on_finish: TaskCallback
    ) -> Sequence[Any]:
        progress_callback = (None, None, None, lambda key, *_: on_finish(key), None)
        callbacks = [*dask.callbacks.Callback.active, progress_callback]
        if len(graph) == 1 or plan.thread_count == 1:
            return list(dask.local.get_sync(graph, keys, callbacks=callbacks))
        # Leaving the pool waits for its tasks, so none is still writing during the cleanup.
        cancellation = threading.Event()
        thread_state = (_POOL_THREAD, "cancellation", cancellation)
        with ThreadPoolExecutor(plan.thread_count, "", setattr, thread_state) as pool:
            try:
                return list(dask.threaded.get(graph, keys, pool=pool, callbacks=callbacks))
            finally:
                cancellation.set()


@dataclass(frozen=True)
class SchedulerExecutor(_LocalExecutor):
    """Any other Dask scheduler function, such as that of `scheduler="processes"`."""

    get: Callable[..., Any]

    def measure_resources(self) -> Resources:
        process_count = get_local_worker_count()
        budget_bytes = _HOST_MEMORY_FRACTION * _get_host_memory_limit() / process_count
        return Resources(budget_bytes, math.inf, 1, process_count, shares_memory=False)

    def execute(
        self, graph: TaskGraph, keys: Sequence[Key], plan: MemoryPlan, on_finish: TaskCallback
    ) -> Sequence[Any]:
        return list(self.get(graph, keys))


def get_local_worker_count() -> int:
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def is_cancelled() -> bool:
    """Return whether the calling task's graph has failed or been interrupted."""
    cancellation: threading.Event | None = getattr(_POOL_THREAD, "cancellation", None)
    return cancellation is not None and cancellation.is_set()


def _get_host_memory_limit() -> int:
    from distributed.system import MEMORY_LIMIT  # accounts for the root cgroup only

    return min([MEMORY_LIMIT, *read_cgroup_limits().values()])
