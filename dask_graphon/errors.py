"""The package's exceptions, and validators for parameters.

An error message states the cause and, where there is one, the remedy.
"""

import math
from collections.abc import Collection
from numbers import Integral, Real


class GraphonError(Exception):
    """The base class of every error that this package raises deliberately.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> try:
    ...     dg.USVT(max_rank=0).fit([(1, 2)])
    ... except dg.GraphonError as error:
    ...     print(isinstance(error, ValueError))
    True
    """


class InputError(GraphonError, ValueError):
    """The input data or a parameter is invalid."""


class NoEdgesError(InputError):
    """An edge list is empty, or has only self-loops."""


class MissingInputError(GraphonError, FileNotFoundError):
    """An input path does not exist."""


class OutputExistsError(GraphonError, FileExistsError):
    """An output path already holds data, or another process is writing to it."""


class DiskFullError(GraphonError, OSError):
    """No space is left for an output or for scratch data."""


class LimitError(InputError):
    """A job exceeds a documented limit, or its memory budget."""


class StoreError(GraphonError, ValueError):
    """A graph or model store is unfinished, damaged or too new, or a path is not a store."""


class UnknownNodeError(InputError, KeyError):
    """A node id is not in the graph."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


def is_interruption(error: BaseException) -> bool:
    """Return whether `error` has an external cause, so that rerunning the job could succeed."""
    return not isinstance(error, GraphonError)


def check_integer(name: str, value: object, minimum: int, maximum: float = math.inf) -> int:
    """Return `value` as an int. Raise InputError unless it is an integer within the bounds."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        integer = int(value)
        if minimum <= integer <= maximum:
            return integer
    bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"
    raise InputError(f"{name} must be an integer {bounds}; got {value!r}.")


def check_number(
    name: str, value: object, minimum: float, maximum: float = math.inf, *, exclusive: bool = False
) -> float:
    """Return `value` as a float. Raise InputError unless it is finite and within the bounds.

    With `exclusive`, `minimum` itself is invalid. `maximum` is always inclusive.
    """
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        satisfies_minimum = number > minimum if exclusive else number >= minimum
        if math.isfinite(number) and satisfies_minimum and number <= maximum:
            return number
    bounds = f"above {minimum:g}" if exclusive else f"of at least {minimum:g}"
    if maximum != math.inf:
        bounds += f" and at most {maximum:g}"
    raise InputError(f"{name} must be a number {bounds}; got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise InputError unless `value` is one of `choices`."""
    if value not in list(choices):  # a list, because `value` may be unhashable
        alternatives = " or ".join(map(repr, choices))
        raise InputError(f"{name} must be {alternatives}; got {value!r}.")
