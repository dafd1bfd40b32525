"""The description of what to read from an input: its id columns and its edge attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dask_graphon.errors import InputError, check_choice
from dask_graphon.kinds import GraphKind, Side
from dask_graphon.readers.attributes import EdgeAttribute
from dask_graphon.readers.column_lookup import (
    find_column,
    format_column_names,
    get_column_index,
    infer_id_columns,
    is_column_name,
)
from dask_graphon.readers.column_names import (
    find_standard_pair,
    is_node_list_name,
    is_row_number_name,
)
from dask_graphon.readers.dialect import TextDialect
lazy from dask_graphon.readers.times import TimeFilter

Column = str | int  # A column's name, or its zero-based index.
DUPLICATE_RULES = ("sum", "max", "mean")
_COLUMNS_OPTION = "columns= (--columns)"


@dataclass(frozen=True)
class EdgeSchema:
    """What to read from an input. Readers yield the id columns, and then the attribute columns.

    Attributes
    ----------
    id_columns
        The source column and the target column. If None, they are inferred from the column names.
    attribute_columns
        The column of each attribute to read, in the order in which readers yield them.
    kind
        The kind of graph that the edges form.
    is_kind_explicit
        Whether the user gave `kind`. If not, the input may declare that it is bipartite.
    duplicates
        How the weights of repeated rows combine: one of `DUPLICATE_RULES`. None sums them, but
        counts an undirected edge once if every edge is listed in both directions.
    dialect
        How to parse the input if it is delimited text.
    time_filter
        Which rows to keep, by their time attribute.
    preferred_id_columns
        Names that identify the id columns of a table that has them: those of a model's graph.
    has_positional_fallback
        Whether, in a table without column names, the attributes directly follow two id columns,
        whatever `attribute_columns` names.
    is_node_list
        Whether the input is one column of node ids instead of edges.
    node_list_side
        Which id column to take if a node list has both a source and a target column.
    """

    id_columns: tuple[Column, ...] | None = None
    attribute_columns: Mapping[EdgeAttribute, Column] = field(default_factory=dict)
    kind: GraphKind = GraphKind.UNDIRECTED
    is_kind_explicit: bool = False
    duplicates: str | None = None
    dialect: TextDialect = field(default_factory=TextDialect)
    time_filter: TimeFilter | None = None
    preferred_id_columns: tuple[Column, ...] = ()
    has_positional_fallback: bool = False
    is_node_list: bool = False
    node_list_side: Side | None = None

    @classmethod
    def from_options(
        cls,
        columns: Any = None,
        kind: str | None = None,
        header: bool | None = None,
        separator: str | None = None,
        duplicates: str | None = None,
        **attribute_options: Any,
    ) -> EdgeSchema:
        """Validate a user's options. `attribute_options` has a column or None by attribute name."""
        check_choice("kind", kind, [None, *GraphKind])
        check_choice("duplicates", duplicates, [None, *DUPLICATE_RULES])
        dialect = TextDialect.from_options(header, separator)
        attribute_columns = _validate_attribute_options(attribute_options)
        id_columns = _validate_id_columns(columns)
        if duplicates is not None and EdgeAttribute.WEIGHT not in attribute_columns:
            raise InputError(
                f"duplicates={duplicates!r} (--duplicates) requires weight= (--weight)."
            )
        return cls(
            id_columns,
            attribute_columns,
            kind=GraphKind(kind or GraphKind.UNDIRECTED),
            is_kind_explicit=kind is not None,
            duplicates=duplicates,
            dialect=dialect,
        )

    @property
    def id_column_count(self) -> int:
        return 1 if self.is_node_list else 2

    @property
    def column_count(self) -> int:
        """The number of columns that readers yield."""
        return self.id_column_count + len(self.attribute_columns)

    def bind_columns(self, selected_names: Sequence[Any]) -> EdgeSchema:
        """Return a schema that requires the columns that were selected from another table."""
        id_names = selected_names[: self.id_column_count]
        attribute_names = selected_names[self.id_column_count :]
        attribute_columns = dict(zip(self.attribute_columns, attribute_names, strict=False))
        return replace(self, id_columns=tuple(id_names), attribute_columns=attribute_columns)

    def recognize_id_columns(self, names: Sequence[Any]) -> tuple[int, ...] | None:
        """Return the indices of the id columns, if their names alone identify them."""
        matches = [find_column(names, name) for name in self.preferred_id_columns]
        preferred_indices = tuple(index for index in matches if index is not None)
        pair = preferred_indices if len(preferred_indices) == 2 else find_standard_pair(names)
        if not self.is_node_list:
            return pair
        if pair and self.node_list_side is not None:
            source_index, target_index = pair
            return (source_index if self.node_list_side is Side.SOURCE else target_index,)
        node_indices = tuple(index for index, name in enumerate(names) if is_node_list_name(name))
        return preferred_indices[:1] or node_indices[:1] or None

    def is_header(self, fields: Sequence[str]) -> bool:
        """Return whether a row has the requested names or, if no id was named, known id names."""
        id_columns = self.id_columns or ()
        requested_columns = [*id_columns, *self.attribute_columns.values()]
        names = [column for column in requested_columns if is_column_name(column)]
        if names and all(find_column(fields, name) is not None for name in names):
            return True
        if any(map(is_column_name, id_columns)):
            return False
        return self.recognize_id_columns(fields) is not None

    def select_column_indices(self, names: Sequence[Any], source_name: str) -> tuple[int, ...]:
        """Return the indices in `names` of the id columns, and then of the attribute columns."""
        attribute_indices = self._select_attribute_indices(names, source_name)
        if self.id_columns is None:
            candidates = [index for index in range(len(names)) if index not in attribute_indices]
            candidate_names = [names[index] for index in candidates]
            default_indices = self._select_default_id_indices(candidate_names, source_name)
            id_indices = [candidates[index] for index in default_indices]
        else:
            id_indices = [
                get_column_index(names, column, source_name, _COLUMNS_OPTION)
                for column in self.id_columns
            ]
        indices = (*id_indices, *attribute_indices)
        if len(set(indices)) < len(indices):
            raise InputError(
                f"The same column of {source_name} is named twice. "
                f"Name different ones: {format_column_names(names)}."
            )
        return indices

    def _select_attribute_indices(self, names: Sequence[Any], source_name: str) -> list[int]:
        columns = self.attribute_columns
        if self.has_positional_fallback and not any(map(is_column_name, names)):
            positions = range(self.id_column_count, self.column_count)
            columns = dict(zip(columns, positions, strict=True))
        return [
            get_column_index(names, column, source_name, attribute.option_name)
            for attribute, column in columns.items()
        ]

    def _select_default_id_indices(self, names: Sequence[Any], source_name: str) -> Sequence[int]:
        """Return the columns with known id names, or else the first ones after any row numbers."""
        if len(names) < self.id_column_count:
            requirement = "a column" if self.is_node_list else "two columns"
            raise InputError(
                f"{source_name} needs {requirement} of node ids. "
                f"Its columns are: {format_column_names(names)}."
            )
        recognized_indices = self.recognize_id_columns(names)
        if recognized_indices:
            return recognized_indices
        has_row_numbers = len(names) > self.id_column_count and is_row_number_name(names[0])
        offset = 1 if has_row_numbers else 0
        if self.is_node_list:
            return [offset]
        return [offset + index for index in infer_id_columns(names[offset:], source_name)]


