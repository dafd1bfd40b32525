"""Predictions that are derived from a label scorer's probabilities."""

import numpy as np
import pandas as pd
import pyarrow as pa

from dask_graphon.readers.ids import normalize_ids
from dask_graphon.scoring.protocols import LabelScorer

_SOURCE_NAME = "The links"


def predict_labels(
    scorer: LabelScorer, source_ids: pa.Array, target_ids: pa.Array, strict: bool
) -> np.ndarray:
    """Return the most probable label of each pair."""
    class_indices = scorer.predict(source_ids, target_ids, strict).argmax(axis=1)
    labels: np.ndarray = np.array(scorer.classes)[class_indices]
    return labels


def predict_means(
    scorer: LabelScorer, source_ids: pa.Array, target_ids: pa.Array, strict: bool
) -> np.ndarray:
    """Return the expected value of each pair's numeric label."""
    probabilities = scorer.predict(source_ids, target_ids, strict)
    means: np.ndarray = probabilities @ np.array(scorer.classes, float)
    return means


def add_label_columns(scorer: LabelScorer, links: pd.DataFrame) -> pd.DataFrame:
    """Return `links` with the columns of `LabelScorer.predict_best_label`."""
    source_ids = normalize_ids(links["src"], _SOURCE_NAME)
    target_ids = normalize_ids(links["dst"], _SOURCE_NAME)
    table = pa.table(scorer.predict_best_label(source_ids, target_ids))
    columns = {name: table[name].to_pandas().set_axis(links.index) for name in table.column_names}
    return links.assign(**columns)
