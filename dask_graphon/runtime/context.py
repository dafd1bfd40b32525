"""The execution context: everything that a public call needs in order to run tasks."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import dask.base
import dask.callbacks
import dask.local
import dask.threaded
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import Task, TaskRef
from dask.typing import Key

from dask_graphon.runtime.array_store import ArrayStore, FileArrayStore, MemoryArrayStore
from dask_graphon.runtime.checkpoints import Checkpoints
from dask_graphon.runtime.cluster import ClusterExecutor
from dask_graphon.runtime.executor import (
    Executor,
    SchedulerExecutor,
    ThreadExecutor,
    get_local_worker_count,
    is_cancelled,
)
from dask_graphon.runtime.memory_plan import (
    MemoryPlan,
    MemorySize,
    create_memory_plan,
    parse_memory,
)
from dask_graphon.runtime.progress import ProgressReporter, TaskFinished
from dask_graphon.runtime.scratch import ScratchDirectory, ScratchSpace
from dask_graphon.storage.cache import CACHE
from dask_graphon.storage.zarr_array import ZarrGroup

_MAX_TASKS_PER_THREAD = 32
MAX_CLIENT_EDGES = 200_000  # below this, round trips to a cluster take longer than the training


@dataclass(frozen=True)
class ExecutionContext:
    """Each public call creates one, and passes it down. It stays in the caller's process.

    Tasks that need the memory plan receive `plan` alone.
    """

    executor: Executor
    plan: MemoryPlan
    scratch: ScratchSpace
    checkpoints: Checkpoints
    progress: ProgressReporter
    requested_bytes: int | None  # the `memory` parameter

    def map_tasks[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item | Delayed]
    ) -> list[Result]:
        """Return `[function(item) for item in items]`, computed as Dask tasks."""
        items = list(items)
        lazy_items = [item for item in items if isinstance(item, Delayed)]
        if not items:
            return []
        # Scheduling one task would cost more than a pass over a small graph.
        can_call_directly = self.plan.shares_memory and not dask.callbacks.Callback.active
        if len(items) == 1 and can_call_directly and not isinstance(items[0], Delayed):
            return [self.plan.run_task(function, items[0])]

        graph: dict[Key, object] = {}
        for item_graph in {id(item.dask): item.dask for item in lazy_items}.values():
            graph.update(item_graph)
        # Each task carries the function's arguments to its worker, so their number is bounded.
        max_task_count = _MAX_TASKS_PER_THREAD * self.plan.max_concurrent_tasks
        batches = split_by_cost(
            items, [1] * len(items), len(items) if lazy_items else max_task_count
        )
        task_name = f"{_get_function_name(function)}-{uuid.uuid4().hex}"
        keys = [(task_name, index) for index in range(len(batches))]
        run_batch = partial(_run_batch, self.plan, function)
        for key, batch in zip(keys, batches, strict=True):
            if isinstance(batch[0], Delayed):
                graph[key] = Task(key, run_batch, TaskRef(batch[0].key))
            else:
                graph[key] = Task(key, partial(run_batch, *batch))

        pending_keys: set[Key] = set(keys)

        def report_task(key: Key) -> None:
            if key in pending_keys:
                pending_keys.remove(key)
                self.progress.report(TaskFinished(len(keys) - len(pending_keys), len(keys)))

        batch_results = self.executor.execute(graph, keys, self.plan, report_task)
        return [result for results in batch_results for result in results]

    def track_stage(self, name: str) -> AbstractContextManager[None]:
        return self.progress.track_stage(name)

    def require_task_memory(self, task_bytes: float, purpose: str) -> ExecutionContext:
        """Return a context whose tasks have `task_bytes`, or raise a LimitError."""
        return replace(self, plan=self.plan.require_task_memory(task_bytes, purpose))

    def with_max_cache(self) -> ExecutionContext:
        """Return a context for tasks that only read, and leave no data for a later stage."""
        return replace(self, plan=replace(self.plan, intermediate_fraction=0))

    def for_training(self, edge_count: int) -> ExecutionContext:
        """Return a new plan for many short rounds of tasks, on local threads for a small graph."""
        if not self.executor.is_remote or edge_count > MAX_CLIENT_EDGES:
            return self.replan()
        return replace(self, executor=ThreadExecutor(get_local_worker_count())).replan()

    def without_checkpoints(self) -> ExecutionContext:
        """Return a context for an inner step, whose results must not pass for the job's own."""
        return replace(self, checkpoints=Checkpoints())

    def replan(self) -> ExecutionContext:
        """Return a context planned for the workers and the resident memory as they are now."""
        return replace(self, plan=_plan_memory(self.requested_bytes, self.executor))

    def check_scratch_shared(self) -> None:
        """Raise an InputError if some worker cannot use the scratch space."""
        if self.executor.is_remote:
            directory = self.scratch.create_directory()
            description = "the scratch space (--scratch)"
            probe = directory.location / "probe"
            self.executor.check_shared(probe, description, self.scratch.configured_path)

    def create_result_group(self, name: str) -> ZarrGroup:
        """Return an empty group for a result, which a resumed job can reuse."""
        return self.checkpoints.create_group(name) or self.scratch.create_group(name)

    def fits_in_memory(self, byte_count: float) -> bool:
        """Return whether so much intermediate data can stay in memory between stages."""
        return byte_count <= self.plan.intermediate_bytes

    def create_array_store(self, memory_bytes: int) -> ArrayStore:
        """Return a store that holds up to `memory_bytes` in memory, and the rest in files."""
        file_store = self.create_file_store()
        return MemoryArrayStore(memory_bytes, file_store) if memory_bytes else file_store

    def create_file_store(self, spare_files: ScratchDirectory | None = None) -> FileArrayStore:
        """With `spare_files`, the store overwrites the files there, and returns its own there."""
        directory = self.scratch.create_directory(spare_files)
        spare_location = spare_files.location if spare_files else None
        return FileArrayStore(directory.location, directory, spare_location)


