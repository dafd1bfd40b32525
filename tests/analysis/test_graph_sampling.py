"""Random graphs that are sampled from a fitted model."""

import numpy as np
import pytest

import dask_graphon as dg
from tests.helpers.graphs import KINDS, sample_adjacency
from tests.helpers.reference import read_matrix

SAMPLE_COUNT = 20


@pytest.mark.parametrize("kind", KINDS)
def test_sampled_edges_follow_the_model_probabilities(kind):
    model = dg.USVT().fit(read_matrix(sample_adjacency(kind, "hubs"), kind=kind))
    probabilities = model.probability_matrix().compute()
    counts = np.zeros_like(probabilities)
    for seed in range(SAMPLE_COUNT):
        edges = model.sample(seed).compute()
        np.add.at(counts, (edges.src, edges.dst), 1)
    if kind == "undirected":
        counts = counts + counts.T
    assert not counts[probabilities == 0].any()
    assert (counts[probabilities == 1] == SAMPLE_COUNT).all()

    is_tested = (probabilities > 0.02) & (probabilities < 0.98)
    expected_counts = SAMPLE_COUNT * probabilities[is_tested]
    variances = expected_counts * (1 - probabilities[is_tested])
    squared_z_scores = (counts[is_tested] - expected_counts) ** 2 / variances
    assert squared_z_scores.mean() == pytest.approx(1, abs=0.06)
