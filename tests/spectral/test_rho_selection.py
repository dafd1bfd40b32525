"""The selection of `rho` by cross-validation."""

import numpy as np
import pytest

import dask_graphon as dg
from tests.helpers.graphs import KINDS


@pytest.mark.parametrize("rho", [0.05, 0.5])
def test_selected_rho_is_as_accurate_as_the_true_rho(rho):
    graphon = dg.Graphon.blocks([[0.9, 0.2, 0.1], [0.2, 0.7, 0.3], [0.1, 0.3, 0.9]], 1500, rho)
    graph = dg.read_edges(graphon.edges())
    model = dg.USVT("universal", "hard", rho="cv").fit(graph)
    oracle = dg.USVT(2.01 * np.sqrt(1500 * rho), "hard").fit(graph)
    assert model.rank_ == 3
    assert rho / 3 < model.rho_ <= 1
    assert graphon.mean_squared_error(model) <= 1.01 * graphon.mean_squared_error(oracle)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_graph_with_one_edge_gets_a_valid_rho(kind, seed):
    graph = dg.read_edges([(0, 1)], kind=kind)
    model = dg.USVT("universal", rho="cv", random_state=seed).fit(graph)
    assert 0 < model.rho_ <= 1
    assert 0 <= model.probability(0, 1) <= 1
