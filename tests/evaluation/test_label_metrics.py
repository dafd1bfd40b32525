"""`evaluate` on graphs with labels."""

import numpy as np
import pandas as pd
import pytest

import dask_graphon as dg
from tests.helpers.labeled_graphs import sample_labeled_graph


@pytest.fixture
def parity_edges():
    """Return a complete graph whose labels say whether the two ids have the same parity."""
    rows = [(u, v, u % 2 == v % 2) for u in range(40) for v in range(u)]
    return pd.DataFrame(rows, columns=["src", "dst", "label"])


@pytest.fixture
def held_out_edges(parity_edges):
    return parity_edges.sample(frac=0.2, random_state=0)


@pytest.fixture
def training_graph(parity_edges, held_out_edges):
    return dg.read_edges(parity_edges.drop(held_out_edges.index), label="label")


def test_metrics_match_those_computed_from_predictions():
    edges = sample_labeled_graph("directed", (-1, 1), node_count=200).edges
    train = edges[edges.index % 5 > 0]
    test = edges[edges.index % 5 == 0]
    model = dg.LabelPredictor("paper").fit(dg.read_edges(train, kind="directed", label="label"))
    probabilities = model.predict_proba(test)
    likelihoods = probabilities[np.arange(len(test)), np.searchsorted(model.classes_, test.label)]
    errors = probabilities @ [-1, 1] - test.label

    scores = dg.evaluate(
        train, dg.LabelPredictor("paper"), test=test, kind="directed", label="label"
    )

    assert scores["log_loss"] == pytest.approx(-np.log(likelihoods).mean())
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert scores["baselines"]["global"]["accuracy"] == (test.label == train.label.mode()[0]).mean()


def test_boolean_labels_match_their_text_in_a_file(tmp_path, training_graph, held_out_edges):
    held_out_edges.to_csv(tmp_path / "test.csv", index=False)
    scores = dg.evaluate(training_graph, test=tmp_path / "test.csv")
    assert scores["method"] == "labels"
    assert scores["accuracy"] == 1
    assert scores["n_unseen_labels"] == 0


def test_unseen_labels_count_as_errors(training_graph, held_out_edges):
    test = held_out_edges.astype({"label": str}).replace({"label": {"False": "maybe"}})
    scores = dg.evaluate(training_graph, test=test)
    assert scores["n_unseen_labels"] == 2 * np.count_nonzero(~held_out_edges.label)
    assert scores["accuracy"] == pytest.approx(held_out_edges.label.mean())


def test_probabilities_of_deterministic_labels_do_not_round_to_one(training_graph, parity_edges):
    probabilities = dg.LabelPredictor().fit(training_graph).predict_proba(parity_edges)
    assert probabilities.astype(np.float32).max() < 1


def test_method_name_is_rejected_as_a_model(training_graph):
    with pytest.raises(dg.GraphonError, match="must be an estimator"):
        dg.evaluate(training_graph, "usvt")
