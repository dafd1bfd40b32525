"""`grid_search` validates its arguments, and returns a result that can be pickled."""

import pickle

import pytest

import dask_graphon as dg


@pytest.mark.parametrize(
    ("model", "param_grid", "folds", "message"),
    [
        ("usvt", {"max_rank": [1]}, 3, "model must be an estimator"),
        (dg.USVT(), {"depth": [1]}, 3, "USVT has no parameter 'depth'"),
        (dg.USVT(), {"max_rank": [1, -1]}, 3, "max_rank must be"),
        (dg.USVT(), {"max_rank": [1]}, 1, "folds must be"),
    ],
)
def test_arguments_are_validated_before_edges_are_read(tmp_path, model, param_grid, folds, message):
    with pytest.raises(dg.GraphonError, match=message):
        dg.grid_search(model, tmp_path / "missing.csv", param_grid, folds=folds)


def test_search_result_can_be_pickled():
    edges = dg.BlockModel(400, blocks=4).edges()
    search = dg.grid_search(dg.USVT(), edges, {"max_rank": [1, 4]}, folds=2)
    restored = pickle.loads(pickle.dumps(search))
    assert restored.best_params_ == {"max_rank": 4}
    assert restored.best_estimator_.probability(0, 1) == search.best_estimator_.probability(0, 1)
