"""The values that an edge can have besides its two node ids.

To add an attribute, add a member and its normalizer here, and a field to `EdgeBatch`. The readers
fetch every column that `EdgeSchema.attribute_columns` names.
"""

from enum import StrEnum
from typing import Any

# These load Arrow and pandas, which code that only builds a schema does not need.
lazy from dask_graphon.readers.labels import normalize_labels
lazy from dask_graphon.readers.times import normalize_times
lazy from dask_graphon.readers.weights import normalize_weights


class EdgeAttribute(StrEnum):
    """An edge attribute. Its value is the name of the option that selects its column."""

    WEIGHT = "weight"
    LABEL = "label"
    TIME = "time"

    @property
    def option_name(self) -> str:
        """The Python parameter and the command-line option, as error messages name them."""
        return f"{self}= (--{self})"

    def normalize_column(self, values: Any, source_name: str) -> Any:
        """Validate an array or sequence, and convert it to the type that `EdgeBatch` holds."""
        match self:
            case EdgeAttribute.WEIGHT:
                return normalize_weights(values, source_name)
            case EdgeAttribute.LABEL:
                return normalize_labels(values, source_name)
            case EdgeAttribute.TIME:
                return normalize_times(values, source_name)
