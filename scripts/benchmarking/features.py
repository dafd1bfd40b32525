"""One timed use of every feature, through the Python API and through the command line."""

import shutil
import time
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import zarr
from sklearn.metrics import adjusted_rand_score

import dask_graphon as dg
from benchmarking.commands import get_memory_arguments, run_command
from benchmarking.measurement import open_cluster

_LABEL_COUNT = 5
_DETERMINISTIC_LABEL_FRACTION = 0.7  # These labels depend on the ids, and the rest are random.
_QUERY_PAIR_COUNT = 100_000
_NEW_NODE_COUNT = 1000
_EDGES_PER_NEW_NODE = 20


def write_inputs(edges_path, directory):
    """Write the edges as CSV, as zarr and with labels, then query pairs and new nodes' edges."""
    rng = np.random.default_rng(0)
    table = pq.read_table(edges_path, columns=["src", "dst"])
    edges = np.column_stack([table["src"], table["dst"]])
    pyarrow.csv.write_csv(table, directory / "edges.csv")
    zarr.create_array(directory / "edges.zarr", data=edges, chunks=(1 << 20, 2))

    is_deterministic = rng.random(len(edges)) < _DETERMINISTIC_LABEL_FRACTION
    random_labels = rng.integers(_LABEL_COUNT, size=len(edges))
    labels = np.where(is_deterministic, edges.sum(axis=1) % _LABEL_COUNT, random_labels)
    labeled_table = table.append_column("label", [labels.astype(np.int8)])
    pq.write_table(labeled_table, directory / "labeled.parquet")

    sources = rng.choice(edges[:, 0], _QUERY_PAIR_COUNT)
    targets = rng.choice(edges[:, 1], _QUERY_PAIR_COUNT)
    pq.write_table(pa.table({"src": sources, "dst": targets}), directory / "pairs.parquet")

    # The graph has no negative ids, so these nodes are new.
    new_sources = np.repeat(-1 - np.arange(_NEW_NODE_COUNT), _EDGES_PER_NEW_NODE)
    new_edges = pa.table({"src": new_sources, "dst": targets[: len(new_sources)]})
    pq.write_table(new_edges, directory / "new.parquet")


def _run_python_steps(edges_path, kind, directory, memory):
    """Run the steps in order, and yield the name of each one when it has finished."""
    read_graph = partial(dg.read_edges, kind=kind, memory=memory)
    pairs = pq.read_table(directory / "pairs.parquet")
    graph = read_graph(directory / "edges.csv")
    yield "read CSV"
    graph = read_graph(directory / "edges.zarr")
    yield "read zarr"
    graph = read_graph(edges_path)
    yield "read Parquet"

    model = dg.USVT(memory=memory).fit(graph)
    yield "USVT: fit"
    model.save(directory / "saved", overwrite=True)
    yield "USVT: save"
    dg.load(directory / "saved").predict_proba(pairs)
    yield "USVT: load, 100,000 pairs"
    model.top_links(10).probability.sum().compute()
    yield "USVT: top 10"
    model.new_nodes(directory / "new.parquet").top_links(10).compute()
    yield "1,000 new nodes: top 10"
    model.communities().compute()
    yield "communities"
    dg.write_report(model, directory / "report.html", overwrite=True)
    yield "report"

    model = dg.LinkPredictor(memory=memory).fit(graph)
    yield "LinkPredictor: fit"
    model.predict_proba(pairs)
    yield "LinkPredictor: 100,000 pairs"
    model.top_links(10).probability.sum().compute()
    yield "LinkPredictor: top 10"
    dg.evaluate(graph, memory=memory)
    yield "evaluate"

    labeled_graph = read_graph(directory / "labeled.parquet", label="label")
    model = dg.LabelPredictor(memory=memory).fit(labeled_graph)
    yield "LabelPredictor: read, fit"
    model.predict_proba(pairs)
    yield "LabelPredictor: 100,000 pairs"

    sampler = dg.BlockModel(graph.n_nodes, mean_degree=2 * graph.n_edges / graph.n_nodes)
    sampler.write(directory / "sampled.parquet", overwrite=True, memory=memory)
    yield "sample"


def _warm_up(kind, parent_directory):
    """Run every step on a small graph, so that imports and compilation are not timed."""
    directory = parent_directory / "warm-up"
    edges_path = directory / "edges.parquet"
    dg.BlockModel(34_000, mean_degree=6, blocks=4, mixing=0.05, kind=kind).write(edges_path)
    write_inputs(edges_path, directory)
    # LinkPredictor falls back to USVT on a block model, so a ring exercises the path kernels.
    ring_size = 900
    ring = [(node, (node + step) % ring_size) for node in range(ring_size) for step in (1, 2, 3)]
    dg.LinkPredictor().fit(dg.read_edges(ring, kind=kind)).top_links().compute()
    list(_run_python_steps(edges_path, kind, directory, memory=None))
    shutil.rmtree(directory)


def time_python_steps(workload, directory, memory, worker_count):
    """Return the seconds of each step, by name."""
    _warm_up(workload.kind, directory)
    seconds_by_step = {}
    with open_cluster(worker_count) as client:
        if client is not None:
            _warm_up(workload.kind, directory)
        start_time = time.perf_counter()
        for name in _run_python_steps(workload.edges_path, workload.kind, directory, memory):
            seconds_by_step[name] = time.perf_counter() - start_time
            start_time = time.perf_counter()
    return seconds_by_step


def time_commands(workload, directory, memory):
    """Return the `CommandResult` of each command, by name. The times include start-up."""
    edges = workload.edges_path
    labeled_edges = directory / "labeled.parquet"
    new_edges = directory / "new.parquet"
    model = directory / "model"
    output = directory / "out.parquet"
    kind_option = ["--kind", workload.kind]
    commands = {
        "fit --method usvt": ["fit", edges, model, "--method", "usvt", *kind_option],
        "query --pairs": ["query", model, "--pairs", directory / "pairs.parquet", "--out", output],
        "export --top 10": ["export", model, output, "--top", "10"],
        "export --new-edges": ["export", model, output, "--top", "10", "--new-edges", new_edges],
        "export --communities": ["export", model, output, "--communities"],
        "report": ["report", model, directory / "report.html"],
        "predict": ["predict", edges, output, *kind_option],
        "evaluate": ["evaluate", edges, *kind_option],
        "fit --method labels": ["fit", labeled_edges, model, "--method", "labels", *kind_option],
    }
    options = ["--overwrite", *get_memory_arguments(memory)]
    return {
        name: run_command(directory, *arguments, *options) for name, arguments in commands.items()
    }


def measure_community_agreement(workload, directory):
    """Return the adjusted Rand index between the planted blocks and the model's communities.

    The model is the one that `time_python_steps` saved.
    """
    communities = dg.load(directory / "saved").communities().compute()
    return adjusted_rand_score(workload.block_model.labels[communities.node], communities.community)
