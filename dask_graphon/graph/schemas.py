"""The schemas with which to read further pairs, edges and nodes of an existing graph."""

from dataclasses import replace
from typing import Any

from dask_graphon.graph.graph import Graph
from dask_graphon.kinds import GraphKind, Side
from dask_graphon.readers.attributes import EdgeAttribute
from dask_graphon.readers.schema import Column, EdgeSchema

_EXPORTED_ID_COLUMNS = {"src", "dst"}
_ATTRIBUTE_COLUMN_INDEX = 2  # The attribute follows the two id columns.
# A stored "sum" is not inherited, because it may be the default rather than the user's choice.
_INHERITED_DUPLICATE_RULES = ("max", "mean")


def get_pair_schema(graph: Graph, **options: Any) -> EdgeSchema:
    """Return the schema for pairs of nodes, in which the graph's id columns keep their meaning."""
    schema = EdgeSchema.from_options(kind=graph.kind, **options)
    id_names = _get_id_column_names(graph)
    # In exported links, src is the source even if the graph was read with columns=("dst", "src").
    if set(id_names) == _EXPORTED_ID_COLUMNS:
        return schema
    return replace(schema, preferred_id_columns=id_names)


def get_node_list_schema(graph: Graph, side: Side) -> EdgeSchema:
    """Return the schema for a list of sources or of targets."""
    node_list_side = None if graph.kind == GraphKind.UNDIRECTED else side
    return replace(get_pair_schema(graph), is_node_list=True, node_list_side=node_list_side)


def get_edge_schema(graph: Graph, **options: Any) -> EdgeSchema:
    """Return the schema for more edges, which by default are read as the graph's edges were."""
    schema = EdgeSchema.from_options(kind=graph.kind, **options)
    schema = replace(schema, preferred_id_columns=_get_id_column_names(graph))
    stored_rule = graph.stored.metadata.duplicate_rule
    if schema.duplicates is None and stored_rule in _INHERITED_DUPLICATE_RULES:
        schema = replace(schema, duplicates=stored_rule)
    if schema.attribute_columns or not (graph.weighted or graph.classes):
        return schema
    attribute = EdgeAttribute.WEIGHT if graph.weighted else EdgeAttribute.LABEL
    names = graph.stored.metadata.column_names
    column = names[_ATTRIBUTE_COLUMN_INDEX] if names else _ATTRIBUTE_COLUMN_INDEX
    return replace(schema, attribute_columns={attribute: column}, has_positional_fallback=True)


def get_new_edge_schema(graph: Graph, **options: Any) -> EdgeSchema:
    """Return the schema for the edges of new nodes, whose labels are ignored."""
    schema = get_edge_schema(graph, **options)
    attribute_columns = dict(schema.attribute_columns)
    attribute_columns.pop(EdgeAttribute.LABEL, None)
    return replace(schema, attribute_columns=attribute_columns)


def _get_id_column_names(graph: Graph) -> tuple[Column, ...]:
    names = graph.stored.metadata.column_names or []
    return tuple(names[:_ATTRIBUTE_COLUMN_INDEX])
