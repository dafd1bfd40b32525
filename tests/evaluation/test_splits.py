"""The ways to choose test edges, and the errors for invalid choices."""

import json

import numpy as np
import pandas as pd
import pytest

import dask_graphon as dg
from dask_graphon.cli.main import main
from dask_graphon.evaluation.splits import split_edges_randomly
from dask_graphon.runtime.context import create_context
from tests.helpers.graphs import make_overlapping_communities
from tests.helpers.reference import read_matrix, read_stored_matrix


def make_timed_edges():
    return pd.DataFrame({"src": [1, 2], "dst": [2, 3], "when": [1, 2]})


def test_directed_edge_is_held_out_together_with_its_reverse():
    matrix, _ = make_overlapping_communities("undirected", n=300)
    graph = read_matrix(matrix, kind="directed")
    split = split_edges_randomly(create_context(), graph, 0.3, 0, True)
    training_edges = set(read_stored_matrix(split.train))
    assert training_edges == {(target, source) for source, target in training_edges}
    assert len(training_edges) == pytest.approx(0.7 * matrix.sum(), rel=0.05)
    assert dg.evaluate(graph, dg.USVT())["recall"] > 0.3


@pytest.mark.parametrize(
    ("training_time", "test_time"), [(5, 10), ("2023-12-31 23:00", "2024-01-01")]
)
def test_time_split_matches_equivalent_test_edges(tmp_path, capsys, training_time, test_time):
    train, test = (
        pd.DataFrame(np.argwhere(matrix), columns=["src", "dst"])
        for matrix in make_overlapping_communities("directed", n=300)
    )
    expected = dg.evaluate(train, dg.USVT(), test=test, kind="directed")
    edges = pd.concat([train.assign(when=training_time), test.assign(when=test_time)])
    cutoff = str(test_time)

    path = tmp_path / "edges.csv"
    edges.to_csv(path, index=False)
    options = f"--kind directed --time when --cutoff {cutoff} --method usvt --json"
    assert main(["evaluate", str(path), *options.split()]) == 0
    assert json.loads(capsys.readouterr().out) == expected

    if isinstance(test_time, str):
        edges = edges.assign(when=pd.to_datetime(edges.when, format="ISO8601"))
    assert dg.evaluate(edges, dg.USVT(), time="when", cutoff=cutoff, kind="directed") == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "when"}, r"time='when' \(--time\) requires cutoff="),
        ({"cutoff": 0}, r"cutoff=0 \(--cutoff\) requires time="),
        ({"hide": 0.2, "test": [(1, 3)]}, r"hide= \(--hide\) and test= \(--test\) cannot be"),
        ({"hide": 0.2, "time": "when", "cutoff": 2}, r"and time= \(--time\) cannot be combined"),
        ({"time": "when", "cutoff": "soon"}, "cannot be compared"),
        ({"time": "when", "cutoff": 99}, "No edge is at or after"),
        ({"test": [(1, 2)]}, "No test edge"),
        ({"hide": 1}, "hide must be"),
        ({"hide": 1e-9}, "selected none of the 2 edges"),
        ({"hide": 0.9}, "selected all of the 2 edges"),
    ],
)
def test_invalid_split_error_states_the_cause(options, message):
    with pytest.raises(dg.GraphonError, match=message):
        dg.evaluate(make_timed_edges(), **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--time", "when"], "requires cutoff= (--cutoff)"),
        (["--cutoff", "2"], "requires time= (--time)"),
    ],
)
def test_command_names_the_missing_time_option(tmp_path, capsys, arguments, message):
    path = tmp_path / "edges.csv"
    make_timed_edges().to_csv(path, index=False)
    assert main(["evaluate", str(path), *arguments]) != 0
    assert message in capsys.readouterr().err
