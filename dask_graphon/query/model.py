"""A fitted model: what estimators, commands and reports all query."""

from collections.abc import Callable
from typing import Any, cast

from dask_graphon.graph.graph import Graph
from dask_graphon.kinds import Side
from dask_graphon.query.registry import open_scorer
from dask_graphon.runtime.snapshot import Snapshot
from dask_graphon.scoring.protocols import PairScorer
from dask_graphon.storage.manifest import LabelMetadata, ModelMetadata, summarize_metadata
from dask_graphon.storage.path import PathLike, resolve_path
from dask_graphon.storage.store import StoredGraph, StoredModel, open_model_store
lazy from dask_graphon.search.cone_index import ConeIndex


class FittedModel[Scorer: PairScorer]:
    """A stored graph, a stored model of it, and their scorer. Its pickle contains the data."""

    def __init__(self, stored_graph: StoredGraph, stored: StoredModel) -> None:
        self.graph = Graph(stored_graph)
        self.stored = stored
        self.scorer = cast(Scorer, open_scorer(self.graph, stored))
        self.cone_indexes: dict[Side, ConeIndex] = {}  # built by link searches, and reused

    @property
    def metadata(self) -> ModelMetadata:
        return self.stored.metadata

    @property
    def predicts_labels(self) -> bool:
        return isinstance(self.metadata, LabelMetadata)

    def summarize(self) -> dict[str, Any]:
        return summarize_metadata(self.graph.stored.metadata, self.metadata)

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, object]]:
        graph_snapshot = Snapshot(self.graph.stored, self.graph.list_array_names())
        return FittedModel, (graph_snapshot, Snapshot(self.stored, self.metadata.array_names))


def open_model(path: PathLike) -> FittedModel[Any]:
    """Open a stored model without its estimator, whose import of scikit-learn is slow."""
    return FittedModel(*open_model_store(resolve_path(path)))
