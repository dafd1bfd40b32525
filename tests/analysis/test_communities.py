"""Community detection from a fitted model."""

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import dask_graphon as dg
from dask_graphon.cli.main import main
from tests.helpers.small_graphs import CLIQUE_RING


def test_grid_search_on_a_cluster_recovers_the_blocks_and_export_matches(
    open_cluster_client, tmp_path
):
    block_model = dg.BlockModel(1200, 60, blocks=4, mixing=0.2)
    with open_cluster_client():
        search = dg.grid_search(dg.USVT(), block_model.edges(), {"max_rank": [1, 4]}, folds=2)
        communities = search.best_estimator_.communities().compute()
    assert search.best_params_ == {"max_rank": 4}
    assert search.best_score_ > 0.75
    assert communities.node.tolist() == list(range(1200))
    assert adjusted_rand_score(block_model.labels, communities.community) > 0.99

    model_path = tmp_path / "model"
    output_path = tmp_path / "communities.csv"
    search.best_estimator_.save(model_path)
    assert main(["export", str(model_path), str(output_path), "--communities", "--quiet"]) == 0
    assert pd.read_csv(output_path).community.tolist() == communities.community.tolist()


def test_communities_use_components_under_the_noise_floor():
    model = dg.USVT().fit(CLIQUE_RING)
    assert model.rank_ < 3
    communities = model.communities(4).compute()
    assert adjusted_rand_score(communities.node // 4, communities.community) == 1


def test_communities_warn_if_nodes_are_indistinguishable():
    edges = [(user, item) for user in range(12) for item in range(8) if user % 2 == item % 2]
    model = dg.USVT().fit(dg.read_edges(edges, kind="bipartite"))
    with pytest.warns(UserWarning, match="n_communities=4, but .* only 2"):
        communities = model.communities(4).compute()
    assert communities.community.nunique() == 2
