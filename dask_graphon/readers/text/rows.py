"""Parsing of a block of delimited lines into a batch of edges."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dask_graphon.errors import InputError
from dask_graphon.readers.attributes import EdgeAttribute
from dask_graphon.readers.batches import EdgeBatch
from dask_graphon.readers.ids import TEXT_TYPE
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.text.ids import parse_ids
from dask_graphon.readers.text.layout import Layout
from dask_graphon.readers.text.numbers import parse_numbers
from dask_graphon.readers.text.tokenizer import read_stored_columns
from dask_graphon.writers.table_parts import FORMULA_PATTERN


def parse_rows(layout: Layout, schema: EdgeSchema, block: bytes, source_name: str) -> EdgeBatch:
    """Return the edges in `block`, or its nodes if `schema` describes a node list."""
    columns = read_stored_columns(block, layout, source_name)
    columns = _drop_non_data_rows(columns, layout, source_name)
    columns = _add_partition_keys(columns, layout)
    id_columns = columns[:2]
    if layout.has_escaped_formulas:
        id_columns = [
            pc.replace_substring_regex(ids, f"^'({FORMULA_PATTERN})", r"\1") for ids in id_columns
        ]
    id_columns = [
        parse_ids(ids, id_format, source_name)
        for ids, id_format in zip(id_columns, layout.id_formats, strict=True)
    ]
    value_columns = columns[2:]
    if layout.dictionary_key:
        value_columns = [_extract_dictionary_values(value_columns[0], layout.dictionary_key)]
    for index, attribute in enumerate(schema.attribute_columns):
        if attribute is EdgeAttribute.WEIGHT:
            text = value_columns[index]
            value_columns[index] = parse_numbers(text, layout.separator, source_name)
    return EdgeBatch.from_columns([*id_columns, *value_columns], schema, source_name)


def _drop_non_data_rows(
    columns: list[pa.Array], layout: Layout, source_name: str
) -> list[pa.Array]:
    """Drop the empty rows, and the repeated headers of concatenated files."""
    is_dropped = _mark_empty_fields(columns[0])
    stored_id_count = sum(1 for index in layout.column_indices[:2] if index < layout.field_count)
    if stored_id_count == 2:
        source_ids, target_ids = columns[:2]
        has_one_id = pc.xor(is_dropped, _mark_empty_fields(target_ids))
        if pc.any(has_one_id).as_py():
            present_id = "".join(ids.filter(has_one_id)[0].as_py() for ids in columns[:2])
            raise InputError(
                f"{source_name} has a null id, beside {present_id!r}. "
                "Drop those rows, or fill in their ids."
            )
        if layout.header:
            source_header, target_header = layout.selected_names[:2]
            has_source_header = pc.equal(source_ids, source_header)
            if pc.any(has_source_header).as_py():
                is_header = pc.and_(has_source_header, pc.equal(target_ids, target_header))
                is_dropped = pc.or_(is_dropped, is_header)
    if not pc.any(is_dropped).as_py():
        return columns
    return [column.filter(pc.invert(is_dropped)) for column in columns]


def _mark_empty_fields(column: pa.Array) -> pa.BooleanArray:
    return pc.equal(pc.binary_length(column), 0)


def _add_partition_keys(stored_columns: list[pa.Array], layout: Layout) -> list[pa.Array]:
    """Return all selected columns: `stored_columns`, and a constant column for each key."""
    remaining_columns = iter(stored_columns)
    columns = []
    for index in layout.column_indices:
        if index < layout.field_count:
            columns.append(next(remaining_columns))
        else:
            value = layout.partition_key_values[index - layout.field_count]
            columns.append(pa.repeat(pa.scalar(value, TEXT_TYPE), len(stored_columns[0])))
    return columns


def _extract_dictionary_values(dictionaries: pa.Array, key: str) -> pa.Array:
    """Return the value of `key` in each NetworkX attribute dictionary, or "" if it is absent."""
    pattern = rf"""['"]{re.escape(key)}['"]: *(?:np\.\w+\()?['"]?(?P<value>[^,)}}'"]*)"""
    return pc.struct_field(pc.extract_regex(dictionaries, pattern), "value").fill_null("")
