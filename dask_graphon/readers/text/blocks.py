"""Reading of a text file, which may be compressed, in blocks of whole lines."""

import io
import lzma
import re
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from fsspec.compression import compr
from fsspec.utils import infer_compression

from dask_graphon.errors import InputError, LimitError
from dask_graphon.storage.path import StoragePath

BLOCK_BYTES = 1 << 21

_MAX_LINE_BYTES = 1 << 22
_HEAD_BYTES = 1 << 15
_MIN_HEAD_ROWS = 20
_BUFFER_BYTES = 1 << 16
_GZIP_MAGIC_NUMBER = b"\x1f\x8b"
_ARCHIVE_NAME_PATTERN = re.compile(r"\.(zip|tar|tgz|xlsx?)(\.\w+)?$")
_DATA_LINE_PATTERN = re.compile(rb"(?m)^[ \t]*[^#%\s]")
_NUMERIC_LINE_PATTERN = re.compile(rb"(?:^|[\r\n])[ \t]*[0-9]")


class Block(NamedTuple):
    """Consecutive whole lines, and their byte offset in the decompressed file."""

    offset: int
    content: bytes


class FileHead(NamedTuple):
    """Enough of a file's first lines to detect its layout."""

    content: bytes
    is_compressed: bool


class _LineTooLongError(Exception):
    """Raised by `_read_lines`, and converted to an error that names the file."""


def make_encoding_error(source_name: str) -> InputError:
    return InputError(
        f"{source_name} is neither Parquet, zarr nor UTF-8 text. Save it as one of those."
    )


def read_head(file: StoragePath) -> FileHead:
    blocks = []
    row_count = 0
    with _open_decompressed(file) as (handle, is_compressed):
        while row_count < _MIN_HEAD_ROWS and (content := _read_lines(handle, _HEAD_BYTES)):
            blocks.append(content)
            row_count += len(_DATA_LINE_PATTERN.findall(content))
    return FileHead(b"".join(blocks), is_compressed)


def read_block(file: StoragePath, first_offset: int, offset: int) -> Iterator[Block]:
    """Yield the lines that start in the `BLOCK_BYTES` after `offset`, as at most one block.

    A line that starts exactly on a boundary belongs to the preceding block, except at
    `first_offset`, where the file's first block begins.
    """
    with _open_decompressed(file) as (handle, _):
        handle.seek(offset)
        skipped_bytes = len(_read_line(handle)) if offset > first_offset else 0
        if skipped_bytes <= BLOCK_BYTES:
            yield Block(offset + skipped_bytes, _read_lines(handle, BLOCK_BYTES - skipped_bytes))


def read_all_blocks(file: StoragePath, offset: int = 0) -> Iterator[Block]:
    """Yield all lines from `offset` on, in blocks that do not end inside a quoted field."""
    with _open_decompressed(file) as (handle, _):
        handle.seek(offset)
        while content := _read_lines(handle, BLOCK_BYTES):
            if _has_odd_quote_count(content):
                content += b"".join(_read_until_closing_quote(handle))
            yield Block(offset, content)
            offset += len(content)


def count_numeric_rows(file: StoragePath) -> int:
    """Return the number of lines that start with a digit."""
    return sum(len(_NUMERIC_LINE_PATTERN.findall(block.content)) for block in read_all_blocks(file))


def find_line_number(file: StoragePath, offset: int) -> int:
    """Return the one-based number of the line that starts at `offset`."""
    line_number = 1
    for block in read_all_blocks(file):
        if block.offset >= offset:
            break
        prefix = block.content[: offset - block.offset]
        line_number += prefix.count(b"\n") + prefix.count(b"\r") - prefix.count(b"\r\n")
    return line_number


@contextmanager
def _open_decompressed(file: StoragePath) -> Iterator[tuple[IO[bytes], bool]]:
    """Yield a file's text as a buffered stream, and whether the file is compressed."""
    if _ARCHIVE_NAME_PATTERN.search(file.name.lower()):
        raise InputError(f"{file.path} is an archive or a workbook. Unpack it, or save it as CSV.")
    raw_handle: Any  # BufferedReader accepts fsspec's files, although they are not RawIOBase.
    with file.open_reader() as raw_handle, io.BufferedReader(raw_handle, _BUFFER_BYTES) as handle:
        # Downloads often leave gzip files without their suffix.
        is_gzip = handle.peek(len(_GZIP_MAGIC_NUMBER)).startswith(_GZIP_MAGIC_NUMBER)
        compression = "gzip" if is_gzip else infer_compression(file.path.lower())
        with _translate_errors(file):
            yield compr[compression](handle, mode="rb"), compression is not None


@contextmanager
def _translate_errors(file: StoragePath) -> Iterator[None]:
    try:
        yield
    except _LineTooLongError:
        raise LimitError(
            f"{file.path} has a line of over 4 MB. Save it with a line feed after each row."
        ) from None
    except (EOFError, OSError, zlib.error, lzma.LZMAError, ZstdError) as error:
        if type(error) in (PermissionError, FileNotFoundError) or getattr(error, "errno", None):
            raise  # The storage failed, so the data may be valid.
        raise InputError(
            f"{file.path} cannot be read to its end ({error}). Write or copy it again."
        ) from None


def _read_lines(handle: IO[bytes], byte_count: int) -> bytes:
    """Read `byte_count` bytes, and then up to the end of the line."""
    content = handle.read(byte_count)
    return content + _read_line(handle)


def _read_line(handle: IO[bytes]) -> bytes:
    line = handle.readline(_MAX_LINE_BYTES)
    if len(line) == _MAX_LINE_BYTES:
        raise _LineTooLongError
    return line


def _has_odd_quote_count(content: bytes) -> bool:
    # The search is much faster than the count, and most files have no quotes.
    return b'"' in content and content.count(b'"') % 2 == 1


def _read_until_closing_quote(handle: IO[bytes]) -> Iterator[bytes]:
    max_offset = handle.tell() + _MAX_LINE_BYTES
    while handle.tell() < max_offset and (line := _read_line(handle)):
        yield line
        if _has_odd_quote_count(line):
            return
