"""An opened edge source, with its schema and its declared nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from dask_graphon.errors import InputError, LimitError
from dask_graphon.ingest.sources import EdgeSource, open_source
from dask_graphon.kinds import BySide, GraphKind, Side
from dask_graphon.readers.column_names import declares_two_id_spaces
from dask_graphon.readers.node_lists import read_node_list
from dask_graphon.readers.schema import EdgeSchema

MAX_NODE_COUNT = 10**9

type NodeList = pa.Array | range  # A range is expanded only by the tasks that encode it.


@dataclass(frozen=True)
class EdgeInput:
    """Everything that `build_graph` reads."""

    source: EdgeSource
    schema: EdgeSchema
    # For each id space, the lists of the nodes that exist even if they have no edges.
    node_lists: BySide[list[NodeList]]


def get_id_space_sides(kind: GraphKind) -> tuple[Side, ...]:
    """Return the sides that have separate node ids."""
    return (Side.SOURCE,) if kind.has_one_id_space else (Side.SOURCE, Side.TARGET)


def open_input(
    source: Any,
    schema: EdgeSchema,
    nodes: Any = None,
    storage_options: dict[str, Any] | None = None,
) -> EdgeInput:
    """Open a source, as a bipartite graph if it declares two id spaces and no kind was given."""
    if isinstance(source, Iterator):  # It may be opened twice.
        source = list(source)
    edge_source = open_source(source, schema, storage_options)
    if not schema.is_kind_explicit and _declares_two_id_spaces(edge_source):
        schema = replace(schema, kind=GraphKind.BIPARTITE, is_kind_explicit=True)
        edge_source = open_source(source, schema, storage_options)

    node_lists = _read_nodes_parameter(nodes, schema.kind, edge_source.name, storage_options)
    for partition in edge_source.partitions:
        for side, declared_nodes in zip(node_lists.sides, partition.declared_nodes, strict=False):
            node_lists[side].append(declared_nodes)
    # The lists may overlap, so only the longest one of each id space is certain to count.
    min_node_count = sum(max(map(len, lists), default=0) for lists in node_lists.values())
    check_node_count(edge_source, min_node_count)
    return EdgeInput(edge_source, schema, node_lists)


def check_node_count(source: EdgeSource, node_count: int) -> None:
    if node_count > MAX_NODE_COUNT:
        raise LimitError(
            f"{source.name} has {node_count:,} nodes; the limit is {MAX_NODE_COUNT:,}. "
            "Split the graph."
        )


def _declares_two_id_spaces(source: EdgeSource) -> bool:
    if any(partition.is_bipartite for partition in source.partitions):
        return True
    id_names = source.column_names[:2]
    return len(id_names) == 2 and declares_two_id_spaces(*id_names)


def _read_nodes_parameter(
    nodes: Any, kind: GraphKind, source_name: str, storage_options: dict[str, Any] | None
) -> BySide[list[NodeList]]:
    """Return the ids in the `nodes` parameter, as zero or one list for each id space."""

    def read_lists(ids: Any, side: Side | None) -> list[NodeList]:
        if ids is None:
            return []
        if isinstance(ids, range):
            return [ids]
        schema = EdgeSchema(is_node_list=True, node_list_side=side)
        return [read_node_list(ids, "nodes", schema, storage_options)]

    if kind.has_one_id_space:
        return BySide.share(read_lists(nodes, None))
    if nodes is None:
        return BySide([], [])
    if not _is_pair_of_node_lists(nodes):
        raise InputError(
            f"{source_name} is read as bipartite, so it takes a pair of node lists: "
            "nodes=(sources, targets) (--nodes A --nodes B). For one id space, set kind= (--kind)."
        )
    source_ids, target_ids = nodes
    return BySide(read_lists(source_ids, Side.SOURCE), read_lists(target_ids, Side.TARGET))


def _is_pair_of_node_lists(nodes: object) -> bool:
    return isinstance(nodes, Sequence) and not isinstance(nodes, str | range) and len(nodes) == 2
