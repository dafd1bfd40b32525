"""The embedding and the probability matrix as lazy Dask arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.scoring.protocols import LinkScorer

_DEFAULT_BLOCK_SIZE = 4096
_EMBEDDING_CHUNK_WIDTH = 1024  # a narrow embedding's Dask chunks join several stored chunks

type _BlockReader = Callable[[np.ndarray, np.ndarray], np.ndarray]  # takes rows and columns
type _AxisKey = slice | int


class _MatrixWindow:
    """Some rows and columns of a matrix, with the interface that `da.from_array` requires."""

    dtype = np.dtype(np.float32)
    ndim = 2

    def __init__(self, read_block: _BlockReader, rows: range, columns: range) -> None:
        self.read_block = read_block
        self.rows = rows
        self.columns = columns
        self.shape = (len(rows), len(columns))

    def select(self, keys: tuple[_AxisKey, _AxisKey]) -> _MatrixWindow:
        """Return a smaller window. An integer key keeps its axis, with a length of 1."""
        row_key, column_key = keys
        rows = _select_range(self.rows, row_key)
        return _MatrixWindow(self.read_block, rows, _select_range(self.columns, column_key))

    def __getitem__(self, key: _AxisKey | tuple[_AxisKey, ...]) -> np.ndarray:
        keys = _pad_keys(key)
        window = self.select(keys)
        block = self.read_block(_to_indices(window.rows), _to_indices(window.columns))
        return block[_drop_integer_axes(keys)]

    def to_dask(self, chunks: object) -> da.Array:
        meta = np.empty((0, 0), self.dtype)
        return da.from_array(self, chunks, name=False, fancy=False, meta=meta)


def _pad_keys(key: _AxisKey | tuple[_AxisKey, ...]) -> tuple[_AxisKey, _AxisKey]:
    keys = key if isinstance(key, tuple) else (key,)
    padded_keys = (*keys, slice(None), slice(None))
    return padded_keys[0], padded_keys[1]


def _select_range(indices: range, key: _AxisKey) -> range:
    return indices[key] if isinstance(key, slice) else range(indices[key], indices[key] + 1)


def _to_indices(indices: range) -> np.ndarray:
    return np.arange(indices.start, indices.stop, indices.step)


def _drop_integer_axes(keys: tuple[_AxisKey, _AxisKey]) -> tuple[_AxisKey, ...]:
    return tuple(slice(None) if isinstance(key, slice) else 0 for key in keys)


class _ProbabilityMatrix(da.Array):  # type: ignore[misc]
    """Slices its window directly, because Dask would first create a task for every block."""

    window: _MatrixWindow
    original_name: str  # assigning to a Dask array changes its name

    def __getitem__(self, key: Any) -> da.Array:
        keys = key if isinstance(key, tuple) else (key,)
        is_basic = len(keys) <= 2 and all(isinstance(part, slice | int) for part in keys)
        if not is_basic or self.name != self.original_name:
            return super().__getitem__(key)
        padded_keys = _pad_keys(key)
        window = self.window.select(padded_keys).to_dask(self.chunksize)
        return window[_drop_integer_axes(padded_keys)]


def create_embedding_array(nodes: NodeFactors | None, rank: int) -> da.Array:
    if nodes is None:
        return da.zeros((0, rank), dtype=np.float32)
    row_count, width = nodes.factors.shape
    chunk_rows = nodes.factors.chunk_rows * max(1, _EMBEDDING_CHUNK_WIDTH // width)
    window = _MatrixWindow(partial(_read_factors, nodes), range(row_count), range(width))
    return window.to_dask((chunk_rows, -1))[:, :rank]


def create_probability_matrix(scorer: LinkScorer, block_size: int | None) -> da.Array:
    sides = scorer.factors.sides
    read_block = partial(_predict_block, scorer)
    window = _MatrixWindow(read_block, range(len(sides.source)), range(len(sides.target)))
    array = window.to_dask(block_size or _DEFAULT_BLOCK_SIZE)
    matrix = _ProbabilityMatrix(array.dask, array.name, array.chunks, meta=array._meta)
    matrix.window = window
    matrix.original_name = array.name
    return matrix


def _read_factors(nodes: NodeFactors, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return nodes.factors.take(rows)[:, columns]


def _predict_block(scorer: LinkScorer, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    block = scorer.predict_block(rows, columns)
    if scorer.graph.has_one_id_space:
        _, loop_rows, loop_columns = np.intersect1d(
            rows, columns, assume_unique=True, return_indices=True
        )
        block[loop_rows, loop_columns] = 0
    return block
