"""Edge weights as float32 arrays."""

from typing import Any

import numpy as np
import pyarrow as pa

from dask_graphon.errors import InputError, LimitError
from dask_graphon.readers.arrow_arrays import convert_to_arrow

MAX_WEIGHT = 1e30  # Sums of such weights still fit in float32.


def normalize_weights(values: Any, source_name: str) -> np.ndarray:
    """Convert an array or sequence of finite, non-negative numbers to float32."""
    try:
        column = convert_to_arrow(values).cast(pa.float64(), safe=False)
        weights: np.ndarray = column.to_numpy(zero_copy_only=False)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(
            f"{source_name} has a weight that is not a number ({error}). "
            "Correct it, or name another column with weight= (--weight)."
        ) from None
    _check_weight_range(weights, source_name)
    return weights.astype(np.float32)


def _check_weight_range(weights: np.ndarray, source_name: str) -> None:
    min_weight = weights.min(initial=0)
    if np.isnan(min_weight):
        raise InputError(
            f"{source_name} has a missing weight. Drop those rows, or fill in their weights."
        )
    if min_weight < 0:
        raise InputError(
            f"{source_name} has the negative weight {min_weight:g}. "
            "Drop those rows, or leave out weight= (--weight)."
        )
    max_weight = weights.max(initial=0)
    if max_weight > MAX_WEIGHT:
        raise LimitError(
            f"{source_name} has the weight {max_weight:g}; the limit is {MAX_WEIGHT:g}. "
            "Scale the weights down."
        )
