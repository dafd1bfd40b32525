"""Extreme weights give a finite model, and a model that is not finite is never saved."""

import json

import numpy as np
import pandas as pd
import pytest

import dask_graphon as dg
from dask_graphon.cli.main import main
from dask_graphon.errors import LimitError, StoreError
from dask_graphon.kinds import Side
from dask_graphon.storage.zarr_metadata import serialize_with_checksum
from tests.helpers.graphs import KINDS

NODE_COUNT = 200
BLOCKS = np.arange(NODE_COUNT) % 4
PROBABILITIES = np.where(BLOCKS[:, None] == BLOCKS, 0.6, 0.03)
MEAN_WEIGHT = 3


def make_edges(kind="undirected"):
    rng = np.random.default_rng(0)
    adjacency = rng.random(PROBABILITIES.shape) < PROBABILITIES
    sources, targets = np.nonzero(np.triu(adjacency, 1) if kind == "undirected" else adjacency)
    edges = pd.DataFrame({"src": sources, "dst": targets})
    edges["weight"] = rng.uniform(1, 5, len(edges))
    return edges[edges.src != edges.dst].reset_index(drop=True)


def fit_weights(edges, kind="undirected", **parameters):
    return dg.USVT(**parameters).fit(dg.read_edges(edges, weight="weight", kind=kind))


def compute_error(model):
    errors = model.probability_matrix().compute() - MEAN_WEIGHT * PROBABILITIES
    np.fill_diagonal(errors, 0)
    return np.linalg.norm(errors)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("outliers", [[1e22], [1e30], [1e6, 1e12, 1e30], [1e30] * 12])
def test_outliers_do_not_increase_the_estimation_error(kind, outliers):
    edges = make_edges(kind)
    clean_model = fit_weights(edges, kind)
    edges.loc[range(len(outliers)), "weight"] = outliers
    model = fit_weights(edges, kind)
    assert model.rank_ == 4
    assert compute_error(model) < 1.1 * compute_error(clean_model)
    assert f"{len(outliers)} of the weights capped at 8" in str(model)
    assert "capped at" not in str(clean_model)


def test_stored_model_caps_the_weights_of_new_nodes(tmp_path):
    edges = make_edges()
    edges.loc[0, "weight"] = 1e30
    fit_weights(edges).save(tmp_path / "model")
    model = dg.load(tmp_path / "model").refit(shrinkage="hard")
    copied_node = model.new_nodes(edges[edges.src == 0].assign(src=-1))
    np.testing.assert_allclose(copied_node.embedding_[0], model.embedding_[0], atol=0.02)


@pytest.mark.parametrize("parameters", [{}, {"normalize": False}, {"threshold": "universal"}])
@pytest.mark.parametrize("outlier_count", [1, 20, 1000, 10_000])
@pytest.mark.parametrize("weight_scale", [1, 1e-30])
def test_any_mixture_of_weights_is_finite(outlier_count, weight_scale, parameters):
    edges = make_edges()
    edges["weight"] *= weight_scale
    edges.loc[edges.index < outlier_count, "weight"] = 1e30
    model = fit_weights(edges, **parameters)
    assert np.isfinite(model.probability_matrix().compute()).all()
    assert np.isfinite(model.graphon(4).values).all()


@pytest.mark.parametrize("estimator_class", [dg.USVT, dg.LinkPredictor, dg.LabelPredictor])
def test_non_finite_array_is_not_saved(estimator_class, tmp_path):
    model = estimator_class().fit(dg.read_edges([(0, 1, "a"), (1, 2, "b"), (2, 3, "a")], label=2))
    factors = model._get_nodes(Side.SOURCE).factors
    factors.write(0, np.full(factors.shape, np.nan))
    with pytest.raises(LimitError, match="NaN or infinity"):
        model.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_stored_non_finite_model_is_rejected(tmp_path):
    dg.USVT().fit([(0, 1), (1, 2)]).save(tmp_path / "model")
    manifest_path = tmp_path / "model" / "zarr.json"
    metadata = json.loads(manifest_path.read_text())
    metadata["attributes"]["dask_graphon"]["model"]["eigenvalues"][0] = np.inf
    manifest_path.write_bytes(serialize_with_checksum(metadata))
    with pytest.raises(StoreError, match="finite"):
        dg.load(tmp_path / "model")
    assert main(["query", str(tmp_path / "model"), "0", "1"]) == 1
