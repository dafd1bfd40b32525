"""From command-line options to a graph."""

from argparse import Namespace
from typing import Any

from dask_graphon.errors import InputError
from dask_graphon.graph.graph import Graph
from dask_graphon.ingest.api import resolve_graph
from dask_graphon.runtime.context import ExecutionContext


def get_text_options(args: Namespace) -> dict[str, Any]:
    return {"columns": args.columns, "header": args.header, "separator": args.separator}


def get_reading_options(args: Namespace) -> dict[str, Any]:
    """Return the keywords of `read_edges` that every command with an edge list has."""
    options = get_text_options(args) | {"kind": args.kind, "label": args.label, "nodes": None}
    node_paths = args.nodes or []
    if len(node_paths) == 1:
        options["nodes"] = node_paths[0]
    elif node_paths:
        if args.kind not in (None, "bipartite"):
            raise InputError(f"Two --nodes lists require --kind bipartite; got --kind {args.kind}.")
        options.update(kind="bipartite", nodes=node_paths)
    return options


def get_graph_paths(args: Namespace) -> list[str]:
    return [args.edges, *(args.nodes or [])]


def read_graph(
    context: ExecutionContext, args: Namespace, reads_label_column: bool = False
) -> Graph:
    return resolve_graph(
        context,
        args.edges,
        reads_label_column=reads_label_column,
        weight=args.weight,
        duplicates=args.duplicates,
        **get_reading_options(args),
    )
