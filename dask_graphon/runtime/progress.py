"""Typed progress events, and the listener that receives them."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StageStarted:
    """An outermost stage has started. Stages nested in it are not reported."""

    name: str


@dataclass(frozen=True)
class StageFinished:
    """An outermost stage has finished. A stage that raises an error does not send this."""

    name: str
    seconds: float


@dataclass(frozen=True)
class TaskFinished:
    """A task of one `map_tasks` call has finished. A stage may make many such calls."""

    finished_count: int
    total_count: int


@dataclass(frozen=True)
class StepFinished:
    """A step of a stage with several rounds of tasks, such as a fold or a solver iteration."""

    finished_count: int
    total_count: int | None  # None if the number of steps is not known in advance


@dataclass(frozen=True)
class Notice:
    """A fact that the user should see once, such as that a job has resumed."""

    message: str


type ProgressEvent = StageStarted | StageFinished | TaskFinished | StepFinished | Notice
type ProgressListener = Callable[[ProgressEvent], None]

_LISTENER: ContextVar[ProgressListener | None] = ContextVar("progress_listener", default=None)
# One public call may make another inside a stage, so the depth is not kept in a reporter.
_STAGE_DEPTH = ContextVar("stage_depth", default=0)


@contextmanager
def use_progress_listener(listener: ProgressListener) -> Iterator[None]:
    """Send `listener` the events of the calls that start inside this block."""
    with _LISTENER.set(listener):
        yield


class ProgressReporter:
    """Logs the stages of one call, and passes every event to the current listener."""

    def __init__(self) -> None:
        self._listener = _LISTENER.get()

    def report(self, event: ProgressEvent) -> None:
        """Log `event` if it is a stage or a notice, and pass it to the listener."""
        match event:
            case StageStarted(name):
                logger.info("%s", name)
            case StageFinished(name, seconds):
                logger.info("%s: %.1f s", name, seconds)
            case Notice(message):
                logger.info("%s", message)
            case StepFinished() if _STAGE_DEPTH.get() > 1:
                return  # The steps of an inner stage do not measure the outer one.
        if self._listener is not None:
            self._listener(event)

    @contextmanager
    def track_stage(self, name: str) -> Iterator[None]:
        """Report the start and the duration of a stage, unless it is part of another."""
        is_outermost = _STAGE_DEPTH.get() == 0
        start_time = time.perf_counter()
        if is_outermost:
            self.report(StageStarted(name))
        with _STAGE_DEPTH.set(_STAGE_DEPTH.get() + 1):
            yield
        if is_outermost:
            self.report(StageFinished(name, time.perf_counter() - start_time))
