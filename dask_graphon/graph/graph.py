"""A stored graph: its node ids and its tiled adjacency matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dask_graphon.graph.node_index import NodeIndex
from dask_graphon.graph.summary_text import format_summary_html
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kinds import BySide, GraphKind, Side
from dask_graphon.runtime.snapshot import Snapshot
from dask_graphon.storage.manifest import TileLayout, summarize_metadata
from dask_graphon.storage.path import PathLike, resolve_path
from dask_graphon.storage.store import StoredGraph, open_store
from dask_graphon.storage.zarr_array import ZarrGroup


def open_matrices(
    group: ZarrGroup, layouts: BySide[TileLayout], weighted: bool, class_count: int
) -> BySide[TiledMatrix]:
    """Return the adjacency matrix and its transpose, which are one object if it is symmetric."""

    def open_matrix(side: Side) -> TiledMatrix:
        layout = layouts[side]
        return TiledMatrix(
            group=group,
            side=side,
            column_count=layouts[side.opposite].row_bounds[-1],
            weighted=weighted,
            class_count=class_count,
            row_bounds=layout.row_bounds,
            group_bits=layout.group_bits,
            block_entry_counts=layout.block_entry_counts,
            max_tile_bytes=layout.max_tile_bytes,
        )

    return BySide.build(layouts.sides, open_matrix)


class Graph:
    """A graph in a blocked zarr store. Create one with `read_edges` or `open_graph`.

    Attributes
    ----------
    kind : str
        "undirected", "directed" or "bipartite".
    weighted : bool
        Whether the edges have weights.
    classes : list
        The sorted edge labels. It is empty if the edges have none.
    n_nodes : int
        The number of nodes, on both sides if the graph is bipartite.
    n_edges : int
        The number of edges. An edge counts once, however often it was listed and, if the graph
        is undirected, in whichever direction.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> graph = dg.read_edges([("bo", "ann"), ("bo", "cy")])
    >>> graph.kind, graph.n_edges, graph.nodes.tolist()
    ('undirected', 2, ['ann', 'bo', 'cy'])
    """

    def __init__(self, stored: StoredGraph) -> None:
        metadata = stored.metadata
        self.stored = stored
        self.kind: GraphKind = metadata.kind
        self.weighted = metadata.weight_unit is not None
        self.n_nodes = metadata.node_count
        self.n_edges = metadata.edge_count
        self.weight_unit = metadata.weight_unit or 1.0  # the weight that a stored 1 stands for
        self.classes = metadata.classes or []
        self.has_one_id_space = self.kind.has_one_id_space
        self.sides = self.kind.sides
        self.matrices = open_matrices(
            stored.group, metadata.tiles, self.weighted, len(self.classes)
        )
        self.indexes = self._open_indexes()

    def _open_indexes(self) -> BySide[NodeIndex]:
        metadata = self.stored.metadata

        def open_index(side: Side) -> NodeIndex:
            description = "node" if self.has_one_id_space else side.value
            pages = metadata.id_pages[side]
            return NodeIndex(self.stored.group, metadata.id_types[side], pages, description)

        id_spaces = BySide.build(metadata.id_pages.sides, open_index)
        return BySide.build(self.sides, lambda side: id_spaces[side])

    @property
    def nodes(self) -> np.ndarray:
        """The sorted node ids. For a bipartite graph, those of the first column."""
        return self.indexes.source.numpy

    @property
    def target_nodes(self) -> np.ndarray:
        """The same as `nodes` or, for a bipartite graph, the sorted ids of the second column."""
        return self.indexes.target.numpy

    def summary(self) -> dict[str, Any]:
        """Return the graph's kind and counts.

        Returns
        -------
        dict
            Among its keys are `n_nodes`, `n_edges`, `n_rows` (the rows read), `n_self_loops` (the
            rows dropped) and `n_duplicates` (the rows merged).

        Examples
        --------
        >>> import dask_graphon as dg
        >>> summary = dg.read_edges([(1, 2), (2, 1), (3, 3)]).summary()
        >>> summary["n_edges"], summary["n_duplicates"], summary["n_self_loops"]
        (1, 1, 1)
        """
        return summarize_metadata(self.stored.metadata)

    def list_array_names(self) -> list[str]:
        """Return the names of the arrays in the graph's zarr group."""
        names = [name for index in self.indexes.values() for name in index.list_array_names()]
        names += [name for matrix in self.matrices.values() for name in matrix.list_array_names()]
        return list(dict.fromkeys(names))

    def __repr__(self) -> str:
        properties = [f"{self.n_nodes:,} nodes", f"{self.n_edges:,} edges"]
        if self.kind is not GraphKind.UNDIRECTED:
            properties.append(self.kind)
        if self.weighted:
            properties.append("weighted")
        if self.classes:
            properties.append(f"{len(self.classes)} labels")
        return f"<Graph: {', '.join(properties)}>"

    def _repr_html_(self) -> str:
        return format_summary_html(self.summary(), "Graph")

    def __reduce__(self) -> tuple[Callable[..., Graph], tuple[object]]:
        if self.stored.group.lease is None:
            return Graph, (self.stored,)
        # Scratch space may be gone when the pickle is loaded, so the pickle holds the arrays.
        return Graph, (Snapshot(self.stored, self.list_array_names()),)


class GraphHandle(Graph):
    """A graph for tasks. Its pickle holds the location of the data, and never the data."""

    def __reduce__(self) -> tuple[Callable[..., Graph], tuple[object]]:
        return GraphHandle, (self.stored,)


def open_graph(store: PathLike, storage_options: dict[str, Any] | None = None) -> Graph:
    """Open a graph that `read_edges(store=...)` wrote, or the graph inside a saved model.

    Parameters
    ----------
    store : str or path
        The store's path or fsspec URL.
    storage_options : dict, optional
        Options for fsspec, such as credentials.

    Returns
    -------
    Graph
        Its arrays are read when they are needed.

    Raises
    ------
    FileNotFoundError
        If nothing exists at `store`.
    GraphonError
        If the store is unfinished, damaged, or of a newer format.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> _ = dg.read_edges([("ann", "bo"), ("bo", "cy")], store="graph.zarr")
    >>> dg.open_graph("graph.zarr")
    <Graph: 3 nodes, 2 edges>
    """
    stored_graph, _ = open_store(resolve_path(store, storage_options))
    return Graph(stored_graph)
