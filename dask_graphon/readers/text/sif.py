"""Cytoscape's simple interaction format: a source, an interaction, and any number of targets."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dask_graphon.errors import InputError
from dask_graphon.readers.batches import EdgeBatch
from dask_graphon.readers.ids import TEXT_TYPE, parse_integers
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.text.blocks import make_encoding_error, read_all_blocks
from dask_graphon.storage.path import StoragePath

COLUMN_NAMES = ("source", "interaction", "target")
_FIRST_TARGET_FIELD = COLUMN_NAMES.index("target")


def is_sif(file: StoragePath) -> bool:
    return re.search(r"\.sif(\.\w+)?$", file.name.lower()) is not None


@dataclass(frozen=True)
class SifParser:
    """Parses blocks of a SIF file. If it has tabs, spaces are part of the ids, not separators."""

    has_tabs: bool
    schema: EdgeSchema
    column_indices: tuple[int, ...]

    def parse(self, block: bytes, source_name: str) -> EdgeBatch:
        rows = self._split_rows(block, source_name)
        field_counts = pc.list_value_length(rows).to_numpy()
        has_no_target = field_counts == _FIRST_TARGET_FIELD
        if has_no_target.any():
            row = rows[int(np.argmax(has_no_target))].as_py()
            raise InputError(f"{source_name} has the SIF row {row}, which has no target. Add one.")
        fields = rows.flatten()
        row_starts = np.repeat(np.cumsum(field_counts) - field_counts, field_counts)
        target_indices = np.flatnonzero(np.arange(len(fields)) >= row_starts + _FIRST_TARGET_FIELD)
        source_indices = row_starts[target_indices]
        field_indices = (source_indices, source_indices + 1, target_indices)
        columns = [fields.take(field_indices[index]) for index in self.column_indices]
        columns[:2] = map(parse_integers, columns[:2])
        return EdgeBatch.from_columns(columns, self.schema, source_name)

    def read_isolated_nodes(self, file: StoragePath) -> pa.Array:
        """Return the nodes that are the only field on a line."""
        nodes = [pa.array([], TEXT_TYPE)]
        for block in read_all_blocks(file):
            rows = self._split_rows(block.content, file.path)
            nodes.append(rows.filter(pc.equal(pc.list_value_length(rows), 1)).flatten())
        return parse_integers(pa.concat_arrays(nodes))

    def _split_rows(self, block: bytes, source_name: str) -> pa.ListArray:
        try:
            lines = pa.array(re.split(r"[\r\n]+", block.decode("utf-8-sig")), TEXT_TYPE)
        except UnicodeDecodeError:
            raise make_encoding_error(source_name) from None
        lines = pc.utf8_trim_whitespace(lines)
        lines = lines.filter(pc.invert(pc.match_substring_regex(lines, r"^(#(\s|$)|$)")))
        return pc.split_pattern_regex(lines, r" *\t\s*" if self.has_tabs else r"\s+")
