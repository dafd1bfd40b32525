"""The kinds of graph, and values that differ between a graph's sources and its targets."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from dask_graphon.errors import check_choice


class Side(StrEnum):
    """The rows (sources) or the columns (targets) of the adjacency matrix."""

    SOURCE = "source"
    TARGET = "target"

    @property
    def opposite(self) -> Side:
        return Side.TARGET if self is Side.SOURCE else Side.SOURCE


def parse_side(side: str) -> Side:
    """Return the `side` parameter of a public call as a `Side`."""
    check_choice("side", side, [member.value for member in Side])
    return Side(side)


class GraphKind(StrEnum):
    UNDIRECTED = "undirected"
    DIRECTED = "directed"
    BIPARTITE = "bipartite"

    def __repr__(self) -> str:
        return repr(self.value)  # `Graph.kind` is documented as a string

    @property
    def sides(self) -> tuple[Side, ...]:
        """The sides that have data of their own. An undirected graph's targets are its sources."""
        return (Side.SOURCE,) if self is GraphKind.UNDIRECTED else (Side.SOURCE, Side.TARGET)

    @property
    def has_one_id_space(self) -> bool:
        """Whether a source and a target with the same id are the same node."""
        return self is not GraphKind.BIPARTITE


@dataclass(frozen=True, slots=True)
class BySide[T]:
    """One value for the sources and one for the targets. If `is_shared`, they are one object."""

    source: T
    target: T
    is_shared: bool = False

    @classmethod
    def share(cls, value: T) -> BySide[T]:
        return cls(value, value, is_shared=True)

    @classmethod
    def build(cls, sides: tuple[Side, ...], create_value: Callable[[Side], T]) -> BySide[T]:
        """Call `create_value` for each of `sides`. The value of a single side is shared."""
        source = create_value(Side.SOURCE)
        return cls(source, create_value(Side.TARGET)) if Side.TARGET in sides else cls.share(source)

    @property
    def sides(self) -> tuple[Side, ...]:
        return (Side.SOURCE,) if self.is_shared else (Side.SOURCE, Side.TARGET)

    def __getitem__(self, side: Side) -> T:
        value: T = getattr(self, side)  # unlike a comparison, this rejects an integer
        return value

    def values(self) -> list[T]:
        """Return the distinct values: one if they are shared, and otherwise two."""
        return [self[side] for side in self.sides]

    def items(self) -> list[tuple[Side, T]]:
        return [(side, self[side]) for side in self.sides]

    def map[Result](self, function: Callable[[T], Result]) -> BySide[Result]:
        """Apply `function` once to each distinct value."""
        return BySide.build(self.sides, lambda side: function(self[side]))
