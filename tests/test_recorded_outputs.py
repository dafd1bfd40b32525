"""Outputs that were recorded earlier, so that no change alters a result unnoticed.

The outputs of stored models were recorded by the release that wrote them, and never change.
After a deliberate change to an estimator, record the fits again by running this file.
"""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import dask_graphon as dg

TESTS_DIRECTORY = Path(__file__).parent
STORED_OUTPUTS_PATH = TESTS_DIRECTORY / "recorded" / "stored_models.json"
FIT_OUTPUTS_PATH = TESTS_DIRECTORY / "recorded" / "seeded_fits.json"
STORED_MODELS = [
    "format-1/model",
    *(f"format-2/{name}" for name in ("links", "labels", "paper", "weighted")),
]
KINDS = ["undirected", "directed", "bipartite"]
ESTIMATORS = {
    "usvt": dg.USVT(max_rank=12),
    "algorithm_1": dg.USVT("universal", "soft", rho=0.05, max_rank=12),
    "weighted": dg.USVT(max_rank=12),
    "links": dg.LinkPredictor(max_rank=12),
    "fallback": dg.LinkPredictor(max_rank=12),
    "blend": dg.LabelPredictor(rank=4),
    "paper": dg.LabelPredictor("paper"),
}
VALUE_OPTIONS = {"weighted": {"weight": 2}, "blend": {"label": 2}, "paper": {"label": 2}}
PAIR_COUNT = 40
VALUE_COLUMN_INDEX = 2  # of a link table; the column is named "probability" or "weight"
STORED_MODEL_TOLERANCE = 2e-5
FIT_TOLERANCE = 2e-2  # covers the rounding of other CPUs and BLAS builds


def sample_block_columns():
    """Return the sources, targets and values of a graph with 4 blocks."""
    rng = np.random.default_rng(0)
    sources = rng.integers(240, size=3000)
    targets = (sources + 4 * rng.integers(60, size=3000)) % 240
    return sources, targets, sources


def sample_group_columns():
    """Return the sources, targets and values of a graph with 60 small groups."""
    rng = np.random.default_rng(0)
    members = rng.integers(240, size=(60, 8))
    groups = rng.integers(60, size=2400)
    sources, targets = members[groups, rng.integers(8, size=(2, 2400))]
    noise = np.where(rng.random(2400) < 0.1, 1, 0)
    values = 1 + (sources % 3 + targets % 3 + noise) % 3
    return sources, targets, values


def fit_model(name, kind):
    columns = sample_block_columns() if name == "fallback" else sample_group_columns()
    value_option = VALUE_OPTIONS.get(name, {})
    graph = dg.read_edges(np.column_stack(columns), columns=(0, 1), kind=kind, **value_option)
    estimator = ESTIMATORS[name]
    return type(estimator)(**estimator.get_params()).fit(graph)


def compute_link_values(links):
    return links.compute().iloc[:, VALUE_COLUMN_INDEX]


def compute_outputs(model):
    rng = np.random.default_rng(0)
    target_nodes = getattr(model, "target_nodes_", model.nodes_)
    sources = rng.choice(model.nodes_, PAIR_COUNT).tolist()
    targets = rng.choice(target_nodes, PAIR_COUNT).tolist()
    pairs = list(zip(sources, targets, strict=True))
    outputs = {"rank": [model.rank_], "pairs": model.predict_proba(pairs).ravel()}
    if not isinstance(model, dg.LabelPredictor):
        query_nodes = model.nodes_[:10]
        outputs["top"] = compute_link_values(model.top_links(2, query_nodes))
        outputs["known"] = compute_link_values(model.top_links(1, query_nodes, include_known=True))
        outputs["best"] = compute_link_values(model.best_links(5))
    return {name: [float(f"{value:.9g}") for value in values] for name, values in outputs.items()}


def assert_outputs_match(actual, expected, tolerance):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(
            actual[name], values, rtol=tolerance, atol=tolerance / 100, err_msg=name
        )


@pytest.mark.parametrize("store", STORED_MODELS)
def test_stored_models_keep_their_outputs(store):
    expected = json.loads(STORED_OUTPUTS_PATH.read_text())[store]
    model = dg.load(TESTS_DIRECTORY / "stores" / store)
    assert_outputs_match(compute_outputs(model), expected, STORED_MODEL_TOLERANCE)


@pytest.mark.parametrize(("name", "kind"), list(product(ESTIMATORS, KINDS)))
def test_seeded_fits_keep_their_outputs(name, kind):
    expected = json.loads(FIT_OUTPUTS_PATH.read_text())[f"{name}/{kind}"]
    assert_outputs_match(compute_outputs(fit_model(name, kind)), expected, FIT_TOLERANCE)


def record_fits():
    lines = []
    for name, kind in product(ESTIMATORS, KINDS):
        outputs = compute_outputs(fit_model(name, kind))
        lines.append(f'"{name}/{kind}": {json.dumps(outputs)}')
    FIT_OUTPUTS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record_fits()
