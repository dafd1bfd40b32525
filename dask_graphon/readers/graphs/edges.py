"""Conversion of a NetworkX graph that was parsed from a file to ids, edges and edge values."""

from typing import Any

import pyarrow as pa

from dask_graphon.errors import InputError
from dask_graphon.kinds import BySide, GraphKind, Side
from dask_graphon.readers.attributes import EdgeAttribute
from dask_graphon.readers.batches import InputPartition
from dask_graphon.readers.column_lookup import is_column_name
from dask_graphon.readers.ids import TEXT_TYPE, normalize_ids, parse_integers
from dask_graphon.readers.in_memory import split_table
from dask_graphon.readers.schema import Column, EdgeSchema

_SIDES_BY_ATTRIBUTE: dict[object, Side] = {
    0: Side.SOURCE,
    1: Side.TARGET,
    "0": Side.SOURCE,
    "1": Side.TARGET,
}

type _Edge = tuple[Any, Any, dict[str, Any]]


def split_graph(
    graph: Any, schema: EdgeSchema, path: str, *, use_labels: bool
) -> list[InputPartition]:
    """Return the partitions of `graph`. With `use_labels`, unique node labels replace its ids."""
    edges = list(graph.edges(data=True))
    sides = _get_sides(graph)
    if schema.kind is GraphKind.BIPARTITE:
        edges, id_spaces = _orient_bipartite_edges(graph, edges, sides, path)
    else:
        id_spaces = BySide.share(list(graph))
        if schema.kind is GraphKind.DIRECTED and not graph.is_directed():
            edges += [(target, source, data) for source, target, data in edges if source != target]
    ids = id_spaces.map(lambda nodes: _get_node_ids(graph, nodes, path, use_labels=use_labels))
    table = {
        0: _take_ids(ids.source, id_spaces.source, [source for source, _, _ in edges]),
        1: _take_ids(ids.target, id_spaces.target, [target for _, target, _ in edges]),
    }
    if edges:
        defaults = graph.graph.get("edge_default", {})
        for attribute, column in schema.attribute_columns.items():
            table[len(table)] = _get_edge_values(edges, defaults, attribute, column, path)
    return split_table(
        table, schema, path, [ids.source, ids.target], is_bipartite=sides is not None
    )


def _get_sides(graph: Any) -> dict[Any, Side] | None:
    """Return each node's `bipartite` attribute, if all have one and every edge joins two sides."""
    default = graph.graph.get("node_default", {}).get("bipartite")
    sides = {}
    for node, value in graph.nodes(data="bipartite", default=default):
        if not isinstance(value, int | float | str) or value not in _SIDES_BY_ATTRIBUTE:
            return None
        sides[node] = _SIDES_BY_ATTRIBUTE[value]
    if any(sides[source] == sides[target] for source, target in graph.edges()):
        return None
    return sides


def _orient_bipartite_edges(
    graph: Any, edges: list[_Edge], sides: dict[Any, Side] | None, path: str
) -> tuple[list[_Edge], BySide[list[Any]]]:
    """Return the edges from the source side to the target side, and the nodes of each side."""
    if sides is not None:
        oriented_edges = [
            (first, second, data) if sides[first] is Side.SOURCE else (second, first, data)
            for first, second, data in edges
        ]
        sources = [node for node in graph if sides[node] is Side.SOURCE]
        targets = [node for node in graph if sides[node] is Side.TARGET]
        return oriented_edges, BySide(sources, targets)
    if not graph.is_directed() or any(degree == 0 for _, degree in graph.degree):
        raise InputError(
            f"{path} does not state the side of every node. Give each node the attribute "
            "bipartite=0 or 1 so that every edge joins the two sides, or leave out kind= (--kind)."
        )
    sources = [node for node, degree in graph.out_degree if degree]
    targets = [node for node, degree in graph.in_degree if degree]
    return edges, BySide(sources, targets)


def _get_node_ids(graph: Any, nodes: list[Any], path: str, *, use_labels: bool) -> pa.Array:
    """Return the ids of `nodes`, as integers if every one prints as an integer."""
    names = nodes
    if use_labels:
        labels = [str(graph.nodes[node].get("label", "")) for node in nodes]
        if all(labels) and len(set(labels)) == len(labels):
            names = labels
    return normalize_ids(parse_integers(pa.array([str(name) for name in names], TEXT_TYPE)), path)


def _take_ids(ids: pa.Array, nodes: list[Any], endpoints: list[Any]) -> pa.Array:
    indices = {node: index for index, node in enumerate(nodes)}
    return ids.take(pa.array([indices[node] for node in endpoints], pa.int64()))


def _get_edge_values(
    edges: list[_Edge],
    defaults: dict[str, Any],
    attribute: EdgeAttribute,
    column: Column,
    path: str,
) -> list[Any]:
    """Return the values that `column` names. Any column index selects `weight`."""
    names = sorted({name for _, _, data in edges for name in data} | set(defaults))
    requested = str(column) if is_column_name(column) else "weight"
    matches = [name for name in names if name.lower() == requested.lower()]
    if not matches:
        remedy = f"Choose with {attribute.option_name} from: {names}."
        raise InputError(f"{path} has no edge attribute {requested!r}. {remedy}")
    # A default, such as GEXF's weight of 1, must not hide stated values that differ only in case.
    stated = [name for name in matches if any(name in data for _, _, data in edges)] or matches
    name = requested if requested in stated else stated[0]
    return [data.get(name, defaults.get(name)) for _, _, data in edges]
