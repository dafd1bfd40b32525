"""The scorer for each kind of stored model. A new kind of model is registered here."""

from dask_graphon.graph.graph import Graph
from dask_graphon.scoring.protocols import LabelScorer, LinkScorer
from dask_graphon.storage.manifest import (
    BlendLabelMetadata,
    LinkMetadata,
    SpectralLabelMetadata,
    USVTMetadata,
)
from dask_graphon.storage.store import StoredModel, StoreGroup

# Only the scorer that is opened is imported, so that a single query stays quick.
lazy from dask_graphon.label.blend_scorer import BlendLabelScorer
lazy from dask_graphon.label.spectral_scorer import SpectralLabelScorer
lazy from dask_graphon.link.scorer import open_link_scorer
lazy from dask_graphon.spectral.scorer import open_low_rank_scorer


def open_scorer(graph: Graph, model: StoredModel) -> LinkScorer | LabelScorer:
    """Return the scorer for the type of `model.metadata`."""
    match model.metadata:
        case USVTMetadata() as metadata:
            return open_low_rank_scorer(graph, StoreGroup(metadata, model.group))
        case LinkMetadata() as metadata:
            return open_link_scorer(graph, StoreGroup(metadata, model.group))
        case BlendLabelMetadata() as metadata:
            return BlendLabelScorer(graph, StoreGroup(metadata, model.group))
        case SpectralLabelMetadata() as metadata:
            return SpectralLabelScorer(graph, StoreGroup(metadata, model.group))
