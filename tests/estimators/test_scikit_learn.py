"""The scikit-learn conventions: cloning, fitted state, seeds, scores and representations."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import dask_graphon as dg
from tests.helpers.small_graphs import CLIQUE_RING, LABELED_CLIQUE_RING

ESTIMATORS = [dg.USVT(max_rank=5), dg.LinkPredictor(max_rank=5), dg.LabelPredictor("paper", 2)]


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def estimator(request, capfd):
    """Yield an unfitted estimator, and then assert that the test printed nothing."""
    yield clone(request.param)
    assert capfd.readouterr() == ("", "")


def read_labeled_path():
    rows = [(node, node + 1, "<b>" if node % 2 else "x") for node in range(30)]
    return dg.read_edges(rows, label=2)


def test_unfitted_estimator_raises_not_fitted_error(estimator):
    with pytest.raises(NotFittedError):
        estimator.predict_proba([(1, 2)])
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)
    with pytest.raises(NotFittedError):
        _ = estimator.nodes_


def test_unfitted_estimator_has_parameters_and_an_html_representation(estimator):
    assert type(estimator).__name__ in estimator._repr_html_()
    assert estimator.set_params(random_state=3).get_params()["random_state"] == 3


def test_fitted_state_is_pickled_but_not_cloned(estimator):
    model = estimator.set_params(random_state=3).fit(read_labeled_path())
    check_is_fitted(model)
    unpickled_model = pickle.loads(pickle.dumps(model))
    assert (unpickled_model.predict_proba([(1, 5)]) == model.predict_proba([(1, 5)])).all()
    assert not hasattr(clone(model), "rank_")


def test_representations_describe_the_graph_and_escape_labels(estimator):
    graph = read_labeled_path()
    model = estimator.fit(graph)
    assert "30 (undirected)" in str(model)
    for html in (model._repr_html_(), graph._repr_html_()):
        assert "&lt;b&gt;" in html
        assert "<b>" not in html


def test_clone_keeps_the_parameters_but_cannot_predict():
    cloned_model = clone(dg.USVT(max_rank=3).fit([(0, 1)]))
    assert cloned_model.get_params()["max_rank"] == 3
    with pytest.raises(NotFittedError):
        cloned_model.probability(0, 1)


def test_score_is_the_auc_of_test_edges():
    test_count = 4000
    edges = dg.BlockModel(1200, 60, blocks=4, mixing=0.2).edges()
    test_edges = edges[:test_count]
    model = dg.USVT().fit(edges[test_count:])
    random_pairs = np.random.default_rng(0).integers(1200, size=(test_count, 2))
    y = [1] * test_count + [0] * test_count
    expected_score = model.score(np.vstack([test_edges, random_pairs]), y)
    score = model.score(test_edges)
    assert score == pytest.approx(expected_score, abs=0.03)
    assert score > 0.75
    assert model.refit(max_rank=1).score(test_edges) < 0.55


@pytest.mark.parametrize("make_generator", [np.random.RandomState, np.random.default_rng])
@pytest.mark.parametrize("estimator_class", [dg.USVT, dg.LinkPredictor, dg.LabelPredictor])
def test_generator_seeds_a_reproducible_model(estimator_class, make_generator, tmp_path):
    graph = dg.read_edges(LABELED_CLIQUE_RING, label=2)
    estimator_class(random_state=make_generator(1)).fit(graph).save(tmp_path / "model")
    expected = estimator_class(random_state=make_generator(1)).fit(graph).predict_proba(CLIQUE_RING)
    np.testing.assert_array_equal(dg.load(tmp_path / "model").predict_proba(CLIQUE_RING), expected)


def test_evaluate_accepts_a_random_state():
    expected = dg.evaluate(CLIQUE_RING, hide=0.3, random_state=np.random.RandomState(1))
    assert dg.evaluate(CLIQUE_RING, hide=0.3, random_state=np.random.RandomState(1)) == expected


def test_fit_imports_neither_dask_ml_nor_matplotlib():
    program = (
        "import sys, dask_graphon as dg; dg.USVT().fit([(1, 2)]); dg.evaluate; print(*sys.modules)"
    )
    process = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert {"dask_ml", "matplotlib"}.isdisjoint(process.stdout.split())
