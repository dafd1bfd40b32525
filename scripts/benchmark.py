"""Time workloads against baselines, and print speed-ups, errors and peak memory.

    python scripts/benchmark.py million hubs
    python scripts/benchmark.py web enron ego_twitter cnr2000 --graphs DIRECTORY

Each implementation runs in its own process. Imports and kernel compilation are not timed.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarking import commands, features, fitting, kernels, queries, text_input
from benchmarking.cluster_traffic import measure_pass_traffic
from benchmarking.measurement import run_in_new_process
from benchmarking.scipy_baselines import time_resource_allocation
from benchmarking.workloads import BLOCK_MODEL_PARAMETERS, prepare_workload


def format_gigabytes(byte_count):
    return f"{byte_count / 1e9:.2f} GB"


def measure_fastest_fit(repeat_count, measure_fit, *arguments):
    results = [run_in_new_process(measure_fit, *arguments) for _ in range(repeat_count)]
    return min(results, key=lambda result: result.seconds)


def print_fit(name, fit, baseline=None):
    speedup = "" if baseline is None else f"{baseline.seconds / fit.seconds:6.2f}x SciPy"
    print(
        f"  {name:22} {fit.seconds:8.3f} s {speedup:13}   rank {fit.rank:3}"
        f"   error {fit.error:.4f}   peak {format_gigabytes(fit.peak_memory_bytes)}",
        flush=True,
    )


def benchmark_fits(workload, model_path, options):
    def measure_usvt(output_path, worker_count):
        arguments = (workload, output_path, options.memory, worker_count)
        return measure_fastest_fit(options.repeat, fitting.measure_usvt_fit, *arguments)

    threaded_fit = measure_usvt(model_path, worker_count=0)
    baseline = None
    if workload.fits_in_memory:
        rank = threaded_fit.rank if workload.block_model is None else workload.block_model.blocks
        baseline = measure_fastest_fit(options.repeat, fitting.measure_scipy_fit, workload, rank)
        print_fit("fit: tuned SciPy", baseline)
    print_fit("fit: threads", threaded_fit, baseline)
    if options.workers == 0:
        return
    cluster_fit = measure_usvt(None, options.workers)
    print_fit(f"fit: {options.workers} workers", cluster_fit, baseline)
    traffic = run_in_new_process(measure_pass_traffic, model_path, options.memory, options.workers)
    print(
        f"    {cluster_fit.seconds / threaded_fit.seconds:.2f}x the time on threads;"
        f" a pass is {traffic.task_count} tasks, {format_gigabytes(traffic.read_bytes)} read,"
        f" {format_gigabytes(traffic.written_bytes)} written",
        flush=True,
    )


def benchmark_queries(model_path):
    for compare_query in queries.COMPARISONS:
        result = run_in_new_process(compare_query, model_path)
        speedup = result.baseline_seconds / result.seconds
        print(
            f"  {result.name:22} {result.seconds:8.3g} s {speedup:6.2f}x {result.baseline_name}"
            f" ({result.baseline_seconds:.3g} s)",
            flush=True,
        )


def benchmark_commands(workload, directory, memory):
    model_path = directory / "model"
    links_path = directory / "links.parquet"
    arguments_by_command = {
        "fit": [workload.edges_path, model_path, "--method", "usvt"],
        "export": [model_path, links_path, "--top", "10"],
    }
    memory_arguments = commands.get_memory_arguments(memory)
    for command, arguments in arguments_by_command.items():
        result = commands.run_command(directory, command, *arguments, *memory_arguments)
        print(
            f"  {command}: {result.seconds:.1f} s,"
            f" peak memory {format_gigabytes(result.peak_memory_bytes)},"
            f" peak disk {format_gigabytes(result.peak_disk_bytes)}"
        )
        for line in result.stage_lines:
            print(f"    {line}", flush=True)
    quality = run_in_new_process(commands.measure_model_quality, workload, model_path)
    sizes = [
        f"{path.stem} {format_gigabytes(commands.measure_directory_bytes(path))}"
        for path in (Path(workload.edges_path), model_path, links_path)
    ]
    print(f"  rank {quality.rank}, {quality.pass_count} passes, error {quality.error:.4f};", *sizes)


def benchmark_text_input(workload, directory):
    text_path = directory / "edges.txt"

    def time_read_edges(edges_path):
        return run_in_new_process(text_input.time_read_edges, workload, directory, edges_path)

    for name, separator in text_input.SEPARATORS.items():
        run_in_new_process(text_input.write_text_edges, workload, text_path, separator)
        text_seconds = time_read_edges(text_path)
        pyarrow_seconds = run_in_new_process(text_input.time_pyarrow_read, text_path, separator)
        parquet_seconds = time_read_edges(workload.edges_path)
        ratio = text_seconds / (pyarrow_seconds + parquet_seconds)
        print(
            f"  {name:8} {text_seconds:6.2f} s = {ratio:.2f}x"
            f" (pyarrow {pyarrow_seconds:.2f} + Parquet {parquet_seconds:.2f})"
        )


def benchmark_features(workload, directory, options):
    run_in_new_process(features.write_inputs, workload.edges_path, directory)
    columns = [
        run_in_new_process(
            features.time_python_steps, workload, directory, options.memory, worker_count
        )
        for worker_count in sorted({0, options.workers})
    ]
    for name in columns[0]:
        print(f"  {name:30}", *(f"{column[name]:8.3g} s" for column in columns), flush=True)
    for name, result in features.time_commands(workload, directory, options.memory).items():
        peak_memory = format_gigabytes(result.peak_memory_bytes)
        print(f"  dask-graphon {name:20} {result.seconds:5.1f} s, peak {peak_memory}", flush=True)
    if workload.block_model is None:
        seconds = run_in_new_process(time_resource_allocation, workload)
        print(f"  SciPy's top 10 by resource allocation: {seconds:.3g} s")
    else:
        agreement = run_in_new_process(features.measure_community_agreement, workload, directory)
        print(f"  communities: adjusted Rand index {agreement:.4f}")


def benchmark_kernels(workload):
    for result in run_in_new_process(kernels.measure_kernels, workload):
        print(
            f"  {result.name:22} {result.rate / 1e9:6.1f} {result.unit},"
            f" {result.rate / result.peak_rate:.0%} of {result.peak_rate / 1e9:.0f}"
        )


def run_workload(name, directory, options):
    workload = run_in_new_process(
        prepare_workload, name, directory, options.graphs, options.seed, options.scale
    )
    print(f"{name}: {workload.description}", flush=True)
    if options.commands:
        benchmark_commands(workload, directory, options.memory)
    elif options.features:
        benchmark_features(workload, directory, options)
    elif options.kernels:
        benchmark_kernels(workload)
    elif options.text:
        benchmark_text_input(workload, directory)
    else:
        model_path = str(directory / "model")
        benchmark_fits(workload, model_path, options)
        if not options.fit_only:
            benchmark_queries(model_path)


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_option = parser.add_argument
    names = ", ".join(BLOCK_MODEL_PARAMETERS)
    add_option("workloads", nargs="+", help=f"{names}, web, or the name of a graph in --graphs")
    add_option("--graphs", type=Path, default=Path(), help="directory of NAME.parquet edge lists")
    add_option("--seed", type=int, default=0, help="seed of the sampled graph or of the split")
    add_option("--scale", type=float, default=1, help="multiplier of a sampled graph's size")
    add_option("--repeat", type=int, default=1, help="report the fastest of this many fits")
    add_option("--workers", type=int, default=0, help="also run on a local cluster of this size")
    add_option("--memory", help="memory budget, such as 4GB")
    add_option("--fit-only", action="store_true", help="skip the queries")
    add_mode = parser.add_argument_group("alternative benchmarks").add_argument
    add_mode("--commands", action="store_true", help="time the stages of `fit` and `export`")
    add_mode("--text", action="store_true", help="time reading the edges from text")
    add_mode("--features", action="store_true", help="time every feature; requires integer ids")
    add_mode("--kernels", action="store_true", help="compare the kernels with the machine's peak")
    return parser.parse_args()


def main():
    options = parse_options()
    for name in options.workloads:
        with tempfile.TemporaryDirectory() as directory:
            run_workload(name, Path(directory), options)


if __name__ == "__main__":
    main()
