"""The time, peak memory and peak disk use of command-line runs."""

import os
import shutil
import subprocess
import sys
import threading
import time
from typing import NamedTuple

import dask_graphon as dg
from benchmarking.measurement import get_peak_bytes

_DISK_POLL_SECONDS = 0.2


class CommandResult(NamedTuple):
    stage_lines: list[str]  # the log lines that give the duration of a stage
    seconds: float
    peak_memory_bytes: int
    peak_disk_bytes: int  # in addition to what was in use at the start


class ModelQuality(NamedTuple):
    rank: int
    pass_count: int
    error: float


def run_command(directory, *arguments):
    """Run `dask-graphon` with `arguments`, while watching the disk that holds `directory`."""
    start_time = time.perf_counter()
    initial_free_bytes = shutil.disk_usage(directory).free
    free_byte_samples = [initial_free_bytes]
    process = subprocess.Popen(
        [sys.executable, "-m", "dask_graphon", *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    finished = threading.Event()

    def poll_free_bytes():
        while not finished.wait(_DISK_POLL_SECONDS):
            free_byte_samples.append(shutil.disk_usage(directory).free)

    threading.Thread(target=poll_free_bytes, daemon=True).start()
    log_lines = process.stderr.read().splitlines()
    _, wait_status, usage = os.wait4(process.pid, 0)
    finished.set()
    if wait_status != 0:
        sys.exit("\n".join(log_lines))
    return CommandResult(
        stage_lines=[line for line in log_lines if line.endswith(" s") and ":" in line],
        seconds=time.perf_counter() - start_time,
        peak_memory_bytes=get_peak_bytes(usage),
        peak_disk_bytes=initial_free_bytes - min(free_byte_samples),
    )


def get_memory_arguments(memory):
    return ["--memory", memory] if memory else []


def measure_directory_bytes(directory):
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def measure_model_quality(workload, model_path):
    model = dg.load(model_path)
    return ModelQuality(model.rank_, model.n_passes_, workload.compute_error(model.predict_proba))
