"""Weights in text files, which may have decimal commas, digit grouping or Fortran exponents."""

import pyarrow as pa
import pyarrow.compute as pc

from dask_graphon.errors import InputError

_GROUPED_BY_COMMAS = r"^[+-]?[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})$"
_GROUPED_BY_POINTS = r"^[+-]?[1-9]\d{0,2}((\.\d{3})+,\d+|(\.\d{3}){2,})$"
_DECIMAL_COMMA = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_AMBIGUOUS_COMMA = r"^[1-9]\d{0,2},\d{3}$"
_AMBIGUOUS_POINT = r"^[1-9]\d{0,2}\.\d{3}$"


def parse_numbers(text: pa.Array, separator: str, source_name: str) -> pa.Array:
    """Return a column as float64. An empty field is null, and any other non-number is an error."""
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        pass
    # If semicolons separate the fields, a comma is always a decimal mark.
    if separator != ";":
        _check_no_matches(text, _AMBIGUOUS_COMMA, "whose comma may mark thousands", source_name)
    has_decimal_comma = pc.match_substring_regex(text, _DECIMAL_COMMA)
    if pc.any(has_decimal_comma).as_py():
        _check_no_matches(text, _AMBIGUOUS_POINT, "beside decimal commas", source_name)

    without_commas = pc.replace_substring(text, ",", "")
    with_decimal_point = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    is_comma_decimal = pc.or_(has_decimal_comma, pc.match_substring_regex(text, _GROUPED_BY_POINTS))
    normalized = pc.if_else(
        pc.match_substring_regex(text, _GROUPED_BY_COMMAS), without_commas, text
    )
    normalized = pc.if_else(is_comma_decimal, with_decimal_point, normalized)
    normalized = pc.replace_substring_regex(
        normalized, r"^([+-]?\d*\.\d*)[dD]([+-]?\d+)$", r"\1e\2"
    )
    try:
        return pc.if_else(pc.equal(normalized, ""), None, normalized).cast(pa.float64())
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{source_name} has a weight that is not a number ({error}). Correct it, or name "
            "another column with weight= (--weight)."
        ) from None


def _check_no_matches(text: pa.Array, pattern: str, cause: str, source_name: str) -> None:
    matches = text.filter(pc.match_substring_regex(text, pattern))
    if len(matches):
        raise InputError(
            f"{source_name} has the ambiguous weight {matches[0].as_py()} {cause}. "
            "Write the weights without digit grouping."
        )
