"""How a process's memory budget is divided among tasks, the cache and intermediate data."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from dask.utils import parse_bytes

from dask_graphon.errors import InputError, LimitError
from dask_graphon.runtime.process import get_resident_bytes, limit_blas_threads, release_free_memory
from dask_graphon.storage.cache import CACHE

# The interpreter, the libraries, the compiler and the allocators' slack.
BASELINE_BYTES = 450_000_000
MIN_TASK_BYTES = 128_000_000
_MAX_TASK_BYTES = 1_500_000_000  # larger tasks are no faster
_MIN_SPARE_BYTES = 22_000_000
MIN_BUDGET_BYTES = BASELINE_BYTES + MIN_TASK_BYTES + _MIN_SPARE_BYTES
_MAX_TASK_FRACTION = 0.7  # of the usable memory

type MemorySize = str | int | None


@dataclass(frozen=True)
class Resources:
    """What an executor has."""

    default_budget_bytes: float  # of each process
    max_budget_bytes: float
    thread_count: int  # in each process
    process_count: int
    shares_memory: bool  # tasks run in this process, so they can pass arrays by reference


@dataclass(frozen=True)
class MemoryPlan:
    """The division of each process's budget. It is small, and is sent to workers with each task."""

    budget_bytes: int
    usable_bytes: int  # the budget less what the process needs for any job
    thread_count: int  # tasks that may run at once in a process
    task_bytes: int
    process_count: int
    shares_memory: bool
    intermediate_fraction: float = 0.6  # of the memory that tasks leave; the rest is cache

    @property
    def max_concurrent_tasks(self) -> int:
        return self.thread_count * self.process_count

    @property
    def intermediate_bytes(self) -> int:
        """The memory for data that one stage leaves for the next."""
        if not self.shares_memory:
            return 0
        return int(self.intermediate_fraction * self._spare_bytes)

    @property
    def cache_bytes(self) -> int:
        return self._spare_bytes - self.intermediate_bytes

    @property
    def _spare_bytes(self) -> int:
        return self.usable_bytes - self.thread_count * self.task_bytes

    def require_task_memory(self, task_bytes: float, purpose: str) -> MemoryPlan:
        """Return a plan whose tasks have `task_bytes`, with fewer running at once if necessary."""
        if task_bytes <= self.task_bytes:
            return self
        if BASELINE_BYTES + task_bytes + _MIN_SPARE_BYTES > self.budget_bytes:
            raise _make_budget_error(purpose, task_bytes)
        required_bytes = math.ceil(task_bytes)
        return replace(
            self,
            usable_bytes=max(self.usable_bytes, required_bytes + _MIN_SPARE_BYTES),
            thread_count=max(1, int(self.thread_count * self.task_bytes // task_bytes)),
            task_bytes=required_bytes,
        )

    def run_task[Result](self, function: Callable[..., Result], *args: object) -> Result:
        """Call `function` within this plan, however many threads the scheduler has."""
        with _get_task_semaphore(self.thread_count), limit_blas_threads():
            CACHE.resize(self.cache_bytes)
            try:
                return function(*args)
            finally:
                if get_resident_bytes() > BASELINE_BYTES + self.usable_bytes / 4:
                    release_free_memory()


@cache
def _get_task_semaphore(thread_count: int) -> threading.Semaphore:
    return threading.Semaphore(thread_count)


def parse_memory(memory: MemorySize) -> int | None:
    """Return the `memory` parameter in bytes. Raise if it is invalid or too small for any job."""
    if memory is None:
        return None
    try:
        byte_count: int = parse_bytes(memory)
    except ValueError, TypeError, AttributeError, OverflowError:
        raise InputError(f"memory must be a size such as '4GB'; got {memory!r}.") from None
    if byte_count < MIN_BUDGET_BYTES:
        raise _make_budget_error(f"any job with memory={memory!r}", MIN_TASK_BYTES)
    return byte_count


def create_memory_plan(requested_bytes: int | None, resources: Resources) -> MemoryPlan:
    budget = min(requested_bytes or resources.default_budget_bytes, resources.max_budget_bytes)
    budget_bytes = max(int(budget), MIN_BUDGET_BYTES)
    baseline_bytes = BASELINE_BYTES
    if resources.shares_memory:  # the caller's own data counts against the budget
        baseline_bytes = max(BASELINE_BYTES, get_resident_bytes() - CACHE.size)
    usable_bytes = max(budget_bytes - baseline_bytes, MIN_TASK_BYTES + _MIN_SPARE_BYTES)
    affordable_threads = max(1, int(_MAX_TASK_FRACTION * usable_bytes // MIN_TASK_BYTES))
    thread_count = min(resources.thread_count, affordable_threads)
    task_bytes = min(max(usable_bytes // (2 * thread_count), MIN_TASK_BYTES), _MAX_TASK_BYTES)
    return MemoryPlan(
        budget_bytes,
        usable_bytes,
        thread_count,
        task_bytes,
        resources.process_count,
        resources.shares_memory,
    )


def _make_budget_error(purpose: str, task_bytes: float) -> LimitError:
    required_megabytes = math.ceil((BASELINE_BYTES + task_bytes + _MIN_SPARE_BYTES) / 5e7) * 50
    return LimitError(
        f"The memory budget is too small for {purpose}. "
        f"The minimum is memory='{required_megabytes}MB' (--memory)."
    )
