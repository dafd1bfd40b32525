"""Commands stay within their memory budget, and queries that cannot are rejected."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dask_graphon as dg
from dask_graphon.runtime.context import create_context

BUDGET = "600MB"
BUDGET_BYTES = 600e6
BASELINE_BYTES = 450e6

# This prints the peak of the command alone, in KiB. `ru_maxrss` would start from the peak of the
# test process, from which the command is forked.
MEASURING_SCRIPT = """
import re, sys
from dask_graphon.cli.main import main
status = main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""
requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")


def measure_peak_bytes(*arguments, memory=BUDGET):
    """Run a command in a new process, and return its peak resident memory."""
    command = [sys.executable, "-c", MEASURING_SCRIPT, *map(str, arguments), "--memory", memory]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return 1024 * int(process.stdout)


def assert_plan_fits_budget(plan, budget_bytes):
    assert plan.intermediate_bytes >= 0
    assert plan.cache_bytes >= 0
    planned_bytes = plan.thread_count * plan.task_bytes + plan.intermediate_bytes + plan.cache_bytes
    assert planned_bytes <= budget_bytes - BASELINE_BYTES


@requires_linux
@pytest.mark.parametrize(
    ("node_count", "has_text_ids", "method"),
    [(500_000, False, "usvt"), (200_000, True, "links")],
    ids=["one huge row group", "long text ids"],
)
def test_budget_holds_where_a_larger_budget_uses_more(tmp_path, node_count, has_text_ids, method):
    edges = dg.BlockModel(node_count, 40, 8, exponent=2.5).edges()
    ids = pa.array(np.random.default_rng(0).integers(2**62, size=edges.max() + 1))
    if has_text_ids:
        ids = pa.array([f"https://example.org/people/{number:060}" for number in ids.to_pylist()])
    edges_path = tmp_path / "edges"
    pq.write_table(
        pa.table({"src": ids.take(edges[:, 0]), "dst": ids.take(edges[:, 1])}),
        edges_path,
        row_group_size=10**9,
    )
    low_memory_path = tmp_path / "low_memory"
    high_memory_path = tmp_path / "high_memory"

    command = ["predict", "--method", method, edges_path]
    assert measure_peak_bytes(*command, low_memory_path) < BUDGET_BYTES
    assert measure_peak_bytes(*command, high_memory_path, memory="8GB") > BUDGET_BYTES
    actual = pd.read_parquet(low_memory_path)
    expected = pd.read_parquet(high_memory_path)
    np.testing.assert_allclose(actual.probability, expected.probability, rtol=1e-5)


@requires_linux
def test_budget_holds_for_a_hub_and_a_heavily_repeated_edge(tmp_path):
    hub_degree = 4_000_000
    repeat_count = 20_000_000
    sources = np.repeat([0, 1], [hub_degree, repeat_count])
    targets = np.concatenate([np.arange(1, hub_degree + 1), np.full(repeat_count, 2)])
    pq.write_table(pa.table({"src": sources, "dst": targets}), tmp_path / "edges")
    assert measure_peak_bytes("ingest", tmp_path / "edges", tmp_path / "graph") < BUDGET_BYTES
    assert dg.open_graph(tmp_path / "graph").n_edges == hub_degree + 1


@requires_linux
def test_budget_holds_for_ids_of_nearly_the_maximum_length(tmp_path):
    ids = pa.array([f"{index:08}".ljust(4000, "x") for index in range(50_000)])
    shuffled_ids = ids.take(np.random.default_rng(0).permutation(len(ids)))
    pq.write_table(pa.table({"src": ids, "dst": shuffled_ids}), tmp_path / "edges")
    assert measure_peak_bytes("ingest", tmp_path / "edges", tmp_path / "graph") < BUDGET_BYTES
    assert dg.open_graph(tmp_path / "graph").n_nodes == len(ids)


@requires_linux
def test_budget_holds_for_an_export_larger_than_it(tmp_path):
    node_count = 8000
    model_path = tmp_path / "model"
    output_directory = tmp_path / "links"
    dg.USVT().fit(dg.BlockModel(node_count, 20, 2).edges()).save(model_path)
    options = ["--above", 0, "--include-known"]
    assert measure_peak_bytes("export", model_path, output_directory, *options) < BUDGET_BYTES
    row_count = sum(pq.read_metadata(part).num_rows for part in output_directory.iterdir())
    assert row_count == node_count * (node_count - 1) // 2


@pytest.mark.parametrize(("memory", "budget_bytes"), [("600MB", 600e6), ("3GB", 3e9)])
def test_local_plan_allocates_no_more_than_the_budget(memory, budget_bytes):
    assert_plan_fits_budget(create_context(memory).plan, budget_bytes)


@pytest.mark.parametrize(("memory", "budget_bytes"), [("600MB", 600e6), ("2GB", 2e9)])
def test_cluster_plan_allocates_no_more_than_the_budget(open_cluster_client, memory, budget_bytes):
    with open_cluster_client():
        plan = create_context(memory).plan
    assert_plan_fits_budget(plan, budget_bytes)


def test_oversized_queries_are_rejected_immediately():
    model = dg.USVT(max_rank=1).fit(dg.BlockModel(200_000, 6, 1).edges())
    size_pattern = r"about 19,9\d\d,\d{3},\d{3} links \(\d+.* GiB\)"
    for min_probability in (0, 1e-6):
        with pytest.raises(dg.GraphonError, match=size_pattern):
            model.links_above(min_probability)
    with pytest.raises(dg.GraphonError, match="Lower k"):
        model.top_links(50_000)
    with pytest.raises(dg.GraphonError, match=r"k must be .* 100,000"):
        model.top_links(150_000, nodes=model.nodes_[:1])
    with pytest.raises(dg.GraphonError, match="minimum is"):
        model.set_params(memory="1GB").best_links(50_000_000)
