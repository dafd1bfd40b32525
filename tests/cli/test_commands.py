"""The commands produce the same results as the Python API."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dask_graphon as dg
from dask_graphon.readers.node_lists import read_node_list

ENRON_NODE_COUNT = 36_692


def read_table(path):
    if Path(path).suffix == ".csv":
        return pd.read_csv(path, dtype={"probability": "float32"})
    return pd.read_parquet(path)


def assert_file_contains_links(path, expected_links):
    expected_table = expected_links.compute().reset_index(drop=True)
    pd.testing.assert_frame_equal(read_table(path), expected_table)


@pytest.fixture
def fitted_model(run_command):
    """Write the stores `graph` and `model` with separate commands, and return the model."""
    run_command("ingest edges.parquet graph")
    run_command("fit graph model --method usvt")
    return dg.load("model")


@pytest.mark.parametrize("output_path", ["links.parquet", "nested/links.csv"])
def test_predict_writes_top_links_and_reports_on_stderr(run_command, output_path):
    result = run_command(f"predict edges.parquet {output_path} --top 3")
    assert result.stdout == ""
    for expected_text in ("Reading edges", "nodes    500", "dropped  0", "rank     3", "time"):
        assert expected_text in result.stderr
    assert_file_contains_links(output_path, dg.LinkPredictor().fit("edges.parquet").top_links(3))


def test_predict_runs_quietly_on_a_cluster(run_command, cluster):
    address = cluster.scheduler_address
    result = run_command(f"predict edges.parquet links.csv --scheduler {address} --quiet")
    assert result.stdout == ""
    assert result.stderr == ""
    assert_file_contains_links("links.csv", dg.LinkPredictor().fit("edges.parquet").top_links())


@pytest.mark.usefixtures("fitted_model")
def test_info_describes_graphs_and_models(run_command):
    graph_summary = json.loads(run_command("info graph --json").stdout)
    assert graph_summary["n_edges"] == len(read_table("edges.parquet"))
    model_summary = json.loads(run_command("info model --json").stdout)
    assert model_summary["rank"] == 3
    assert "rank     3" in run_command("info model").stdout


def test_query_prints_the_probability_of_one_pair(run_command, fitted_model):
    result = run_command("query model 1 2")
    assert np.float32(result.stdout) == fitted_model.probability(1, 2)


def test_query_scores_a_file_of_pairs(run_command, fitted_model):
    pairs = read_table("edges.parquet").head(9)
    pairs.to_csv("pairs.csv", index=False)
    expected_table = pairs.assign(probability=fitted_model.predict_proba(pairs))

    run_command("query model --pairs pairs.csv --out scored.parquet")
    pd.testing.assert_frame_equal(read_table("scored.parquet"), expected_table)

    result = run_command("query model --pairs pairs.csv")
    printed_table = pd.read_csv(io.StringIO(result.stdout))
    pd.testing.assert_frame_equal(printed_table, expected_table, check_dtype=False)


def test_query_keeps_the_ids_of_unknown_pairs(run_command):
    Path("pairs.csv").write_text("src,dst\n1,999\nnobody,2\n")
    run_command("fit edges.parquet model --method usvt")
    result = run_command("query model --pairs pairs.csv --unknown nan")
    printed_table = pd.read_csv(io.StringIO(result.stdout), dtype=str)
    assert printed_table.fillna("").values.tolist() == [["1", "999", ""], ["nobody", "2", ""]]


def test_export_matches_each_link_query(run_command, fitted_model):
    Path("nodes.txt").write_text("node\n7\n\n3\n")
    links_by_options = {
        "--top 2 --nodes nodes.txt": fitted_model.top_links(2, [3, 7]),
        "--best 9": fitted_model.best_links(9),
        "--above 0.2": fitted_model.links_above(0.2),
        "--above 1": fitted_model.links_above(1),
    }
    for options, expected_links in links_by_options.items():
        run_command(f"export model links.parquet {options} --overwrite")
        assert_file_contains_links("links.parquet", expected_links)


@pytest.mark.parametrize(
    "content",
    ["7\n3\n", "account\n7\n3", ",id\n0,7\n1,3\n", "7\tann\n3\tbo\n", "label;Node\nx;7\ny;3"],
)
def test_node_list_is_read_with_or_without_a_header(tmp_path, content):
    (tmp_path / "nodes.txt").write_text(content)
    assert read_node_list(tmp_path / "nodes.txt").to_pylist() == [7, 3]


def test_ids_that_resemble_formulas_are_escaped_and_round_trip(run_command):
    node_ids = ["=1+1", "+a", "-b", "@c", "'=d", "'e", 'f,"g"']
    escaped_ids = {"'=1+1", "'+a", "'-b", "'@c", "''=d", "'e", 'f,"g"'}
    pd.DataFrame({"src": "hub", "dst": node_ids}).to_parquet("named.parquet")
    run_command("predict named.parquet links.csv")
    assert set(read_table("links.csv").src) == escaped_ids
    assert dg.read_edges("links.csv").nodes.tolist() == sorted(node_ids)


def test_predict_finds_only_new_links_in_a_real_graph(run_command, shared):
    edges_path = shared / "graphs" / "enron.parquet"
    run_command(f"predict {edges_path} links.parquet")
    links = read_table("links.parquet")
    assert len(links) == 10 * ENRON_NODE_COUNT
    assert links.probability.between(0, 1).all()
    edges = read_table(edges_path).values[:, :2].tolist()
    known_pairs = {frozenset(edge) for edge in edges}
    predicted_pairs = {frozenset(pair) for pair in zip(links.src, links.dst, strict=True)}
    assert known_pairs.isdisjoint(predicted_pairs)


def test_weighted_bipartite_model_serves_new_nodes(run_command):
    edges = dg.BlockModel(300, 20, blocks=3, kind="bipartite", n_targets=100).edges()
    edge_lines = "".join(f"u{shopper};2,5;{fruit}\n" for shopper, fruit in edges)
    Path("edges.csv").write_text(f"shopper;Kg;fruit\n{edge_lines}")
    Path("new.csv").write_text("fruit,shopper,kg\n1,eve,2\n2,eve,3\n")
    Path("candidates.txt").write_text("\n".join(map(str, range(8))))
    Path("excluded.csv").write_text("shopper,fruit\neve,3\n")
    run_command("fit edges.csv model --kind bipartite --weight kg --quiet")

    run_command(
        "export model top.csv --top 9 --new-edges new.csv"
        " --candidates candidates.txt --exclude excluded.csv --quiet"
    )
    top_links = pd.read_csv("top.csv", index_col="dst")
    assert sorted(top_links.index) == [0, 4, 5, 6, 7]

    result = run_command("query model eve 4 --new-edges new.csv --quiet")
    assert float(result.stdout) == pytest.approx(top_links.weight[4])

    run_command("export model factors.csv --embedding --side target --quiet")
    factors = pd.read_csv("factors.csv", index_col="node")
    np.testing.assert_allclose(factors, dg.load("model").target_embedding_.compute(), rtol=1e-6)
