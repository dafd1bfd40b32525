"""The source and target nodes that a fitted estimator exposes."""

import pandas as pd
import pytest

import dask_graphon as dg
from tests.helpers.small_graphs import LABELED_CLIQUE_RING


def test_bipartite_sides_have_separate_ids_and_types():
    table = pd.DataFrame({"item": [1, 1, 2, 3], "user": ["ann", "1", "1", "bo"]})
    graph = dg.read_edges(table, columns=("item", "user"), kind="bipartite", nodes=([9], ["cy"]))
    model = dg.USVT().fit(graph)
    assert model.nodes_.tolist() == [1, 2, 3, 9]
    assert model.target_nodes_.tolist() == ["1", "ann", "bo", "cy"]
    assert model.probability(1, "1") > 0
    with pytest.raises(KeyError, match="Source 'ann' is not in the graph"):
        model.probability("ann", 1)
    # The column names keep the sides that they had in the graph, although "user" usually
    # names the sources.
    expected = model.predict_proba(table.to_numpy())
    assert model.predict_proba(table[["user", "item"]]).tolist() == expected.tolist()


@pytest.mark.parametrize("attribute", ["target_nodes_", "target_embedding_"])
@pytest.mark.parametrize("kind", ["undirected", "directed"])
def test_label_predictor_has_targets_unless_undirected(kind, attribute):
    model = dg.LabelPredictor().fit(dg.read_edges(LABELED_CLIQUE_RING, label=2, kind=kind))
    assert hasattr(model, attribute) == (kind == "directed")
