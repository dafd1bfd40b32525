"""The entry points for link searches and for new nodes."""

from contextlib import suppress
from typing import Any

from dask_graphon.errors import InputError, NoEdgesError, StoreError
from dask_graphon.graph.access import prepare_graph_context
from dask_graphon.graph.graph import Graph, GraphHandle
from dask_graphon.graph.schemas import get_new_edge_schema, get_pair_schema
from dask_graphon.ingest.api import read_related_graph
from dask_graphon.link.fold_in import FoldInScorer, create_fold_in_scorer
from dask_graphon.query.link_planner import LinkQueryPlanner
from dask_graphon.query.model import FittedModel
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.protocols import LinkScorer
from dask_graphon.storage.manifest import ArrayName


def create_link_planner(
    context: ExecutionContext,
    model: FittedModel[LinkScorer],
    include_known: bool = False,
    exclude: object = None,
    new_nodes: FoldInScorer | None = None,
) -> LinkQueryPlanner:
    """Return the planner of searches from the model's nodes, or else from `new_nodes`.

    `exclude` is an edge list of pairs to omit.
    """
    context = prepare_graph_context(context, model.graph)
    excluded_graphs: list[Graph] = []
    if exclude is not None:
        with suppress(NoEdgesError):  # there is nothing to omit
            pairs = read_related_graph(context, model.graph, exclude, get_pair_schema(model.graph))
            excluded_graphs.append(GraphHandle(pairs.stored))
    return LinkQueryPlanner(
        context.with_max_cache(),
        model.scorer,
        model.cone_indexes,
        include_known,
        excluded_graphs,
        new_nodes,
    )


def fold_in_new_edges(
    context: ExecutionContext, model: FittedModel[LinkScorer], edges: object, **options: Any
) -> FoldInScorer:
    """Read an edge list with these `read_edges` options, and fold in the nodes that are new."""
    if ArrayName.FOLD_IN_MATRIX not in model.metadata.array_names:
        raise StoreError(
            "This model's store has no fold-in matrix, which new nodes need. Fit again."
        )
    graph = model.graph
    context = prepare_graph_context(context, graph)
    new_edges = read_related_graph(context, graph, edges, get_new_edge_schema(graph, **options))
    if new_edges.weighted and not graph.weighted:
        raise InputError("The new edges have weights, but the model was fitted without weights.")
    if graph.weighted and not new_edges.weighted:
        raise InputError("The new edges must have weights, because the model was fitted with them.")
    with context.track_stage("Folding in new nodes"):
        return create_fold_in_scorer(context, model.scorer, new_edges)


def summarize_new_edges(scorer: FoldInScorer) -> dict[str, int]:
    """Return the documented result of `NewNodes.summary`."""
    new_sides = scorer.new_sides
    node_count = len(new_sides.source or ())
    if not scorer.graph.has_one_id_space:
        node_count += len(new_sides.target or ())
    metadata = scorer.edges.stored.metadata
    counts = scorer.edge_counts
    return {
        "n_new_nodes": node_count,
        "n_rows": metadata.row_count,
        "n_self_loops": metadata.self_loop_count,
        "n_duplicates": metadata.duplicate_count,
        "n_edges": metadata.edge_count,
        "n_new_old_edges": counts.new_to_old,
        "n_new_new_edges": counts.new_to_new,
        "n_old_old_edges": counts.old_to_old,
        "n_unused_edges": 0 if scorer.path_scorer else counts.old_to_old,
    }
