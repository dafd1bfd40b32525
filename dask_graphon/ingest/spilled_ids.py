"""Sorted ids in an array store."""

from dataclasses import dataclass

import pyarrow as pa

from dask_graphon.readers.ids import TEXT_TYPE, build_text_array, get_text_buffers
from dask_graphon.runtime.array_store import ArrayStore, StoredArray


@dataclass(frozen=True)
class SpilledIds:
    """Ids that may be in files. A slice of them is an Arrow array."""

    values: StoredArray  # integer ids, or the offsets of text ids
    text_bytes: StoredArray | None = None

    @classmethod
    def from_ids(cls, ids: pa.Array, store: ArrayStore) -> SpilledIds:
        if ids.type != TEXT_TYPE:
            return cls(store.put(ids.to_numpy()))
        offsets, text_bytes = get_text_buffers(ids)
        return cls(store.put(offsets), store.put(text_bytes))

    def __len__(self) -> int:
        return len(self.values) if self.text_bytes is None else len(self.values) - 1

    def __getitem__(self, rows: slice) -> pa.Array:
        if self.text_bytes is None:
            return pa.array(self.values[rows])
        start, stop, _ = rows.indices(len(self))
        offsets = self.values[start : stop + 1]
        byte_range = slice(offsets[0], offsets[-1])
        return build_text_array(offsets - byte_range.start, self.text_bytes[byte_range])
