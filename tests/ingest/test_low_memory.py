"""Ingest when the intermediate data does not fit in memory."""

import re
import tracemalloc

import numpy as np
import pytest
import zarr

import dask_graphon as dg
from dask_graphon.ingest import tile_layout
from dask_graphon.ingest.entries import Bucket, StoredEntries
from dask_graphon.ingest.entry_merge import merge_buckets_incrementally
from dask_graphon.runtime.context import create_context
from tests.helpers.reference import list_both_directions, read_stored_edges


@pytest.mark.parametrize("memory", ["600MB", None])
def test_graph_is_the_same_with_and_without_spilling(memory):
    ids = np.random.default_rng(0).integers(10**12, size=200_000)
    edges = ids[dg.BlockModel(len(ids), 20).edges()]
    expected_nodes, expected_degrees = np.unique(edges, return_counts=True)

    graph = dg.read_edges(edges, memory=memory)

    assert graph.n_edges == len(edges)
    np.testing.assert_array_equal(graph.nodes, expected_nodes)
    matrix = graph.matrices.source
    degrees, _, _ = matrix.compute_row_sums(matrix.blocks)
    np.testing.assert_array_equal(degrees, expected_degrees)


def test_incremental_merge_frees_the_memory_of_repeated_keys():
    keys = np.zeros(4_000_000, np.int64)
    buckets = [Bucket(StoredEntries(keys), 0, len(keys))]

    def merge_keys():
        return merge_buckets_incrementally(
            buckets, key_range=range(1), key_bits=2, reduction="sum", batch_size=20_000
        )

    merge_keys()  # This compiles the kernels.
    tracemalloc.start()
    try:
        entries = merge_keys()
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert entries.keys.tolist() == [0]
    assert entries.values is None
    assert peak_bytes < keys.nbytes / 10


def test_blocks_too_large_to_sort_at_once_keep_their_edges(tiny_tiles, monkeypatch):
    max_sorted_entries = 200
    task_bytes = create_context("600MB").plan.task_bytes
    monkeypatch.setattr(tile_layout, "_ENTRY_BYTES", task_bytes // max_sorted_entries)
    rng = np.random.default_rng(0)
    uniform_edges = rng.integers(500, size=(900, 2))
    hub_edges = rng.integers([2, 500], size=(5000, 2))
    edges = np.concatenate([uniform_edges, hub_edges])
    graph = dg.read_edges(edges, memory="600MB")
    assert read_stored_edges(graph) == list_both_directions(edges.tolist())


def test_minimum_budget_in_the_error_message_is_sufficient(tmp_path):
    shape = (6_000_000, 2)
    array = zarr.create_array(tmp_path, shape=shape, chunks=shape, dtype="int64")
    array[:2] = [[1, 2], [2, 3]]
    with pytest.raises(dg.GraphonError, match="chunks") as error:
        dg.read_edges(tmp_path, memory="600MB")
    min_budget = re.search(r"'(\d+MB)'", str(error.value)).group(1)
    assert dg.read_edges(tmp_path, memory=min_budget).n_edges == 2
