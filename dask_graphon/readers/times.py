"""Edge times, and the selection of rows by time."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pandas as pd

from dask_graphon.errors import InputError
from dask_graphon.readers.arrow_arrays import convert_to_arrow

_DATE_FORMAT = "an ISO 8601 date such as 2024-05-01 or 2024-05-01T12:30:00"


def normalize_times(values: Any, source_name: str) -> pa.Array:
    """Return times as an Arrow array. Text stays text, since the cutoff determines its meaning."""
    try:
        times = convert_to_arrow(values)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(
            f"{source_name} has times that are not all numbers, all dates or all text ({error}). "
            "Convert them."
        ) from None
    return times.combine_chunks() if isinstance(times, pa.ChunkedArray) else times


@dataclass(frozen=True)
class TimeFilter:
    """Selects the rows before `cutoff`, or the rest. Dates without a time zone are in UTC."""

    cutoff: Any
    keeps_earlier_rows: bool

    def compute_mask(self, times: pa.Array, source_name: str) -> np.ndarray:
        """Return a boolean array that is true for the rows to keep."""
        cutoff = _parse_cutoff(self.cutoff)
        is_date_cutoff = isinstance(cutoff, pd.Timestamp)
        parsed_times = self._parse_times(times, source_name, is_date_cutoff=is_date_cutoff)
        if parsed_times.isna().any():
            raise InputError(
                f"{source_name} has a missing time. Drop those rows, or fill in their times."
            )
        is_earlier = np.asarray(parsed_times < cutoff, bool)
        return is_earlier if self.keeps_earlier_rows else ~is_earlier

    def _parse_times(self, times: pa.Array, source_name: str, *, is_date_cutoff: bool) -> Any:
        """Return `times` as a pandas Series of the cutoff's type: dates or numbers."""
        string_types = {pa.large_string(): pd.StringDtype()}
        series = times.to_pandas(date_as_object=False, types_mapper=string_types.get)
        if is_date_cutoff:
            parse: Any = partial(pd.to_datetime, utc=True, format="ISO8601")
            has_wrong_type = pd.api.types.is_numeric_dtype(series)
        else:
            parse = pd.to_numeric
            has_wrong_type = pa.types.is_temporal(times.type)
        invalid_times = series
        if not has_wrong_type:
            try:
                return parse(series)
            except ValueError, TypeError:
                invalid_times = _select_unparsable_times(series, parse)
        examples = invalid_times.dropna()
        example = str(examples.iloc[0]) if len(examples) else None
        expected_format = _DATE_FORMAT if is_date_cutoff else "a number"
        raise InputError(
            f"{source_name} has the time {example!r}, which cannot be compared with "
            f"cutoff={self.cutoff!r} (--cutoff). Like the cutoff, every time must be "
            f"{expected_format}."
        )


def _select_unparsable_times(times: Any, parse: Any) -> Any:
    """Return the values of a Series that `parse` rejects, or all if it rejects their type."""
    try:
        is_unparsable = parse(times, errors="coerce").isna()
    except ValueError, TypeError:
        return times
    return times[is_unparsable & (times != "")]  # Empty text is a missing time.


def _parse_cutoff(cutoff: Any) -> Any:
    """Return `cutoff` as a number, or else as a timestamp in UTC."""
    if isinstance(cutoff, int | float | np.number) and not isinstance(cutoff, np.timedelta64):
        return cutoff
    try:
        return pd.to_numeric(str(cutoff))
    except ValueError:
        pass
    try:
        return pd.to_datetime(str(cutoff), utc=True, format="ISO8601")
    except ValueError, TypeError:
        raise InputError(
            f"cutoff={cutoff!r} (--cutoff) cannot be compared with times. "
            f"It must be a number, or {_DATE_FORMAT}."
        ) from None
