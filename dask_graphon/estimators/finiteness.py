"""Checks that a model contains no NaN or infinity."""

import numpy as np

from dask_graphon.errors import LimitError
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.manifest import ModelMetadata
from dask_graphon.storage.store import StoredModel
from dask_graphon.storage.validation import find_non_finite_key
from dask_graphon.storage.zarr_array import ZarrArray


def check_finite_metadata(metadata: ModelMetadata) -> None:
    """Raise a LimitError if a number in the model's metadata is not finite."""
    key = find_non_finite_key(metadata)
    if key is not None:
        raise _make_error(key)


def check_finite_arrays(context: ExecutionContext, model: StoredModel) -> None:
    """Raise a LimitError if a floating-point array of the model has a value that is not finite."""
    all_arrays = map(model.group.open, model.metadata.array_names)
    arrays = [array for array in all_arrays if array.dtype.kind == "f"]
    for array, is_finite in zip(arrays, context.map_tasks(_is_finite_array, arrays), strict=True):
        if not is_finite:
            raise _make_error(array.name)


def _is_finite_array(array: ZarrArray) -> bool:
    row_count = array.shape[0]
    return all(
        np.isfinite(array.read(start, min(start + array.chunk_rows, row_count))).all()
        for start in range(0, row_count, array.chunk_rows)
    )


def _make_error(name: str) -> LimitError:
    return LimitError(
        f"The model has NaN or infinity in {name!r}, so it cannot be used or saved. "
        "Fit it again; if the graph has weights, reduce their range, for example with a logarithm."
    )
