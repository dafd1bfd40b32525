"""Conversion of a column from any library to Arrow."""

from typing import Any

import pyarrow as pa


def convert_to_arrow(values: Any) -> pa.Array | pa.ChunkedArray:
    """Return an array or sequence as an Arrow column. NaN in NumPy or pandas data becomes null."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    return pa.array(values, from_pandas=True)
