"""The query methods of a fitted model: input types, unknown ids, laziness and invalid arguments."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dask_graphon as dg
from dask_graphon.query import link_planner
from tests.helpers.reference import compute_dense_probabilities, sample_graph
from tests.helpers.search import FLOAT32_TOLERANCE


@pytest.fixture(scope="module")
def model():
    """A model whose ids are text."""
    _, adjacency = sample_graph("hubs", 300, 25)
    return dg.USVT().fit(np.char.add("n", np.argwhere(adjacency).astype(str)))


@pytest.fixture(scope="module")
def probabilities(model):
    return compute_dense_probabilities(model)


@pytest.fixture(scope="module")
def index_pairs(model):
    return np.random.default_rng(0).integers(len(model.nodes_), size=(500, 2))


@pytest.fixture(scope="module")
def id_pairs(model, index_pairs):
    return model.nodes_[index_pairs]


def test_links_above_splits_a_search_that_exceeds_its_partition(model, probabilities, monkeypatch):
    monkeypatch.setattr(link_planner, "MAX_PARTITION_ROWS", 16)
    expected_count = (probabilities >= 0.2).sum() // 2
    assert expected_count > 100
    assert len(model.links_above(0.2, include_known=True).compute()) == expected_count


def test_predict_proba_matches_dense_probabilities(model, probabilities, index_pairs, id_pairs):
    expected = probabilities[tuple(index_pairs.T)]
    np.testing.assert_allclose(model.predict_proba(id_pairs), expected, **FLOAT32_TOLERANCE)


def test_probability_of_reversed_pair_equals_predict_proba(model, id_pairs):
    actual = [model.probability(target, source) for source, target in id_pairs]
    assert actual == model.predict_proba(id_pairs).tolist()


def test_predict_proba_is_the_same_for_every_input_type(model, id_pairs):
    expected = model.predict_proba(id_pairs)
    frame = pd.DataFrame(id_pairs, columns=["src", "dst"])
    reordered_frame = frame.assign(x=1)[["x", "dst", "src"]]
    for pairs in (id_pairs.tolist(), frame, pa.table(frame), reordered_frame):
        np.testing.assert_array_equal(model.predict_proba(pairs), expected)
    for lazy_pairs in (da.from_array(id_pairs, chunks=(64, 1)), dd.from_pandas(frame, 3)):
        np.testing.assert_array_equal(model.predict_proba(lazy_pairs).compute(), expected)


def test_predict_proba_of_no_pairs_is_empty(model):
    assert model.predict_proba([]).shape == (0,)


@pytest.mark.parametrize(
    "key",
    [np.s_[:, :], np.s_[5], np.s_[60:90, 65:200:3], np.s_[::-1, 7], [3, 1, 200], np.s_[9, 9]],
)
def test_probability_matrix_supports_any_slice(model, probabilities, key):
    actual = model.probability_matrix(block_size=70)[key].compute()
    np.testing.assert_allclose(actual, probabilities[key], **FLOAT32_TOLERANCE)


def test_top_links_of_selected_nodes_are_a_subset_of_all(model):
    all_links = model.top_links(4).compute()
    expected = all_links[all_links.src.isin(["n7", "n12"])]
    actual = model.top_links(4, nodes=["n7", "n12", "n7"]).compute()
    assert actual.values.tolist() == expected.values.tolist()


def test_top_links_of_no_nodes_is_empty(model):
    assert model.top_links(nodes=[]).compute().empty


def test_unknown_node_raises_key_error(model):
    message = "'zz' is not in the graph"
    with pytest.raises(KeyError, match=message):
        model.probability("n1", "zz")
    with pytest.raises(KeyError, match=message):
        model.predict_proba([("zz", "n1")])
    with pytest.raises(KeyError, match=message):
        model.top_links(nodes=["zz"])


def test_unknown_node_gives_nan_on_request(model):
    actual = model.predict_proba([("n1", "zz"), ("n1", "n2"), ("a", "a")], unknown="nan")
    np.testing.assert_array_equal(actual, [np.nan, model.probability("n1", "n2"), np.nan])


@pytest.mark.parametrize("ids", [[5, 6, 7], [-(2**63), 0, 2**63 - 1], [0, 2**63, 2**64 - 1]])
def test_integer_ids_match_only_equal_values(ids):
    first, middle, last = ids
    model = dg.USVT().fit([[first, middle], [middle, last]])
    for unknown_id in [4, 8, -1, 2**63 + 1, 2**70, "x", "05"]:
        assert np.isnan(model.predict_proba([(first, unknown_id)], unknown="nan").item())
    probability = model.predict_proba([[first, middle]]).item()
    assert probability > 0
    assert model.probability(str(first), middle) == probability
    assert model.top_links().compute().dst.tolist() == [last, first]


def test_lazy_methods_compute_nothing(model, id_pairs):
    def fail_on_compute(*args, **kwargs):
        raise AssertionError("A lazy method ran a task.")

    with dask.config.set(scheduler=fail_on_compute):
        results = [
            model.probability_matrix(),
            model.embedding_,
            model.top_links(),
            model.links_above(0.5),
            model.best_links(3),
            model.predict_proba(da.from_array(id_pairs, chunks=64)),
        ]
    assert all(map(dask.is_dask_collection, results))


@pytest.mark.parametrize(
    ("method_name", "value"),
    [("top_links", 0), ("links_above", 1.5), ("best_links", -1), ("top_links", 2.0)],
)
def test_argument_out_of_range_raises_value_error(model, method_name, value):
    with pytest.raises(ValueError, match="must be"):
        getattr(model, method_name)(value)
