"""Fixtures for the tests of stores."""

import numpy as np
import pytest

import dask_graphon as dg


@pytest.fixture(scope="module")
def integer_edges():
    """Return the edges of a graph with 400 nodes."""
    return dg.BlockModel(400, 20, 3).edges()


@pytest.fixture(scope="module")
def string_edges(integer_edges):
    """Return `integer_edges` with the ids "n0", "n1" and so on."""
    return np.char.add("n", integer_edges.astype(str))


@pytest.fixture(scope="module")
def model(string_edges):
    """Return a model that is fitted to `string_edges`."""
    return dg.USVT().fit(string_edges)
