"""Removal of the spaces around fields and of repeated separator spaces, which Arrow would keep."""

import numpy as np

from dask_graphon.kernels.jit import kernel

_SPACE = ord(" ")
_LINE_FEED = ord("\n")
_CARRIAGE_RETURN = ord("\r")
_QUOTE = ord('"')


@kernel
def drop_padding(text: np.ndarray, separator: int, out: np.ndarray) -> int:
    """Copy the bytes `text` to `out`, without unquoted spaces at either end of a field.

    `out` must be as long as `text`. Returns the number of bytes in the copy.
    """
    size = np.uint64(0)
    # Spaces are copied provisionally. The end of a field rewinds `size` to `committed_size`.
    committed_size = np.uint64(0)
    is_field_start = True
    is_quoted_field = False
    is_in_quotes = False
    for byte in text:
        is_quoted_field = byte == _QUOTE if is_field_start else is_quoted_field
        is_in_quotes ^= is_quoted_field & (byte == _QUOTE)
        is_space = (byte == _SPACE) & (not is_in_quotes)
        is_line_end = (byte == _LINE_FEED) | (byte == _CARRIAGE_RETURN)
        is_separator = (byte == separator) & (not is_space)
        is_field_end = (is_line_end | is_separator) & (not is_in_quotes)
        size = committed_size if is_field_end else size
        out[size] = byte
        size += np.uint64(not (is_space & is_field_start))
        committed_size = committed_size if is_space else size
        is_field_start = is_field_end | (is_space & (is_field_start | (separator == _SPACE)))
    return int(committed_size)
