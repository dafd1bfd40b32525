"""Patterns for comment lines, which must be distinguished from ids such as #python."""

import re
from collections.abc import Sequence

from dask_graphon.errors import InputError

COMMENT_MARKERS = ("#", "%")

# Excel's separator declaration, and the horizontal rule and row count that database shells print.
_NON_DATA_LINE_PATTERN = r"sep=.\r?$|[-+| \t]*---[-+| \t\r]*$|\(\d+ rows?\)\r?$"
ANY_COMMENT_PATTERN = rf"[ \t]*([#%]|{_NON_DATA_LINE_PATTERN})"
# This pattern does not match a line that starts with an id such as #python.
UNAMBIGUOUS_COMMENT_PATTERN = rf"[ \t]*(%%|[#%]+([ \t\r]|$)|{_NON_DATA_LINE_PATTERN})"


def build_comment_pattern(
    separator: str, field_count: int, preamble: Sequence[str], *, has_integer_ids: bool
) -> str:
    """Return the pattern that matches the start of a comment between the edges of one file.

    A line that starts with # or % is a comment unless it has the form of a row. Even then, it is
    a comment if it repeats the last line of `preamble` (the lines before the first edge). Among
    integer ids, so is a commented-out edge such as `#9,9`, and text such as `#second part`.
    """
    if separator == " ":
        delimiter = "[ \t]+"
        field = r"[^\s]+"
    else:
        delimiter = f"[{separator}]"
        field = f"[^{separator}\n]*"
    later_fields = f"({delimiter}{field}){{{field_count - 1}}}[ \r]*$"
    if has_integer_ids and separator in " \t":
        later_fields = rf"(?={delimiter}(\d+|#\S+)(\s|$)){later_fields}"
    first_character = "[^0-9 ]" if has_integer_ids else ""
    row = f"[#%]{first_character}(?:{field})?{later_fields}"

    alternatives = [UNAMBIGUOUS_COMMENT_PATTERN]
    if preamble and preamble[-1].startswith(COMMENT_MARKERS):
        alternatives.append(rf"{re.escape(preamble[-1])}\r?$")
    alternatives.append(f"[ \t]*(?!{row})[#%]")
    return f"({'|'.join(alternatives)})"


def make_ambiguous_comment_error(line: str, source_name: str) -> InputError:
    return InputError(
        f"{source_name} has the line {line!r}, which could be a comment or an edge. "
        "Put a space after the # or % if it is a comment, or quote the id if it is an edge."
    )
