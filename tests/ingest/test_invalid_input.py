"""The errors that `read_edges` raises."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dask_graphon as dg
from tests.helpers.edge_tables import EDGE_TABLE


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "no edges"),
        (EDGE_TABLE[:0], {}, "no edges"),
        ([(1, 1)], {}, "only self loops"),
        ([(1, None)], {}, "null id"),
        (np.array([[1, np.nan]]), {}, "null id"),
        ([(1.5, 2)], {}, "whole numbers or text"),
        (np.array([[2.0**60, 1]]), {}, "too large to be exact"),
        ([(-1, 2**63)], {}, "as text"),
        (np.ones((4, 4)), {}, "shape"),
        (42, {}, "pairs of ids"),
        (sp.eye_array(3, 4), {"kind": "undirected"}, "square"),
        (nx.grid_2d_graph(2, 2), {}, "whole numbers or text"),
        (EDGE_TABLE, {"columns": ("src", "to")}, "no column 'to'.*'src', 'dst'"),
        (EDGE_TABLE, {"columns": "src"}, "two different names"),
        (EDGE_TABLE[["src"]], {}, "two columns"),
        (EDGE_TABLE, {"kind": "round"}, "kind"),
        (EDGE_TABLE, {"nodes": "abc"}, "no list of nodes"),
    ],
)
def test_error_names_its_cause_and_leaves_no_store(tmp_path, source, options, message):
    with pytest.raises(dg.GraphonError, match=message):
        dg.read_edges(source, store=tmp_path / "graph", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "write_part",
    [
        lambda path: pd.DataFrame({"src": [1], "other": [2]}).to_parquet(path),
        lambda path: pd.DataFrame({"src": [1, 2], "dst": [2, None]}).to_parquet(path),
        lambda path: path.write_bytes(EDGE_TABLE.to_parquet()[:-20]),
        lambda path: path.write_bytes(b""),
    ],
    ids=["column missing", "null", "truncated", "empty"],
)
def test_error_names_the_invalid_file(tmp_path, write_part):
    EDGE_TABLE.to_parquet(tmp_path / "a.parquet")
    write_part(tmp_path / "bad.parquet")
    with pytest.raises(ValueError, match=r"bad\.parquet"):
        dg.read_edges(tmp_path)


def test_missing_path_is_not_created(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"edges\.zarr"):
        dg.read_edges(tmp_path / "edges.zarr")
    assert not list(tmp_path.iterdir())
