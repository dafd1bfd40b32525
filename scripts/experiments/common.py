"""Sampling and figure output, shared by the experiments."""

import numpy as np
from environment import ROOT

import dask_graphon as dg

FIGURE_DIRECTORY = ROOT / "docs" / "figures"


def sample_graph(graphon, **options):
    """Return the sampled graph, including its isolated nodes."""
    return dg.read_edges(graphon.table(), nodes=range(graphon.n_nodes), **options)


def sample_pairs(node_count, pair_count):
    return np.random.default_rng(0).integers(node_count, size=(pair_count, 2))


def save_figure(figure, name):
    FIGURE_DIRECTORY.mkdir(exist_ok=True)
    figure.savefig(FIGURE_DIRECTORY / f"{name}.png", dpi=80, metadata={"Software": None})
