"""Resuming an ingest from the checkpoint that precedes the tiles."""

from dataclasses import replace

import pytest

import dask_graphon as dg
from dask_graphon.ingest import pipeline
from dask_graphon.ingest.api import resolve_graph
from dask_graphon.runtime.checkpoints import Checkpoints
from dask_graphon.runtime.context import create_context
from dask_graphon.storage.path import resolve_path
from tests.helpers.edge_tables import EDGE_TABLE
from tests.helpers.reference import read_stored_edges


def raise_interrupt(*arguments):
    raise KeyboardInterrupt


def fail_on_read(*arguments):
    pytest.fail("The resumed job read its input again.")


@pytest.mark.parametrize(
    "options",
    [{}, {"weight": "value"}, {"label": "value", "kind": "bipartite"}],
    ids=["plain", "weighted", "labeled"],
)
def test_resumed_ingest_gives_the_same_graph(tmp_path, tiny_tiles, monkeypatch, options):
    table = EDGE_TABLE.assign(value=EDGE_TABLE.index % 3)
    expected = dg.read_edges(table, **options)
    # Without intermediate memory the entries go to files, which the checkpoint refers to.
    context = create_context().with_max_cache()
    context = replace(context, checkpoints=Checkpoints(resolve_path(tmp_path)))
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "_build_metadata", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            resolve_graph(context, table, **options)
    min(tmp_path.glob("ingest-block-*")).unlink()  # This block must be written again.
    monkeypatch.setattr(pipeline, "encode_edges", fail_on_read)

    graph = resolve_graph(context, table, **options)

    assert graph.summary() == expected.summary()
    assert read_stored_edges(graph) == read_stored_edges(expected)
    assert not list(tmp_path.glob("ingest*"))


def test_restarted_ingest_ignores_the_records_of_earlier_tiles(tmp_path, tiny_tiles, monkeypatch):
    """Entries that fit in memory are not checkpointed, so every tile must be written again."""
    context = replace(create_context(), checkpoints=Checkpoints(resolve_path(tmp_path)))
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "_build_metadata", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            resolve_graph(context, EDGE_TABLE)
    assert list(tmp_path.glob("ingest-block-*"))

    graph = resolve_graph(context, EDGE_TABLE)

    assert read_stored_edges(graph) == read_stored_edges(dg.read_edges(EDGE_TABLE))
