"""Splitting of UTF-8 text files into partitions that are read in parallel."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

from dask_graphon.errors import InputError
from dask_graphon.readers.batches import EdgeBatch, InputPartition
from dask_graphon.readers.partition_keys import PartitionKeys
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.readers.text import blocks, sif
from dask_graphon.readers.text.blocks import Block
from dask_graphon.readers.text.edge_layout import detect_edge_layout
from dask_graphon.readers.text.layout import Layout
from dask_graphon.readers.text.matrix_market import MatrixMarketParser, is_matrix_market
from dask_graphon.readers.text.node_list_layout import detect_node_list_layout
from dask_graphon.readers.text.quotes import split_records
from dask_graphon.readers.text.rows import parse_rows
from dask_graphon.storage.path import StoragePath

# The arguments are a block's content, and the source name with which error messages begin.
type _BlockParser = Callable[[bytes, str], EdgeBatch]
type _BlockReader = Callable[[], Iterable[Block]]

_QUOTED_TEXT_PATTERN = re.compile(rb'"[^"]*(?:"|\Z)')
# KONECT files declare a bipartite graph in their first line, which may follow a byte-order mark.
_KONECT_BIPARTITE_PATTERN = re.compile(rb"(\xef\xbb\xbf)?%\s*bip\b")
_MAX_CONCURRENT_FILES = 32
_ASSUMED_COMPRESSION_RATIO = 4


@dataclass(frozen=True)
class _TextFile:
    """A file and its first records. A record is a line, or the lines that a quoted field joins."""

    location: StoragePath
    size: int
    is_compressed: bool
    records: list[bytes]

    def decode_records(self) -> list[str]:
        return [record.decode("utf-8-sig", "replace").rstrip("\r\n") for record in self.records]


def open_text_partitions(
    files: list[StoragePath],
    schema: EdgeSchema,
    partition_keys: Mapping[str, PartitionKeys] | None = None,
    sizes: Mapping[str, int] | None = None,
) -> list[InputPartition]:
    """Return the partitions of `files`. The keys of `partition_keys` and `sizes` are paths."""
    partitions: list[InputPartition] = []
    first_layout: Layout | None = None
    for file in _open_files(files, sizes or {}):
        lines = file.decode_records()
        path = file.location.path
        if is_matrix_market(lines, path):
            parser = MatrixMarketParser.from_lines(lines, schema, path)
            partitions += _split_matrix_market(file, parser)
            continue
        if schema.is_node_list:
            layout = detect_node_list_layout(lines, schema, path)
        elif sif.is_sif(file.location):
            partitions += _split_sif(file, schema)
            continue
        else:
            keys = (partition_keys or {}).get(path, {})
            count_rows = partial(blocks.count_numeric_rows, file.location)
            layout = detect_edge_layout(lines, schema, path, first_layout, keys, count_rows)
        if layout is not None:
            partitions += _split_delimited(file, layout, schema)
            first_layout = first_layout or layout
    return partitions


def _open_files(files: list[StoragePath], sizes: Mapping[str, int]) -> Iterator[_TextFile]:
    """Open several files concurrently, because each costs a round trip on an object store."""
    open_file = partial(_open_file, sizes)
    if len(files) == 1:
        yield open_file(files[0])
        return
    with ThreadPoolExecutor(_MAX_CONCURRENT_FILES) as executor:
        for batch in batched(files, _MAX_CONCURRENT_FILES, strict=False):
            yield from executor.map(open_file, batch)


def _open_file(sizes: Mapping[str, int], file: StoragePath) -> _TextFile:
    head = blocks.read_head(file)
    # An exported id may contain NUL, in quotes. Binary data and UTF-16 also have it elsewhere.
    if b"\0" in head.content and b"\0" in _QUOTED_TEXT_PATTERN.sub(b"", head.content):
        raise blocks.make_encoding_error(file.path)
    size = sizes.get(file.path) or file.fs.size(file.path)
    return _TextFile(file, size, head.is_compressed, split_records(head.content))


def _split_matrix_market(file: _TextFile, parser: MatrixMarketParser) -> list[InputPartition]:
    # This partition has no edges. It declares the nodes, and detects a truncated file.
    validation_partition = InputPartition(
        file.location.path,
        estimated_row_count=0,
        read=partial(parser.check_entry_count, file.location),
        location=file.location,
        declared_nodes=parser.declared_nodes,
        is_bipartite=parser.is_rectangular,
    )
    edge_partitions = _split_file(file, parser.layout.skipped_line_count, parser.parse)
    return [*edge_partitions, validation_partition]


def _split_sif(file: _TextFile, schema: EdgeSchema) -> list[InputPartition]:
    column_indices = schema.select_column_indices(sif.COLUMN_NAMES, file.location.path)
    has_tabs = any(b"\t" in record for record in file.records)
    parser = sif.SifParser(has_tabs, schema, column_indices)
    column_names = [sif.COLUMN_NAMES[index] for index in column_indices]
    partitions = [
        replace(partition, column_names=column_names, has_untyped_labels=True)
        for partition in _split_file(file, 0, parser.parse)
    ]
    if partitions:
        isolated_nodes = parser.read_isolated_nodes(file.location)
        partitions[0] = replace(partitions[0], declared_nodes=[isolated_nodes])
    return partitions


def _split_delimited(file: _TextFile, layout: Layout, schema: EdgeSchema) -> list[InputPartition]:
    is_bipartite = _KONECT_BIPARTITE_PATTERN.match(file.records[0]) is not None
    parse = partial(parse_rows, layout, schema)
    return [
        replace(
            partition,
            column_names=layout.selected_names,
            has_untyped_labels=True,
            is_bipartite=is_bipartite,
        )
        for partition in _split_file(file, layout.skipped_line_count, parse)
    ]


def _split_file(
    file: _TextFile, skipped_record_count: int, parse: _BlockParser
) -> list[InputPartition]:
    """Return a partition for each block, or a single one if `file` must be read sequentially."""
    if not file.records:
        return []
    location = file.location
    first_offset = sum(map(len, file.records[:skipped_record_count]))
    mean_record_bytes = sum(map(len, file.records)) / len(file.records)

    def make_partition(byte_count: int, read_blocks: _BlockReader) -> InputPartition:
        read = partial(_read_batches, location, parse, read_blocks)
        return InputPartition(location.path, int(byte_count / mean_record_bytes), read, location)

    # A compressed file has no random access, and a line break inside quotes does not end a row.
    has_multiline_records = any(b"\n" in record[:-1] for record in file.records)
    if file.is_compressed or has_multiline_records:
        read_all_blocks = partial(blocks.read_all_blocks, location, first_offset)
        return [make_partition(_ASSUMED_COMPRESSION_RATIO * file.size, read_all_blocks)]
    partitions = []
    for offset in range(first_offset, file.size, blocks.BLOCK_BYTES):
        read_block = partial(blocks.read_block, location, first_offset, offset)
        partitions.append(make_partition(min(blocks.BLOCK_BYTES, file.size - offset), read_block))
    return partitions


def _read_batches(
    file: StoragePath, parse: _BlockParser, read_blocks: _BlockReader
) -> Iterator[EdgeBatch]:
    for block in read_blocks():
        try:
            batch = parse(block.content, file.path)
        except InputError as error:
            raise _locate_error(file, parse, block) or error from None
        yield batch


def _locate_error(file: StoragePath, parse: _BlockParser, block: Block) -> InputError | None:
    """Return the error of the first invalid row in `block`, with its line number in the message.

    A binary search finds that row: it ends the shortest prefix of the block that fails to parse.
    """
    records = split_records(block.content)

    def find_prefix_error(last_index: int, source_name: str = "") -> InputError | None:
        try:
            parse(b"".join(records[: last_index + 1]), source_name)
        except InputError as error:
            return error
        return None

    def is_invalid_prefix(last_index: int) -> bool:
        return find_prefix_error(last_index) is not None

    invalid_index = bisect_left(range(len(records)), True, key=is_invalid_prefix)
    invalid_offset = block.offset + sum(map(len, records[:invalid_index]))
    line_number = blocks.find_line_number(file, invalid_offset)
    return find_prefix_error(invalid_index, f"{file.path}, line {line_number},")
