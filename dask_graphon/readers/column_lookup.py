"""Finding columns in a table: those that the user requested, or else the likely id columns."""

from collections.abc import Sequence

from dask_graphon.errors import InputError
from dask_graphon.readers.column_names import (
    ColumnPair,
    declares_two_id_spaces,
    find_matching_pair,
    find_person_item_pair,
    is_entity_name,
    is_record_id_name,
    is_value_name,
)

_MAX_LISTED_NAMES = 20


def is_column_name(column: object) -> bool:
    """Return whether `column` is a name, as opposed to an index such as 2 or "2"."""
    return isinstance(column, str) and not column.isdecimal()


def find_column(names: Sequence[object], column: object) -> int | None:
    """Return the index of `column`, matched by exact name, by name in any case, or as an index."""
    if column in names:
        return list(names).index(column)
    lowercase_names = [str(name).strip().lower() for name in names]
    lowercase_column = str(column).lower()
    if lowercase_column in lowercase_names:
        return lowercase_names.index(lowercase_column)
    if lowercase_column.isdecimal() and int(lowercase_column) < len(names):
        return int(lowercase_column)
    return None


def get_column_index(
    names: Sequence[object], column: object, source_name: str, option_name: str
) -> int:
    """Return the index of `column`, or raise an error that names the option that requested it."""
    index = find_column(names, column)
    if index is None:
        raise InputError(
            f"{source_name} has no column {column!r}. "
            f"Choose with {option_name} from: {format_column_names(names)}."
        )
    return index


def format_column_names(names: Sequence[object]) -> str:
    return ", ".join(repr(name) for name in names[:_MAX_LISTED_NAMES]) or "none"


def infer_id_columns(names: Sequence[object], source_name: str) -> ColumnPair:
    """Return the first two columns, unless the names show that the ids are in others."""
    leading_names = names[:2]
    has_value_name = any(map(is_value_name, leading_names))
    has_record_id = len(names) > 2 and is_record_id_name(names[0])
    are_both_entities = all(map(is_entity_name, leading_names))

    matching_pair = find_matching_pair(names)
    if matching_pair and (has_record_id or not are_both_entities):
        # Later columns such as lat1 and lat2 are attributes, unless nothing else can be the ids.
        source_index, _ = matching_pair
        is_plausible = min(matching_pair) < 2 or is_entity_name(names[source_index])
        if is_plausible or has_record_id:
            return matching_pair

    has_leading_entity = any(map(is_entity_name, leading_names)) and not has_value_name
    if has_record_id or not has_leading_entity:
        person_item_pair = find_person_item_pair(names)
        if person_item_pair:
            return person_item_pair

    if has_value_name or (has_record_id and not _is_record_a_node(names)):
        raise InputError(
            f"Cannot tell the id columns of {source_name}: the first two are not both named as "
            f"node ids. Choose with columns= (--columns) from: {format_column_names(names)}."
        )
    return 0, 1


def _is_record_a_node(names: Sequence[object]) -> bool:
    """Return whether the record id in the first of three or more columns is the source id.

    order_id,product_id,quantity is a graph of orders, but order_id,buyer_id,seller_id is not.
    """
    return declares_two_id_spaces(names[0], names[1]) and not is_entity_name(names[2])
