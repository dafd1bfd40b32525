"""The base class of random graphs: parallel sampling, output, and comparison with a model."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
lazy import zarr

from dask_graphon.errors import InputError, check_integer
from dask_graphon.kernels.sampling import EDGES_PER_TASK
from dask_graphon.kinds import BySide, GraphKind
from dask_graphon.runtime.context import ExecutionContext, create_context
from dask_graphon.runtime.table_output import write_table
from dask_graphon.runtime.tall_array import ChunkedTallArray
from dask_graphon.storage.path import PathLike, StoragePath, resolve_path
from dask_graphon.writers.atomic_output import check_output_path, get_output_format, stage_output
from dask_graphon.writers.ownership import OWNERSHIP_MARKER
lazy from dask_graphon.estimators.link_predictor import LinkPredictor
lazy from dask_graphon.estimators.usvt import USVT

MAX_NODE_COUNT = 10**9

_ZARR_CHUNK_ROWS = 1 << 20  # rows
_TASK_BYTES_PER_EDGE = 50
_TASK_BYTES_PER_NODE = 48


class Sampler(ABC):
    """A random graph on the ids from 0, divided into parts that are sampled independently."""

    n_nodes: int
    kind: str = "undirected"

    def probability(self, pairs: ArrayLike) -> np.ndarray:
        """Return the true probability that each pair is linked.

        Parameters
        ----------
        pairs : array-like of shape (m, 2)
            The source id and the target id of each pair.

        Returns
        -------
        ndarray of shape (m,)
            The probabilities. A self-loop has probability 0.

        Raises
        ------
        InputError
            If `pairs` has another shape, or an id is out of range.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> dg.Graphon(lambda x, y: 0.5, 10).probability([(0, 1), (2, 2)]).tolist()
        [0.5, 0.0]
        """
        sources, targets = self._validate_pairs(pairs).T
        probabilities = self._compute_probabilities(sources, targets)
        return np.where(self._is_possible_edge(sources, targets), probabilities, 0.0)

    def mean_squared_error(
        self, model: USVT | LinkPredictor, n_pairs: int = 1_000_000, seed: int = 0
    ) -> float:
        """Return the mean squared error of a model's link probabilities, over random pairs.

        Parameters
        ----------
        model : USVT or LinkPredictor
            A fitted model. Its estimate counts as 0 for a node that it does not know.
        n_pairs : int, default 1_000_000
            The number of pairs to draw. Self-loops are then dropped.
        seed : int, default 0
            The seed for drawing the pairs.

        Returns
        -------
        float

        Raises
        ------
        InputError
            If `model` predicts labels, or `n_pairs` is not a positive integer.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> truth = dg.BlockModel(200, mean_degree=20, blocks=2)
        >>> truth.mean_squared_error(dg.USVT().fit(truth.edges()), n_pairs=1000) < 0.01
        True
        """
        if hasattr(model, "label_structure_"):
            raise InputError(
                f"model must be a model of links; got a {type(model).__name__}. "
                "For labels, compare predict_proba with label_probability."
            )
        pair_count = check_integer("n_pairs", n_pairs, 1)
        id_limits = [self._node_counts.source, self._node_counts.target]
        pairs = np.random.default_rng(seed).integers(id_limits, size=(pair_count, 2))
        pairs = pairs[self._is_possible_edge(*pairs.T)]
        estimates = np.nan_to_num(model.predict_proba(pairs, unknown="nan"))
        return float(np.mean((estimates - self.probability(pairs)) ** 2))

    def edges(self) -> np.ndarray:
        """Sample the graph in memory. Every call returns the same edges.

        Returns
        -------
        ndarray of shape (m, 2)
            The source id and the target id of each edge.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> dg.BlockModel(5, mean_degree=4, blocks=1).edges().shape
        (10, 2)
        """
        parts = create_context().map_tasks(self._sample_edges, range(self._part_count))
        return np.concatenate(parts)

    def table(self) -> pd.DataFrame:
        """Sample the same edges as `edges`, with their labels if the graph has any.

        Returns
        -------
        pandas.DataFrame
            The columns are `src`, `dst` and, for a graph with labels, `label`.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> list(dg.BlockModel(5, mean_degree=4, blocks=1).table().columns)
        ['src', 'dst']
        """
        tables = create_context().map_tasks(self._sample_table, range(self._part_count))
        return pa.concat_tables(tables).to_pandas()

    def write(
        self,
        path: PathLike,
        overwrite: bool = False,
        storage_options: dict[str, Any] | None = None,
        memory: str | int | None = None,
    ) -> int:
        """Sample the graph in parallel and write it, without holding all edges in memory.

        Parameters
        ----------
        path : str or path-like
            A directory of Parquet parts (`.parquet`) or, for a graph without labels, an (m, 2)
            zarr array (`.zarr`).
        overwrite : bool, default False
            Whether to replace an earlier output.
        storage_options : dict, optional
            Options for the fsspec file system of `path`.
        memory : str or int, optional
            The memory limit of each process, such as "4GB".

        Returns
        -------
        int
            The number of edges written.

        Raises
        ------
        InputError
            If the suffix of `path` is not supported, or `memory` is too small.
        OutputExistsError
            If `path` exists and cannot be replaced.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> dg.BlockModel(5, mean_degree=4, blocks=1).write("complete.parquet")
        10
        """
        location = resolve_path(path, storage_options)
        node_bytes = _TASK_BYTES_PER_NODE * sum(self._node_counts.values())
        context = create_context(memory).require_task_memory(
            _TASK_BYTES_PER_EDGE * EDGES_PER_TASK + node_bytes, f"sampling {self.n_nodes:,} nodes"
        )
        output_format = get_output_format(location, self._output_formats)
        check_output_path(location, overwrite)
        with context.track_stage("Sampling edges"):
            if output_format != "zarr":
                parts = range(self._part_count)
                return write_table(context, self._produce_part, parts, location, overwrite)
            context.check_scratch_shared()
            context.executor.check_shared(location, "the output")
            with stage_output(location, overwrite) as output:
                return self._write_zarr(context, output)

    @property
    @abstractmethod
    def _expected_draw_count(self) -> float:
        """The approximate number of pairs that all parts draw together."""

    @abstractmethod
    def _compute_probabilities(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the link probabilities of valid ids, with no special case for self-loops."""

    @abstractmethod
    def _sample_edges(self, part_index: int) -> np.ndarray:
        """Return the (m, 2) edges of one part."""

    @property
    def _node_counts(self) -> BySide[int]:
        return BySide.share(self.n_nodes)

    @property
    def _output_formats(self) -> tuple[str, ...]:
        return "parquet", "zarr"

    @property
    def _part_count(self) -> int:
        return min(int(self._expected_draw_count // EDGES_PER_TASK) + 1, self.n_nodes)

    def _is_possible_edge(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        is_possible: np.ndarray = (sources != targets) | (self.kind == GraphKind.BIPARTITE)
        return is_possible

    def _validate_pairs(self, pairs: ArrayLike) -> np.ndarray:
        ids = np.asarray(pairs)
        if ids.ndim != 2 or ids.shape[1] != 2:
            raise InputError(f"pairs must be an (m, 2) array of ids; got the shape {ids.shape}.")
        id_limits = (self._node_counts.source, self._node_counts.target)
        is_invalid = ((ids < 0) | (ids >= id_limits)).any(axis=1)
        if is_invalid.any():
            raise InputError(
                f"pairs must contain ids from 0 and below {id_limits}; "
                f"got {ids[is_invalid.argmax()].tolist()}."
            )
        return ids

    def _sample_table(self, part_index: int) -> pa.Table:
        sources, targets = self._sample_edges(part_index).T
        return pa.table({"src": sources, "dst": targets})

    def _produce_part(self, part_index: int) -> list[pa.Table]:
        return [self._sample_table(part_index)]

    def _write_zarr(self, context: ExecutionContext, location: StoragePath) -> int:
        # A part's offset is known only once all parts are sampled, so they are spilled first.
        spill = context.create_file_store()
        chunks = context.map_tasks(
            lambda part_index: spill.put(self._sample_edges(part_index)), range(self._part_count)
        )
        edges = ChunkedTallArray.from_chunks(chunks, spill)
        edge_count = edges.row_bounds[-1]
        files: dict[str, Any] = {}
        _create_edge_array(files, edge_count)
        (location.make_directory() / "zarr.json").write(files["zarr.json"].to_bytes())
        (location / "c").make_directory()
        chunk_starts = range(0, edge_count, _ZARR_CHUNK_ROWS)
        context.map_tasks(partial(_write_zarr_chunk, edges, location), chunk_starts)
        return edge_count


def _create_edge_array(files: dict[str, Any], edge_count: int) -> zarr.Array[Any]:
    """Return an (edge_count, 2) zarr array that stores its encoded files in `files`.

    They are then written through `StoragePath`, which is atomic and takes every path literally.
    """
    return zarr.create_array(
        files,
        shape=(edge_count, 2),
        chunks=(max(min(edge_count, _ZARR_CHUNK_ROWS), 1), 2),
        dtype="int64",
        attributes={"about": OWNERSHIP_MARKER},
        config={"write_empty_chunks": True},
    )


def _write_zarr_chunk(edges: ChunkedTallArray, array: StoragePath, start: int) -> None:
    edge_count = edges.row_bounds[-1]
    rows = slice(start, min(start + _ZARR_CHUNK_ROWS, edge_count))
    files: dict[str, Any] = {}
    _create_edge_array(files, edge_count)[rows] = edges[rows]
    key = f"c/{start // _ZARR_CHUNK_ROWS}/0"
    (array / key).parent.make_directory()
    (array / key).write(files[key].to_bytes())
