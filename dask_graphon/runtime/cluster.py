"""The executor for a `distributed` cluster."""

import math
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from dask.typing import Key
lazy import distributed

from dask_graphon.errors import InputError, LimitError
from dask_graphon.runtime.cgroups import read_cgroup_limits
from dask_graphon.runtime.executor import TaskCallback, TaskGraph
from dask_graphon.runtime.memory_plan import MIN_BUDGET_BYTES, MemoryPlan, Resources
from dask_graphon.runtime.progress import Notice, ProgressReporter
from dask_graphon.storage.objects import TEMPORARY_PREFIX
from dask_graphon.storage.path import StoragePath, check_writable

_WORKER_MEMORY_FRACTION = 0.75  # distributed pauses a worker at 80% of its limit
_MIN_WORKER_BYTES = math.ceil(MIN_BUDGET_BYTES / _WORKER_MEMORY_FRACTION)
_UNLIMITED_WORKER_BUDGET_BYTES = 4e9
_POLL_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class ClusterExecutor:
    client: Any  # a distributed.Client
    progress: ProgressReporter

    is_remote = True

    def measure_resources(self) -> Resources:
        """Return the resources of the workers, once there is at least one."""
        workers = self._wait_for_workers()
        limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
        if limits and min(limits) < _MIN_WORKER_BYTES:  # such a worker would pause forever
            raise LimitError(
                f"A worker has memory_limit={min(limits) // 10**6}MB; the minimum is "
                f"{_MIN_WORKER_BYTES // 10**6}MB. Start fewer workers with a higher memory_limit "
                "(dask worker --memory-limit)."
            )
        max_budget_bytes = _WORKER_MEMORY_FRACTION * min([*limits, self._get_cgroup_share()])
        return Resources(
            default_budget_bytes=max_budget_bytes if limits else _UNLIMITED_WORKER_BUDGET_BYTES,
            max_budget_bytes=max_budget_bytes,
            thread_count=max(worker["nthreads"] for worker in workers),
            process_count=len(workers),
            shares_memory=False,
        )

    def execute(
        self, graph: TaskGraph, keys: Sequence[Key], plan: MemoryPlan, on_finish: TaskCallback
    ) -> Sequence[Any]:
        futures = self.client.get(graph, keys, sync=False)
        try:
            with _release_worker_thread():
                for future in distributed.as_completed(futures):
                    if future.status != "finished":
                        future.result()  # raises the task's error
                    on_finish(future.key)
                return list(self.client.gather(futures))
        except BaseException:
            self.client.cancel(futures)
            raise

    def check_readable(self, location: StoragePath, description: str) -> None:
        self._check_access(location, description, location.path, requires_write=False)

    def check_shared(
        self, location: StoragePath, description: str, shown_path: str | None = None
    ) -> None:
        check_writable(location)
        probe = _make_probe_path(_find_probe_directory(location.uncached))
        probe.write(b"")
        try:
            self._check_access(probe, description, shown_path or location.path, requires_write=True)
        finally:
            probe.remove()

    def _check_access(
        self, location: StoragePath, description: str, shown_path: str, requires_write: bool
    ) -> None:
        results = self.client.run(_probe_access, location, requires_write, on_error="return")
        for worker, result in results.items():
            if isinstance(result, ImportError):
                raise InputError(
                    f"The worker {worker} cannot import a package ({result}). "
                    "Install dask-graphon on every worker."
                )
            # Storage errors are returned as text, so an OSError is from a worker that just died.
            if result is not None and not isinstance(result, OSError):
                raise InputError(
                    f"The worker {worker} cannot see {description}, {shown_path} ({result}). "
                    "Put it on a file system that every worker mounts at the same path, or in an "
                    "object store that they have the credentials for."
                )

    def _wait_for_workers(self) -> list[dict[str, Any]]:
        pending_task = None
        while not (workers := self.client.scheduler_info(n_workers=-1)["workers"]):
            if pending_task is None:
                self.progress.report(Notice("Waiting for a worker"))
                pending_task = self.client.submit(int, pure=False)  # scales an adaptive cluster up
            time.sleep(_POLL_INTERVAL_SECONDS)
        return list(workers.values())

    def _get_cgroup_share(self) -> float:
        """Return the smallest share, in bytes, that any worker has of an enclosing cgroup's limit.

        A worker's own `memory_limit` accounts for the root cgroup only.
        """
        limits_by_worker = self.client.run(read_cgroup_limits, on_error="ignore").values()
        worker_counts = Counter(group for limits in limits_by_worker for group in limits)
        shares: list[float] = []
        for limits in limits_by_worker:
            shares.extend(limit / worker_counts[group] for group, limit in limits.items())
        return min(shares, default=math.inf)


def _release_worker_thread() -> AbstractContextManager[object]:
    """Return a context in which a task that waits for other tasks occupies no worker thread."""
    try:
        distributed.get_worker()
    except ValueError:  # the caller is not a task
        return nullcontext()
    worker_context: AbstractContextManager[object] = distributed.worker_client()
    return worker_context


def _find_probe_directory(location: StoragePath) -> StoragePath:
    """Return the nearest directory at or above `location` in which a file can be written now."""
    if not location.is_hierarchical:
        return location if location.is_bucket else location.parent
    while not location.fs.isdir(location.path) and location.parent != location:
        location = location.parent
    return location


def _make_probe_path(directory: StoragePath) -> StoragePath:
    return directory / f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"


def _probe_access(location: StoragePath, requires_write: bool) -> str | None:
    """Return the reason why this process cannot use `location`, or None if it can."""
    try:
        location.fs.info(location.path)
        if requires_write:
            probe = _make_probe_path(location.parent)
            probe.write(b"")
            probe.remove()
    except FileNotFoundError:
        return "not found"
    except OSError as error:
        return f"{type(error).__name__}: {error}"
    return None
