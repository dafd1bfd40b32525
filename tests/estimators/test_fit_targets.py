"""`fit(pairs, y)`, as scikit-learn calls it."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_score

import dask_graphon as dg
from dask_graphon.errors import InputError


def make_pairs(node_count=40):
    """Return all pairs of two noisy blocks, and two non-edges of nodes that appear only once."""
    rng = np.random.default_rng(0)
    pairs = rng.permutation(np.column_stack(np.triu_indices(node_count, 1)))
    is_within_block = pairs[:, 0] % 2 == pairs[:, 1] % 2
    y = rng.random(len(pairs)) < np.where(is_within_block, 0.9, 0.05)
    return np.vstack([pairs, [[0, 998], [999, 1]]]), np.r_[y, 0, 0]


def make_frame(pairs):
    return pd.DataFrame(pairs, columns=["src", "dst"])


PAIRS, Y = make_pairs()
CONVERTERS = {
    "array": lambda pairs, y: (pairs, y),
    "list": lambda pairs, y: (pairs.tolist(), y.tolist()),
    "iterator": lambda pairs, y: (map(tuple, pairs), iter(y.tolist())),
    "pandas": lambda pairs, y: (make_frame(pairs), pd.Series(y, index=np.arange(len(y))[::-1])),
    "arrow": lambda pairs, y: (pa.table(make_frame(pairs)), pa.array(y)),
    "dask array": lambda pairs, y: (da.from_array(pairs, (300, 1)), da.from_array(y, 170)),
    "dask frame": lambda pairs, y: (
        dd.from_pandas(make_frame(pairs), 3),
        dd.from_pandas(pd.Series(y), 2),
    ),
    "dask pairs": lambda pairs, y: (dd.from_pandas(make_frame(pairs), 3).to_dask_array(), y),
    "dask y": lambda pairs, y: (pairs, dd.from_pandas(pd.Series(y), 2).to_dask_array()),
}


@pytest.mark.parametrize("container", CONVERTERS)
def test_negatives_add_only_their_nodes(container):
    expected = dg.USVT().fit(dg.read_edges(PAIRS[Y == 1], nodes=np.unique(PAIRS)))
    model = dg.USVT().fit(*CONVERTERS[container](PAIRS, Y))
    assert model.summary()["n_edges"] == Y.sum()
    np.testing.assert_allclose(model.predict_proba(PAIRS), expected.predict_proba(PAIRS), rtol=1e-4)


def test_link_predictor_keeps_the_sides_of_negatives():
    pairs = pd.DataFrame({"user_id": ["a", "b", "c"], "item_id": [1, 2, 3]})
    model = dg.LinkPredictor().fit(pairs, [True, True, False])
    assert model.summary()["n_edges"] == 2
    assert model.nodes_.tolist() == ["a", "b", "c"]
    assert model.target_nodes_.tolist() == [1, 2, 3]


def test_partition_without_edges_adds_its_nodes_on_a_cluster(open_cluster_client):
    table = dd.from_pandas(make_frame(PAIRS).astype(str).assign(y=np.sort(Y)), 4)
    with open_cluster_client():
        summary = dg.USVT().fit(table[["src", "dst"]], table.y).summary()
    assert summary["n_edges"] == Y.sum()
    assert summary["n_nodes"] == 42


@pytest.mark.parametrize("container", CONVERTERS)
def test_label_predictor_reads_labels_from_y(container):
    labels = np.where(Y, "friend", "foe")
    graph = dg.read_edges(make_frame(PAIRS).assign(label=labels), label="label")
    expected = dg.LabelPredictor("paper").fit(graph)
    model = dg.LabelPredictor("paper").fit(*CONVERTERS[container](PAIRS, labels))
    assert model.classes_.tolist() == ["foe", "friend"]
    np.testing.assert_allclose(model.predict_proba(PAIRS), expected.predict_proba(PAIRS), atol=1e-5)


@pytest.mark.parametrize("container", ["array", "list", "dask frame"])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y[1:], r"one value per pair: shape \(782,\), not \(781,\)"),
        (2 * Y - 1, "got -1"),
        (np.where(Y, 1, np.nan), "got nan"),
        (Y.astype(str), "y must be 1 for an edge"),
        (0 * Y, "y must contain a 1"),
    ],
)
def test_invalid_y_is_rejected(container, y, message):
    with pytest.raises(InputError, match=message):
        dg.USVT().fit(*CONVERTERS[container](PAIRS, y))


@pytest.mark.parametrize("estimator_class", [dg.USVT, dg.LinkPredictor, dg.LabelPredictor])
def test_y_requires_rows_in_order(estimator_class):
    for source in (dg.read_edges([(0, 1)]), "edges.csv", sparse.eye_array(2), {(0, 1)}):
        with pytest.raises(InputError, match="y requires a list, array or table"):
            estimator_class().fit(source, [1])


@pytest.mark.parametrize(
    ("model", "scoring"),
    [(dg.USVT(), None), (dg.USVT(), "roc_auc"), (dg.LabelPredictor(), None)],
)
def test_cross_validation_handles_sorted_y_and_unseen_nodes(model, scoring):
    order = np.argsort(Y)
    scores = cross_val_score(model, PAIRS[order], Y[order], cv=3, scoring=scoring)
    assert scores.min() > 0.85  # the true blocks score about 0.93
