"""The stochastic block model sampler."""

import numpy as np
import pytest

import dask_graphon as dg
from dask_graphon.datasets import base as sampler
from tests.helpers.reference import list_both_directions, read_stored_edges


@pytest.mark.parametrize(
    "options", [{"mean_degree": 20}, {"mean_degree": 300}, {"mean_degree": 60, "exponent": 2.1}]
)
def test_edges_follow_the_stated_probabilities(options):
    node_count = 1200
    block_model = dg.BlockModel(node_count, blocks=3, **options)
    edges = block_model.edges()
    assert len(list_both_directions(edges.tolist())) == 2 * len(edges)  # no duplicates or loops
    adjacency = np.zeros((node_count, node_count))
    adjacency[*np.sort(edges).T] = 1
    pairs = np.column_stack(np.triu_indices(node_count, 1))
    probabilities = block_model.probability(pairs)
    for decile in np.array_split(np.argsort(probabilities), 10):
        edge_count = adjacency[*pairs[decile].T].sum()
        variance = probabilities[decile] @ (1 - probabilities[decile])
        assert abs(edge_count - probabilities[decile].sum()) <= 4 * np.sqrt(variance)


def test_sample_has_the_requested_mean_degree_and_blocks():
    block_model = dg.BlockModel(20_000, 10, blocks=4, mixing=0)
    sources, targets = block_model.edges().T
    assert len(sources) == pytest.approx(100_000, rel=0.02)
    assert (block_model.labels[sources] == block_model.labels[targets]).all()
    assert np.bincount(block_model.labels).tolist() == [5000] * 4


def assert_written_edges_match(path, block_model):
    expected = list_both_directions(block_model.edges().tolist())
    assert read_stored_edges(dg.read_edges(path)) == expected


@pytest.mark.parametrize("file_name", ["edges.parquet", "edges.zarr"])
def test_write_stores_all_edges_on_a_cluster_and_on_threads(
    tmp_path, monkeypatch, open_cluster_client, file_name
):
    path = tmp_path / file_name
    block_model = dg.BlockModel(500, 12, 2, seed=3)
    with open_cluster_client():
        assert block_model.write(path) == len(block_model.edges())
    assert_written_edges_match(path, block_model)

    # These limits split the output into several partitions and chunks.
    monkeypatch.setattr(sampler, "EDGES_PER_TASK", 700)
    monkeypatch.setattr(sampler, "_ZARR_CHUNK_ROWS", 256)
    block_model.write(path, overwrite=True)
    assert_written_edges_match(path, block_model)
    assert list(tmp_path.iterdir()) == [path]
