"""Fitting a `LabelPredictor` by either of its methods."""

from msgspec.structs import replace

from dask_graphon.graph.adjacency_list import write_adjacency_list
from dask_graphon.graph.graph import Graph
from dask_graphon.label.blend_fit import fit_blend_model
from dask_graphon.label.spectral_fit import fit_spectral_label_model
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.manifest import BlendLabelMetadata, LabelParameters, SpectralLabelMetadata
from dask_graphon.storage.store import StoredModel, StoreGroup


def fit_label_model(
    context: ExecutionContext, graph: Graph, parameters: LabelParameters, seed: int
) -> StoredModel:
    """Write a model's arrays into a new group of `context`, and return it with its metadata."""
    context = context.for_training(graph.n_edges)
    group = context.create_result_group("labels")
    with context.track_stage("Listing neighbors"):
        adjacency = write_adjacency_list(context, graph, group, separate_sides=True)
    metadata: BlendLabelMetadata | SpectralLabelMetadata
    if parameters.method == "paper":
        with context.track_stage("Computing the spectrum"):
            metadata = fit_spectral_label_model(context, graph, group, parameters, seed)
    else:
        metadata = fit_blend_model(context, graph, group, adjacency, parameters, seed)
    array_names = [*metadata.array_names, *adjacency.list_array_names()]
    return StoreGroup(replace(metadata, array_names=array_names), group)