def create_context(memory: MemorySize = None) -> ExecutionContext:
    """Return a context for the active Dask scheduler and configuration, without checkpoints."""
    requested_bytes = parse_memory(memory)
    progress = ProgressReporter()
    executor = _get_active_executor(progress)
    plan = _plan_memory(requested_bytes, executor)
    scratch = ScratchSpace.from_config()
    return ExecutionContext(executor, plan, scratch, Checkpoints(), progress, requested_bytes)


def _plan_memory(requested_bytes: int | None, executor: Executor) -> MemoryPlan:
    plan = create_memory_plan(requested_bytes, executor.measure_resources())
    CACHE.resize(plan.cache_bytes)  # the caller reads arrays too, outside tasks
    return plan


def _get_active_executor(progress: ProgressReporter) -> Executor:
    scheduler = dask.base.get_scheduler() or dask.threaded.get
    client = getattr(scheduler, "__self__", None)
    if hasattr(client, "scheduler_info"):
        return ClusterExecutor(client, progress)
    if scheduler is dask.threaded.get:
        return ThreadExecutor(get_local_worker_count())
    return ThreadExecutor(1) if scheduler is dask.local.get_sync else SchedulerExecutor(scheduler)


def _run_batch[Item, Result](
    plan: MemoryPlan, function: Callable[[Item], Result], *items: Item
) -> list[Result]:
    return [plan.run_task(function, item) for item in items if not is_cancelled()]


def _get_function_name(function: object) -> str:
    if isinstance(function, partial):
        return _get_function_name(function.func)
    return str(getattr(function, "__name__", "task")).strip("_")


def split_by_cost[Item](
    items: Sequence[Item], costs: Sequence[float] | np.ndarray, max_count: int
) -> list[Sequence[Item]]:
    """Return at most `max_count` batches of consecutive items, of about equal cost."""
    if max_count >= len(items):
        return [items[start : start + 1] for start in range(len(items))]
    weights = np.maximum(np.asarray(costs, float), 1)
    midpoints = np.cumsum(weights) - weights / 2
    inner_bounds = np.searchsorted(midpoints, np.arange(1, max_count) * weights.sum() / max_count)
    bounds = np.unique([0, *inner_bounds, len(items)])
    return [items[start:stop] for start, stop in pairwise(bounds)]
