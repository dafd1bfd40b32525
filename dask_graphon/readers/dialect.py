"""The options that say how to parse delimited text."""

from dataclasses import dataclass

from dask_graphon.errors import check_choice

SEPARATORS = "\t;,| "  # In order of precedence. The space stands for any run of whitespace.
DOUBLE_COLON = "::"  # MovieLens uses this separator.
_SEPARATOR_ALIASES = {"\\t": "\t", "tab": "\t", "space": " "}


@dataclass(frozen=True)
class TextDialect:
    """The user's description of a text file. A field that is None is inferred from the file."""

    has_header: bool | None = None
    separator: str | None = None

    @classmethod
    def from_options(cls, header: bool | None, separator: str | None) -> TextDialect:
        """Validate the `header` and `separator` options."""
        check_choice("header", header, [None, True, False])
        if separator:
            separator = _SEPARATOR_ALIASES.get(separator, separator)
        check_choice("separator", separator, [None, *SEPARATORS, DOUBLE_COLON])
        return cls(header, separator)
