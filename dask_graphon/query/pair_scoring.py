"""Predictions for the pairs in a file, batch by batch."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from dask_graphon.errors import InputError
from dask_graphon.readers.batches import InputPartition
from dask_graphon.readers.ids import TEXT_TYPE, cast_ids_or_null
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.scoring.protocols import PairScorer


def score_pair_partitions(
    scorer: PairScorer, strict: bool, is_csv: bool, partitions: Sequence[InputPartition]
) -> Iterator[pa.Table]:
    """Yield the pairs with their predictions, in input order.

    The first table is empty, so that the output has columns even if there are no pairs.
    """
    no_sources = pa.array([], scorer.id_types.source)
    no_targets = pa.array([], scorer.id_types.target)
    yield _score_batch(scorer, no_sources, no_targets, strict, is_csv)
    for partition in partitions:
        for batch in partition.read_batches(EdgeSchema()):
            source_ids, target_ids = batch.id_columns
            yield _score_batch(scorer, source_ids, target_ids, strict, is_csv)


def _score_batch(
    scorer: PairScorer, source_ids: pa.Array, target_ids: pa.Array, strict: bool, is_csv: bool
) -> pa.Table:
    predictions = scorer.predict_columns(source_ids, target_ids, strict)
    sources = cast_ids_or_null(source_ids, scorer.id_types.source)
    targets = cast_ids_or_null(target_ids, scorer.id_types.target)
    if sources.null_count or targets.null_count:
        if not is_csv:
            invalid_ids = source_ids.filter(sources.is_null())
            if len(invalid_ids) == 0:
                invalid_ids = target_ids.filter(targets.is_null())
            raise InputError(
                f"Some of the pairs' ids, such as {invalid_ids[0].as_py()!r}, are not integers "
                "like the graph's, and a Parquet column has one type. Drop them, or write CSV."
            )
        sources = source_ids.cast(TEXT_TYPE)
        targets = target_ids.cast(TEXT_TYPE)
    return pa.table({"src": sources, "dst": targets, **predictions})
