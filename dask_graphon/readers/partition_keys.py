"""Hive partition keys: columns that are stored in directory names such as `day=3`."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote

from dask_graphon.errors import InputError
from dask_graphon.readers.schema import EdgeSchema

type PartitionKeys = dict[str, str | None]

_NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"


def parse_partition_keys(path: str, root: str) -> PartitionKeys:
    """Return the keys in the directories between `root` and the file at `path`."""
    keys: PartitionKeys = {}
    *directories, _ = path.removeprefix(root).split("/")
    for directory in directories:
        name, separator, value = directory.partition("=")
        if separator:
            keys[unquote(name)] = None if value == _NULL_VALUE else unquote(value)
    return keys


def select_column_names(
    stored_names: Sequence[str], key_names: Sequence[str], schema: EdgeSchema, source_name: str
) -> tuple[str, ...]:
    """Return the names of the columns to read. A stored column takes precedence over a key."""
    lowercase_names = {name.lower() for name in stored_names}
    key_names = [name for name in key_names if name.lower() not in lowercase_names]
    names = [*stored_names, *key_names]
    if not key_names or schema.id_columns is not None:
        return _select_names(names, schema, source_name)

    id_indices = schema.recognize_id_columns(stored_names) or schema.recognize_id_columns(names)
    # A key can complete a pair of id columns, as src=17/ does for a stored dst.
    key_completes_pair = id_indices and min(id_indices) < len(stored_names) <= max(id_indices)
    if not key_completes_pair:
        attribute_names = {str(column).lower() for column in schema.attribute_columns.values()}
        attribute_keys = [name for name in key_names if name.lower() in attribute_names]
        with suppress(InputError):
            return _select_names([*stored_names, *attribute_keys], schema, source_name)
    if not id_indices and len(stored_names) < schema.id_column_count:
        raise InputError(
            f"Cannot tell the id columns of {source_name}. "
            f"Choose two with columns= (--columns): {names}."
        )
    return _select_names(names, schema, source_name)


def _select_names(names: Sequence[str], schema: EdgeSchema, source_name: str) -> tuple[str, ...]:
    return tuple(names[index] for index in schema.select_column_indices(names, source_name))
