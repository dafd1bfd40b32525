"""The step function that `graphon` computes from a fitted model."""

import numpy as np
import pytest
from scipy.stats import spearmanr

import dask_graphon as dg
from tests.helpers.graphs import KINDS, sample_adjacency
from tests.helpers.reference import compute_dense_scores, read_matrix


def test_step_function_recovers_a_monotone_graphon():
    node_count = 1500
    step_count = 20
    graphon = dg.Graphon.minimum(node_count)
    model = dg.USVT().fit(dg.read_edges(graphon.edges(), nodes=range(node_count)))
    step_function = model.graphon(step_count)
    assert spearmanr(graphon.positions[step_function.order], range(node_count)).statistic > 0.97
    midpoints = (np.arange(step_count) + 0.5) / step_count
    errors = step_function(midpoints[:, None], midpoints) - np.minimum.outer(midpoints, midpoints)
    assert abs(errors).mean() < 0.016


@pytest.mark.parametrize("kind", KINDS)
def test_step_values_are_block_means_of_the_ordered_scores(kind):
    model = dg.USVT().fit(read_matrix(sample_adjacency(kind), kind=kind))
    coarse = model.graphon(12)
    ordered_scores = compute_dense_scores(model)[np.ix_(coarse.order, coarse.target_order)]
    block_means = ordered_scores.reshape(12, 20, 12, -1).mean(axis=(1, 3))
    np.testing.assert_allclose(coarse.values, block_means.clip(0, 1), atol=1e-5)

    # With more steps than nodes, each score is repeated.
    fine_step_count = 480
    fine = model.graphon(fine_step_count)
    source_count, target_count = ordered_scores.shape
    values = fine.values[:: fine_step_count // source_count, :: fine_step_count // target_count]
    np.testing.assert_allclose(values, ordered_scores.clip(0, 1), atol=1e-5)
