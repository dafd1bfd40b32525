"""Querying label models from Python, from the command line and on a cluster."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dask_graphon as dg
from dask_graphon.cli.main import main
from dask_graphon.label import blend_fit
from tests.helpers.labeled_graphs import sample_labeled_graph

LABELS = (1, 2, 5)


def run_command(command):
    assert main([*command.split(), "--quiet"]) == 0


@pytest.fixture
def pairs(tmp_path, monkeypatch):
    """Write edges.csv and the model `labels` in the working directory, and return a few edges."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blend_fit, "_TARGET_EXAMPLE_COUNT", 1000)
    edges = sample_labeled_graph("undirected", LABELS, node_count=200).edges
    edges.to_csv("edges.csv", index=False)
    run_command("fit edges.csv labels --method labels")
    return edges[:9]


@pytest.mark.parametrize("method", ["blend", "paper"])
def test_info_reports_labels_that_are_noise(tmp_path, capsys, method):
    edges = sample_labeled_graph("undirected", strength=0).edges
    dg.LabelPredictor(method).fit(edges).save(tmp_path / "model")
    assert main(["info", str(tmp_path / "model")]) == 0
    assert "no label structure above noise" in capsys.readouterr().out


def test_query_command_and_predict_mean_match_predict_proba(pairs, capsys):
    pairs.to_csv("pairs.csv", index=False)
    run_command("query labels --pairs pairs.csv --out results.csv")
    run_command(f"query labels {pairs.src[0]} {pairs.dst[0]}")
    model = dg.load("labels")
    expected = model.predict_proba(pairs)

    printed_table = np.loadtxt(capsys.readouterr().out.splitlines())
    np.testing.assert_allclose(printed_table, np.column_stack([LABELS, expected[0]]), rtol=1e-5)
    written_table = pd.read_csv("results.csv")[["p_1", "p_2", "p_5"]]
    np.testing.assert_allclose(written_table, expected, rtol=1e-5)
    np.testing.assert_allclose(model.predict_mean(pairs), expected @ LABELS)


def test_exported_links_have_the_predicted_labels(pairs):
    run_command("fit edges.csv links --method usvt")
    run_command("export links top.csv --top 2 --labels labels")
    run_command("predict edges.csv predicted.csv --label label --method usvt --top 2")
    model = dg.load("labels")
    exported_links = pd.read_csv("top.csv")
    expected = model.predict(exported_links).tolist()

    assert exported_links.label.tolist() == expected
    assert pd.read_csv("predicted.csv").label.tolist() == expected
    assert model.label_links(dg.load("links").top_links(2)).compute().label.tolist() == expected


def test_lazy_predictions_on_a_cluster_match_local_ones(pairs, open_cluster_client):
    expected = dg.load("labels").predict_proba(pairs)
    with open_cluster_client():
        model = dg.LabelPredictor().fit("edges.csv")
        lazy_table = dd.from_pandas(pairs, 2)
        lazy_array = da.from_array(pairs[["src", "dst"]].to_numpy(), 4)
        np.testing.assert_allclose(model.predict_proba(lazy_table).compute(), expected, atol=1e-3)
        np.testing.assert_allclose(model.predict_proba(lazy_array).compute(), expected, atol=1e-3)
