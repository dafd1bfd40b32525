"""The functions that return a `Graph` for an edge list or for the path of a stored graph."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from dask_graphon.errors import InputError, NoEdgesError
from dask_graphon.graph.graph import Graph, open_graph
from dask_graphon.ingest.input import open_input
from dask_graphon.ingest.pipeline import build_graph
from dask_graphon.ingest.resume import clear_ingest_checkpoints
from dask_graphon.ingest.sources import get_source_paths
from dask_graphon.ingest.supervised import open_supervised_input
from dask_graphon.readers.discovery import check_not_input
from dask_graphon.readers.schema import Column, EdgeSchema
from dask_graphon.readers.times import TimeFilter
from dask_graphon.runtime.context import ExecutionContext, create_context
from dask_graphon.storage.manifest import decode_graph_metadata
from dask_graphon.storage.path import PathLike, resolve_path
from dask_graphon.storage.store import StoredGraph, check_store_path, is_store, write_store


def read_edges(
    source: Any,
    store: PathLike | None = None,
    columns: Sequence[Column] | None = None,
    kind: str | None = None,
    weight: Column | None = None,
    label: Column | None = None,
    nodes: Any = None,
    memory: str | int | None = None,
    storage_options: dict[str, Any] | None = None,
    *,
    header: bool | None = None,
    separator: str | None = None,
    duplicates: str | None = None,
    overwrite: bool = False,
) -> Graph:
    """Read an edge list, which may be larger than memory, into a blocked sparse matrix.

    Repeated rows form one edge. A self-loop is dropped, but its node is kept. Ids are signed or
    unsigned 64-bit integers, or strings of up to 4,096 bytes.

    Parameters
    ----------
    source : path, list of paths, table, array, sparse matrix or NetworkX graph
        A path is a file, a directory, a glob or an fsspec URL. It holds Parquet, zarr, delimited
        text, Matrix Market, SIF, a Delta or Iceberg table, or a graph file (GML, GraphML, GEXF,
        Pajek, an adjacency list or SciPy's `.npz`). Graph files are read whole, outside the memory
        budget. An object is a pandas, Polars, Arrow or Dask table, an (m, 2) NumPy or Dask array,
        a list of pairs, a SciPy sparse matrix or a NetworkX graph.
    store : str or path, optional
        Where to write the graph. By default it is in scratch space, which is removed when the
        graph is no longer in use.
    columns : pair of str or int, optional
        The two id columns, by name or zero-based index. By default they are detected from their
        names. If no names match, the first two columns are used.
    kind : {"undirected", "directed", "bipartite"}, optional
        In an undirected graph, (u, v) and (v, u) are the same edge. In a directed graph, an edge
        goes from the first column to the second. In a bipartite graph, the columns have separate
        id spaces. The default is "bipartite" if the column names or the file declare two id
        spaces, and otherwise "undirected".
    weight : str or int, optional
        The column of weights, which must be from 0 to 1e30. For a matrix, any value selects the
        entries. For a graph file or a NetworkX graph, it names the edge attribute.
    label : str or int, optional
        The column of labels, which has up to 100 distinct numbers or strings. A repeated pair gets
        its most frequent label, or no label if there is a tie. It cannot be used with `weight`.
    nodes : sequence of ids or path, optional
        Nodes to include even if they have no edges. A bipartite graph takes a pair of lists:
        `(sources, targets)`.
    memory : str or int, optional
        The maximum resident memory of each process, such as "4GB". The default depends on the
        memory of the machine or of the Dask workers.
    storage_options : dict, optional
        Options for fsspec, such as credentials. They apply to `source`, `nodes` and `store`.
    header : bool, optional
        Whether text files start with a header. By default it is detected.
    separator : str, optional
        The field separator of text files. By default it is detected.
    duplicates : {"sum", "max", "mean"}, optional
        How the weights of repeated rows combine. It requires `weight`. By default they are summed,
        but if an undirected list states every edge in both directions with the same weight, each
        weight counts once.
    overwrite : bool, default False
        Whether to replace an existing dask-graphon store at `store`.

    Returns
    -------
    Graph
        Its `summary()` names the columns that were used, and counts the merged and dropped rows.

    Raises
    ------
    FileNotFoundError
        If nothing exists at a path in `source` or `nodes`.
    FileExistsError
        If `store` holds a store and `overwrite` is False, or if it holds other data.
    GraphonError
        If an option is invalid, if the input is malformed, ambiguous or has no edges, or if the
        job exceeds a limit such as the memory budget.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> dg.read_edges([("ann", "bo"), ("bo", "ann"), ("bo", "cy")])
    <Graph: 3 nodes, 2 edges>
    >>> dg.read_edges([(1, 1, 0.5), (1, 2, 4.0)], kind="bipartite", weight=2)
    <Graph: 3 nodes, 2 edges, bipartite, weighted>
    """
    context = create_context(memory)
    location = None if store is None else resolve_path(store, storage_options)
    if location is not None:
        input_locations = [resolve_path(path, storage_options) for path in get_source_paths(source)]
        check_not_input(location, input_locations)
        check_store_path(location, overwrite)
        context.executor.check_shared(location, "the store")
    schema = EdgeSchema.from_options(
        columns, kind, header, separator, duplicates, weight=weight, label=label
    )
    edge_input = open_input(source, schema, nodes, storage_options)
    if location is None:
        return Graph(build_graph(context, edge_input))
    with write_store(location, overwrite) as writer:
        stored = build_graph(context, edge_input, writer.create_group("graph"))
        writer.publish(stored)
    return Graph(stored)


def find_stored_graph(source: Any) -> Graph | None:
    """Return `source` if it is a graph, the graph at that path, or None for an edge list."""
    paths = get_source_paths(source)
    if len(paths) == 1 and is_store(resolve_path(paths[0])):
        return open_graph(paths[0])
    return source if isinstance(source, Graph) else None


def resolve_graph(
    context: ExecutionContext,
    source: Any,
    nodes: Any = None,
    reads_label_column: bool = False,
    *,
    y: Any = None,
    **options: Any,
) -> Graph:
    """Return `source` as a graph. An edge list is read with `options`, those of `read_edges`.

    With `reads_label_column`, a column named "label" is read as the labels. `y` has a value for
    each pair of `source`: its label with `reads_label_column`, and otherwise 1 for an edge or 0 for
    a non-edge.
    """
    if y is not None:
        context = context.without_checkpoints()
        edge_input = open_supervised_input(
            context, source, y, "label" if reads_label_column else "link"
        )
        return Graph(build_graph(context, edge_input))
    if isinstance(source, Graph):
        return source
    options = _drop_unset_options(options)
    graph = find_stored_graph(source)
    if graph is not None:
        (path,) = get_source_paths(source)
        _check_stored_graph_options(graph, path, nodes, options)
        return graph
    ingest = partial(_ingest_edge_list, context, source, nodes, reads_label_column, options)
    stored = context.checkpoints.load_or_compute_group("graph", decode_graph_metadata, ingest)
    clear_ingest_checkpoints(context.checkpoints)
    return Graph(stored)


def read_related_graph(
    context: ExecutionContext, graph: Graph, source: Any, schema: EdgeSchema
) -> Graph:
    """Return the pairs in `source`, such as test edges, as a graph of the same kind as `graph`."""
    related_graph = find_stored_graph(source)
    if related_graph is None:
        edge_input = open_input(source, schema)
        related_graph = Graph(build_graph(context.without_checkpoints(), edge_input))
    if related_graph.kind is not graph.kind:
        raise InputError(
            f"The model's graph is {graph.kind}, and this one is {related_graph.kind}. "
            f"Read it with the same kind: kind={graph.kind!r} (--kind)."
        )
    return related_graph


def read_time_split(
    context: ExecutionContext, source: Any, time: Column, cutoff: Any, nodes: Any, **options: Any
) -> tuple[Graph, Graph]:
    """Return the graph of the edges before `cutoff`, and the graph of the remaining edges."""
    schema = EdgeSchema.from_options(time=time, **_drop_unset_options(options))
    if isinstance(source, Graph):
        raise InputError(f"time={time!r} requires the edge list, because a Graph keeps no times.")

    def read_period(period_nodes: Any, *, is_before: bool) -> Graph:
        period_schema = replace(schema, time_filter=TimeFilter(cutoff, is_before))
        edge_input = open_input(source, period_schema, period_nodes)
        try:
            return Graph(build_graph(context.without_checkpoints(), edge_input))
        except NoEdgesError:
            relation = "before" if is_before else "at or after"
            raise NoEdgesError(
                f"No edge is {relation} {cutoff}. Change cutoff= (--cutoff)."
            ) from None

    return read_period(nodes, is_before=True), read_period(None, is_before=False)


def _drop_unset_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _check_stored_graph_options(
    graph: Graph, path: PathLike, nodes: Any, options: dict[str, Any]
) -> None:
    """Raise an InputError if an option would require reading the graph's edge list again."""
    is_conflicting = {
        "nodes": nodes is not None,
        "columns": "columns" in options,
        "duplicates": "duplicates" in options,
        "weight": "weight" in options and not graph.weighted,
        "label": "label" in options and not graph.classes,
    }
    for name, has_conflict in is_conflicting.items():
        if has_conflict:
            raise InputError(
                f"{path} is a stored graph, so {name}= (--{name}) cannot change how it is read. "
                "Give the option to `ingest`."
            )
    kind = options.get("kind", graph.kind)
    if kind != graph.kind:
        raise InputError(f"{path} is stored as {graph.kind}, not {kind}. Give --kind to `ingest`.")


def _ingest_edge_list(
    context: ExecutionContext,
    source: Any,
    nodes: Any,
    reads_label_column: bool,
    options: dict[str, Any],
) -> StoredGraph:
    if isinstance(source, Iterator):  # It may be opened twice.
        source = list(source)
    edge_input = open_input(source, EdgeSchema.from_options(**options), nodes)
    if reads_label_column and "label" not in options and "weight" not in options:
        with suppress(InputError):  # The input may have no such column.
            schema = EdgeSchema.from_options(**options, label="label")
            edge_input = open_input(source, schema, nodes)
    return build_graph(context, edge_input)
