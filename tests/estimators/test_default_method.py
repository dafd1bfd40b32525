"""`fit`, `predict` and `evaluate` choose the same model."""

import json

import pandas as pd
import pytest

import dask_graphon as dg
from dask_graphon.cli.main import main


@pytest.fixture(autouse=True)
def edge_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(node, (node + step) % 30, step) for node in range(30) for step in (1, 2, 3)]
    pd.DataFrame(rows, columns=["src", "dst", "step"]).to_csv("edges.csv", index=False)


def run_command(command_line):
    assert main([*command_line.split(), "--quiet"]) == 0


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize(
    ("reading_options", "model_options", "expected_method"),
    [
        ("", "", "links"),
        ("", "--shrinkage hard", "usvt"),
        ("--weight step", "", "usvt"),
        ("--label step", "", "labels"),
    ],
)
def test_commands_select_the_same_method(
    reading_options, model_options, expected_method, is_stored, capsys
):
    arguments = f"{reading_options} {model_options}"
    source = "edges.csv"
    if is_stored:
        run_command(f"ingest edges.csv graph {reading_options}")
        arguments = model_options
        source = "graph"
    run_command(f"fit {source} model {arguments}")
    assert dg.load("model").summary()["method"] == expected_method
    if "--weight" not in reading_options:
        run_command(f"evaluate {source} {arguments} --json")
        assert json.loads(capsys.readouterr().out)["method"] == expected_method
    if expected_method != "labels":
        run_command(f"predict {source} predicted {arguments} --top 2")
        run_command("export model exported --top 2")
        pd.testing.assert_frame_equal(pd.read_parquet("predicted"), pd.read_parquet("exported"))
