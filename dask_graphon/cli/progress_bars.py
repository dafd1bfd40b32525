"""Progress bars for a terminal, drawn by Rich."""

import math
import time
from dataclasses import dataclass

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from dask_graphon.runtime.progress import (
    Notice,
    ProgressEvent,
    StageFinished,
    StageStarted,
    StepFinished,
    TaskFinished,
)

_NAME_WIDTH = 23
_BAR_WIDTH = 16
_REFRESHES_PER_SECOND = 5


@dataclass(frozen=True)
class StageStatus:
    """What the bar of a running stage shows."""

    description: str = ""
    fraction: float | None = None  # None if the amount of remaining work is unknown
    end_time: float | None = None  # the estimated time at which `fraction` reaches 1

    def format_text(self, now: float) -> str:
        """Return the description, and the time left unless the estimate has proved too short."""
        if self.end_time is None or self.end_time <= now:
            return self.description
        return f"{self.description} {_format_duration(math.ceil(self.end_time - now))} left"


class StageTracker:
    """Derives the status of a stage from its events.

    Only steps with a known total predict the end of the whole stage. The tasks of one `map_tasks`
    call, shown as a pass, predict only the end of that pass, because another pass may follow.
    """

    def __init__(self, name: str, start_time: float) -> None:
        self.name = name
        self.start_time = start_time
        self.status = StageStatus()
        self._has_steps = False
        self._pass_count = 0
        self._pass_start_time = start_time
        self._last_task_time = start_time

    def record_step(self, step: StepFinished, now: float) -> None:
        self._has_steps = True
        if step.total_count is None or step.finished_count >= step.total_count:
            self.status = StageStatus(f"step {step.finished_count}")
            return
        description = f"step {step.finished_count}/{step.total_count}"
        fraction = step.finished_count / step.total_count
        end_time = _estimate_end_time(self.start_time, now, fraction)
        self.status = StageStatus(description, fraction, end_time)

    def record_task(self, task: TaskFinished, now: float) -> None:
        if self._has_steps:
            return  # The tasks are only a part of one step.
        if task.finished_count == 1:
            self._pass_count += 1
            self._pass_start_time = self._last_task_time
        self._last_task_time = now
        if task.finished_count >= task.total_count:
            self.status = StageStatus(f"pass {self._pass_count} done")
            return
        fraction = task.finished_count / task.total_count
        end_time = _estimate_end_time(self._pass_start_time, now, fraction)
        self.status = StageStatus(f"pass {self._pass_count}: {fraction:.0%}", fraction, end_time)


class ProgressBars:
    """Draws one bar for each stage on standard error. A finished stage keeps its line."""

    def __init__(self) -> None:
        # Notices and warnings contain paths and ids, which must be printed literally.
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._stage: StageTracker | None = None
        self._live: Live | None = None

    def handle_event(self, event: ProgressEvent) -> None:
        match event:
            case StageStarted(name):
                self._start_stage(name)
            case StageFinished(name, seconds):
                self.close()
                full_bar = ProgressBar(total=1, completed=1, width=_BAR_WIDTH)
                self._console.print(_render_row(name, full_bar, f"{seconds:.1f} s"))
            case StepFinished() if self._stage is not None:
                self._stage.record_step(event, time.monotonic())
            case TaskFinished() if self._stage is not None:
                self._stage.record_task(event, time.monotonic())
            case Notice(message):
                self._console.print(Text(message), soft_wrap=True)

    def close(self) -> None:
        """Erase the bar of the running stage, if there is one, and restore the cursor."""
        if self._live is not None:
            self._live.stop()
        self._live = None
        self._stage = None

    def _start_stage(self, name: str) -> None:
        self.close()
        stage = StageTracker(name, time.monotonic())
        self._stage = stage
        self._live = Live(
            console=self._console,
            get_renderable=lambda: _render_running_stage(stage),
            refresh_per_second=_REFRESHES_PER_SECOND,
            transient=True,
            redirect_stdout=False,  # Results must stay on standard output.
        )
        self._live.start(refresh=True)


def _estimate_end_time(start_time: float, now: float, fraction: float) -> float | None:
    return start_time + (now - start_time) / fraction if fraction > 0 else None


def _render_running_stage(stage: StageTracker) -> Table:
    now = time.monotonic()
    status = stage.status
    total = None if status.fraction is None else 1  # A bar without a total pulses.
    bar = ProgressBar(total=total, completed=status.fraction or 0, width=_BAR_WIDTH)
    elapsed = _format_duration(int(now - stage.start_time))
    return _render_row(stage.name, bar, f"{elapsed}  {status.format_text(now)}")


def _render_row(name: str, bar: ProgressBar, details: str) -> Table:
    row = Table.grid(padding=(0, 1))
    row.add_column(min_width=_NAME_WIDTH, no_wrap=True)
    row.add_column(width=_BAR_WIDTH)
    row.add_column(no_wrap=True)
    row.add_row(Text(name), bar, Text(details))
    return row


def _format_duration(total_seconds: int) -> str:
    total_minutes, seconds = divmod(total_seconds, 60)
    hours, minutes = divmod(total_minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