def _validate_attribute_options(options: Mapping[str, Any]) -> dict[EdgeAttribute, Column]:
    columns = {name: column for name, column in options.items() if column is not None}
    for name, value in columns.items():
        if name not in EdgeAttribute:
            raise InputError(f"{name}={value!r} is not an option for reading edges.")
    # The readers can fetch several attributes, but a graph stores only one.
    if len(columns) > 1:
        first_name, second_name, *_ = columns
        raise InputError(
            f"{first_name}= and {second_name}= do not go together. Leave one of them out."
        )
    for name, column in columns.items():
        if isinstance(column, bool) or not isinstance(column, Column):
            raise InputError(
                f"{name} must be a column's name or position, such as '{name}' or 2, "
                f"not {column!r}."
            )
    return {EdgeAttribute(name): column for name, column in columns.items()}


def _validate_id_columns(columns: Any) -> tuple[Column, ...] | None:
    if columns is None:
        return None
    if hasattr(columns, "__iter__") and not isinstance(columns, str):
        pair = tuple(columns)
        has_valid_types = all(isinstance(column, Column) for column in pair)
        if has_valid_types and len(pair) == 2 and pair[0] != pair[1]:
            return pair
    raise InputError(
        "columns must be two different names or positions, such as ('src', 'dst'), "
        f"not {columns!r}."
    )
