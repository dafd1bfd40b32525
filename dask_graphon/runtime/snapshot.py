"""Pickles that contain a store's arrays, and so outlive its scratch space."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dask_graphon.storage.store import StoreGroup
lazy from dask_graphon.runtime.scratch import ScratchSpace  # imports Dask

type _ArrayContents = dict[str, tuple[np.ndarray, int]]  # the values and the rows of a chunk


@dataclass(frozen=True)
class Snapshot[Metadata]:
    """Pickles as the group's data, and unpickles as a `StoreGroup` in new scratch space."""

    stored: StoreGroup[Metadata]
    array_names: list[str]

    def __reduce__(self) -> tuple[Callable[..., object], tuple[Metadata, _ArrayContents]]:
        arrays = map(self.stored.group.open, self.array_names)
        contents = {array.name: (array.read(), array.chunk_rows) for array in arrays}
        return _restore_group, (self.stored.metadata, contents)


def _restore_group[Metadata](metadata: Metadata, contents: _ArrayContents) -> StoreGroup[Metadata]:
    group = ScratchSpace.from_config().create_group("copy")
    for name, (values, chunk_rows) in contents.items():
        group.create(name, values.shape, values.dtype, chunk_rows).write(0, values)
    return StoreGroup(metadata, group)
