"""Predictions for a list, array or table of pairs, which are lazy if that is a Dask collection."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa

from dask_graphon.errors import check_choice
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.schemas import get_pair_schema
from dask_graphon.ingest.sources import select_row_blocks
from dask_graphon.readers.ids import normalize_ids
from dask_graphon.readers.in_memory import select_columns, slice_column
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.runtime.context import ExecutionContext

_BATCH_PAIRS = 1 << 20
_SOURCE_NAME = "The list of pairs"

type Predictor = Callable[[pa.Array, pa.Array, bool], np.ndarray]  # as `PairScorer.predict`


def predict_pairs(
    context: ExecutionContext,
    graph: Graph,
    predict: Predictor,
    pairs: Any,
    unknown: str,
    column_names: str | list[str],
) -> Any:
    """Return an array or, for a Dask table, a Series or a table with `column_names`."""
    check_choice("unknown", unknown, ["error", "nan"])
    schema = get_pair_schema(graph)
    predict_all = partial(_predict_in_batches, schema, predict, unknown == "error")
    if not dask.is_dask_collection(pairs):
        return predict_all(pairs)
    blocks, _ = select_row_blocks(pairs, schema)
    if not isinstance(blocks, da.Array):
        task = partial(context.plan.run_task, _predict_partition, predict_all, column_names)
        return blocks.map_partitions(task, meta=task(blocks._meta))
    empty_result = predict_all([])
    meta = np.empty((0,) * empty_result.ndim, empty_result.dtype)
    map_blocks = partial(blocks.map_blocks, partial(context.plan.run_task, predict_all), meta=meta)
    if empty_result.ndim == 1:
        return map_blocks(dtype=meta.dtype, drop_axis=1)
    return map_blocks(dtype=meta.dtype, chunks=(blocks.chunks[0], empty_result.shape[1:]))


def _predict_in_batches(
    schema: EdgeSchema, predict: Predictor, strict: bool, pairs: Any
) -> np.ndarray:
    sources, targets = select_columns(pairs, schema, _SOURCE_NAME).values()

    def predict_batch(start: int) -> np.ndarray:
        batch = slice(start, start + _BATCH_PAIRS)
        source_ids = normalize_ids(slice_column(sources, batch), _SOURCE_NAME)
        target_ids = normalize_ids(slice_column(targets, batch), _SOURCE_NAME)
        return predict(source_ids, target_ids, strict)

    first_batch = predict_batch(0)
    predictions = np.empty((len(sources), *first_batch.shape[1:]), first_batch.dtype)
    predictions[:_BATCH_PAIRS] = first_batch
    for start in range(_BATCH_PAIRS, len(sources), _BATCH_PAIRS):
        predictions[start : start + _BATCH_PAIRS] = predict_batch(start)
    return predictions


def _predict_partition(
    predict_all: Callable[[pd.DataFrame], np.ndarray],
    column_names: str | list[str],
    pairs: pd.DataFrame,
) -> pd.Series | pd.DataFrame:
    predictions = predict_all(pairs)
    if predictions.ndim == 1:
        return pd.Series(predictions, pairs.index, name=column_names)
    return pd.DataFrame(predictions, pairs.index, column_names)
