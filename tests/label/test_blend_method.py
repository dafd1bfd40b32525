"""`LabelPredictor(method="blend")`."""

import pickle

import numpy as np
import pytest

import dask_graphon as dg
from dask_graphon.label import blend_fit
from tests.helpers.graphs import KINDS
from tests.helpers.labeled_graphs import sample_labeled_graph

ISOLATED_NODE = -1
UNKNOWN_NODE = 10**6


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("max_small_edges", "node_count", "max_relative_error"),
    [pytest.param(10**9, 300, 0.15, id="small"), pytest.param(0, 800, 0.4, id="large")],
)
def test_fit_finds_structure_that_node_rates_miss(
    monkeypatch, tmp_path, kind, max_small_edges, node_count, max_relative_error
):
    monkeypatch.setattr(blend_fit, "_MAX_SMALL_EDGES", max_small_edges)
    monkeypatch.setattr(blend_fit, "_TARGET_EXAMPLE_COUNT", 4000)
    edges, expected = sample_labeled_graph(kind, node_count=node_count)
    nodes = ([ISOLATED_NODE], [ISOLATED_NODE]) if kind == "bipartite" else [ISOLATED_NODE]
    graph = dg.read_edges(edges, kind=kind, label="label", nodes=nodes)
    dg.LabelPredictor().fit(graph).save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(dg.load(tmp_path / "model")))
    pairs = np.argwhere(~np.eye(100, dtype=bool))

    probabilities = model.predict_proba(pairs)

    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.label_structure_
    assert probabilities.min() > 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    squared_error = np.mean((probabilities - expected[*pairs.T]) ** 2)
    assert squared_error < max_relative_error * expected.var()
    assert (model.predict(pairs) == model.classes_[probabilities.argmax(axis=1)]).all()
    assert abs(model.predict_proba([(ISOLATED_NODE, 5)]) - 1 / 3).max() < 0.25
    assert np.isnan(model.predict_proba([(1, UNKNOWN_NODE)], unknown="nan")).all()
    if kind == "undirected":
        assert (probabilities == model.predict_proba(pairs[:, ::-1])).all()


@pytest.mark.parametrize(
    "rows", [[(1, 2, "x")], [(1, 2, 0), (2, 3, 1)], [(u, u + 1, u % 2) for u in range(80)]]
)
def test_tiny_graphs_give_valid_distributions(rows):
    model = dg.LabelPredictor().fit(dg.read_edges(rows, label=2))
    probabilities = model.predict_proba([(1, 2)])
    assert probabilities.sum() == pytest.approx(1)
    assert probabilities.min() > 0


@pytest.mark.parametrize("hub_count", [1, 5])
def test_label_counts_of_hubs_do_not_leak_labels(hub_count):
    rng = np.random.default_rng(0)
    rows = [
        (source, hub, int(rng.integers(2)))
        for source in range(3000)
        for hub in range(hub_count)
        if rng.random() < 0.6
    ]
    model = dg.LabelPredictor().fit(dg.read_edges(rows, kind="bipartite", label=2))
    probabilities = model.predict_proba([(source, hub) for source, hub, _ in rows])
    assert abs(probabilities - 0.5).max() < 0.1
