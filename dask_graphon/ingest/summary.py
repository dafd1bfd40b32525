"""What is known about a graph before its tiles are written. A checkpoint stores these values."""

from typing import Literal, cast

import msgspec

from dask_graphon.graph.graph import open_matrices
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kinds import BySide, GraphKind
from dask_graphon.storage.manifest import IdPage, IdTypeName, Label, TileLayout
from dask_graphon.storage.zarr_array import ZarrGroup

type WeightReduction = Literal["sum", "max", "mean"]


class EdgeValues(msgspec.Struct, frozen=True):
    """The weights or the labels of the edges, if any, and how repeated weights are combined."""

    weight_unit: float | None = None
    classes: list[Label] | None = None
    reduction: WeightReduction = "sum"
    compare_directions: bool = False  # whether to count the entries that differ from their reverse

    @classmethod
    def for_weights(cls, weight_unit: float, duplicates: str | None, kind: GraphKind) -> EdgeValues:
        """`duplicates` is the validated parameter of `read_edges`."""
        if duplicates is None:
            return cls(weight_unit, compare_directions=kind is GraphKind.UNDIRECTED)
        return cls(weight_unit, reduction=cast(WeightReduction, duplicates))

    @property
    def is_weighted(self) -> bool:
        return self.weight_unit is not None


class IdSpace(msgspec.Struct, frozen=True):
    """The stored index of one set of node ids."""

    type_name: IdTypeName
    pages: list[IdPage]


class InputSummary(msgspec.Struct, frozen=True):
    """The results of reading the input and numbering its nodes."""

    kind: GraphKind
    row_count: int
    column_names: list[str | int]
    input_columns: list[str | int]
    values: EdgeValues
    # These two hold `BySide.values()`, because JSON cannot express that the sides share a value.
    id_spaces: list[IdSpace]
    layouts: list[TileLayout]  # They have no entry counts or tile sizes yet.

    @property
    def id_spaces_by_side(self) -> BySide[IdSpace]:
        return _assign_to_sides(self.id_spaces)

    @property
    def layouts_by_side(self) -> BySide[TileLayout]:
        return _assign_to_sides(self.layouts)

    def open_matrices(self, group: ZarrGroup) -> BySide[TiledMatrix]:
        """Return the matrices whose tiles are to be written into `group`."""
        class_count = len(self.values.classes or [])
        return open_matrices(group, self.layouts_by_side, self.values.is_weighted, class_count)


def _assign_to_sides[Value](values: list[Value]) -> BySide[Value]:
    if len(values) == 1:
        return BySide.share(values[0])
    source, target = values
    return BySide(source, target)
