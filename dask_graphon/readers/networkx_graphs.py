"""The edges and nodes of a NetworkX graph in memory."""

from typing import Any

import pyarrow as pa

from dask_graphon.errors import InputError
from dask_graphon.kinds import GraphKind
from dask_graphon.readers.ids import normalize_ids
from dask_graphon.readers.schema import EdgeSchema

type _Edge = tuple[Any, ...]  # The source, the target, and the value of each requested attribute.

# By convention, NetworkX graphs have these values in the node attribute `bipartite`.
_SOURCE_SIDE = 0
_TARGET_SIDE = 1


def extract_networkx_edges(graph: Any, schema: EdgeSchema) -> tuple[list[_Edge], list[pa.Array]]:
    """Return the edges of `graph`, and the ids of all of its sources and of all of its targets."""
    edges = _list_edges(graph, list(schema.attribute_columns.values()))
    if schema.kind is GraphKind.BIPARTITE:
        sides = _get_node_sides(graph)
        source_nodes = [node for node in graph if sides[node] == _SOURCE_SIDE]
        target_nodes = [node for node in graph if sides[node] == _TARGET_SIDE]
        edges = [edge if sides[edge[0]] == _SOURCE_SIDE else _reverse_edge(edge) for edge in edges]
    else:
        source_nodes = list(graph)
        target_nodes = source_nodes
        if schema.kind is GraphKind.DIRECTED and not graph.is_directed():
            edges += [_reverse_edge(edge) for edge in edges if edge[0] != edge[1]]
    node_ids = [
        normalize_ids(nodes, "The NetworkX graph") for nodes in (source_nodes, target_nodes)
    ]
    return edges, node_ids


def _list_edges(graph: Any, attribute_names: list[Any]) -> list[_Edge]:
    if not attribute_names:
        return list(graph.edges(data=False))
    return [
        (source, target, *map(attributes.get, attribute_names))
        for source, target, attributes in graph.edges(data=True)
    ]


def _get_node_sides(graph: Any) -> dict[Any, int]:
    sides = dict(graph.nodes(data="bipartite"))
    are_sides_valid = set(sides.values()) <= {_SOURCE_SIDE, _TARGET_SIDE}
    if not are_sides_valid or any(sides[first] == sides[second] for first, second in graph.edges()):
        raise InputError(
            "Give each node the attribute bipartite=0 or 1, so that every edge joins the two sides."
        )
    return sides


def _reverse_edge(edge: _Edge) -> _Edge:
    source, target, *values = edge
    return target, source, *values
