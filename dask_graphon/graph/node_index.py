"""The index of node ids. The sorted ids are stored in pages, and a node's index is its rank."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, Protocol, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dask_graphon.errors import UnknownNodeError
from dask_graphon.kinds import Side
from dask_graphon.readers.ids import (
    ID_TYPES,
    build_text_array,
    cast_ids_or_null,
    get_id_type_name,
    get_max_id_bytes,
    get_text_buffers,
    normalize_ids,
)
from dask_graphon.storage.manifest import (
    IdPage,
    IdTypeName,
    NodeId,
    get_id_page_array_names,
    get_id_page_name,
)
from dask_graphon.storage.zarr_array import ZarrGroup, group_slices

MAX_PAGE_IDS = 1 << 16
_MAX_PAGE_BYTES = 1 << 22
_MIN_BATCH_LOOKUP_IDS = 256  # a smaller number of ids is faster to look up one by one
_NOT_FOUND = -1


class IdLookup(Protocol):
    """Maps ids to node indices. A `NodeIndex` and a `ConcatenatedIndex` both do."""

    def find_indices(self, ids: pa.Array, *, strict: bool = True) -> np.ndarray: ...


def write_id_range(group: ZarrGroup, side: Side, range_index: int, ids: pa.Array) -> list[IdPage]:
    """Store one range of a side's sorted ids, and return the metadata of its pages."""
    return _write_pages(group, partial(get_id_page_name, side, range_index), ids)


def _write_pages(
    group: ZarrGroup, get_page_name: Callable[[int], str], ids: pa.Array
) -> list[IdPage]:
    ids_per_page = min(MAX_PAGE_IDS, _MAX_PAGE_BYTES // max(get_max_id_bytes(ids), 1))
    return [
        _write_page(group, get_page_name(page_index), ids[start : start + ids_per_page])
        for page_index, start in enumerate(range(0, len(ids), ids_per_page))
    ]


def _write_page(group: ZarrGroup, page_name: str, ids: pa.Array) -> IdPage:
    type_name = _get_type_name(ids)
    arrays = get_text_buffers(ids) if type_name == "string" else [ids.to_numpy()]
    for name, array in zip(get_id_page_array_names(page_name, type_name), arrays, strict=True):
        group.write(name, array)
    return IdPage(
        name=page_name,
        count=len(ids),
        first=ids[0].as_py(),
        last=ids[-1].as_py(),
        max_id_bytes=get_max_id_bytes(ids),
    )


def _get_type_name(ids: pa.Array) -> IdTypeName:
    return cast(IdTypeName, get_id_type_name(ids.type))


@dataclass(frozen=True)
class NodeIndex:
    """Converts between ids and node indices, and reads only the pages that it needs."""

    group: ZarrGroup
    type_name: IdTypeName
    pages: list[IdPage]
    node_description: str = "node"  # what error messages call a node

    @classmethod
    def write(cls, group: ZarrGroup, prefix: str, ids: pa.Array) -> NodeIndex:
        """Store sorted `ids` in a scratch group, in arrays whose names start with `prefix`."""
        pages = _write_pages(group, lambda page_index: f"{prefix}-{page_index}", ids)
        return cls(group, _get_type_name(ids), pages)

    @property
    def type(self) -> pa.DataType:
        return ID_TYPES[self.type_name]

    @cached_property
    def max_id_bytes(self) -> int:
        """The size of the longest id, in bytes."""
        return max(page.max_id_bytes for page in self.pages)

    def __len__(self) -> int:
        return self._page_bounds[-1]

    def list_array_names(self) -> list[str]:
        """Return the names of the stored arrays of every page."""
        return [name for names in self._page_array_names for name in names]

    @property
    def numpy(self) -> np.ndarray:
        """Every id, in sorted order."""
        pages = [self._read_page(page_index) for page_index in range(len(self.pages))]
        ids: np.ndarray = pa.concat_arrays(pages).to_numpy(zero_copy_only=False)
        return ids

    def find_index(self, node: object) -> int:
        """Return the index of one id, reading at most one page. Raise if the id is unknown."""
        node_id = int(node) if isinstance(node, np.integer) else node
        expected_type = str if self.type_name == "string" else int
        if type(node_id) is not expected_type:
            node_id = cast_ids_or_null(normalize_ids([node], "The query"), self.type)[0].as_py()
        index = self._search_id(node_id)
        if index == _NOT_FOUND:
            raise self._make_unknown_error(node)
        return index

    def find_indices(self, ids: pa.Array, *, strict: bool = True) -> np.ndarray:
        """Return the index of each id. An unknown id is an error if `strict`, and otherwise -1."""
        typed_ids = cast_ids_or_null(ids, self.type)
        if self._id_range is not None and not typed_ids.null_count:
            indices = _find_in_range(typed_ids.to_numpy(), self._id_range)
        elif len(ids) < _MIN_BATCH_LOOKUP_IDS:
            indices = np.array([self._search_id(node) for node in typed_ids.to_pylist()], np.int64)
        else:
            indices = self._search_batch(typed_ids)
        if strict and indices.min(initial=0) < 0:
            raise self._make_unknown_error(ids[int(indices.argmin())].as_py())
        return indices

    def take(self, indices: np.ndarray) -> pa.Array:
        """Return the id of each node index."""
        if self._id_range is not None:
            return pa.array(indices + self._id_range.start, self.type)
        page_indices = np.searchsorted(self._page_bounds, indices, side="right") - 1
        # NumPy sorts small integer types by radix, which is faster.
        smallest_type = np.min_scalar_type(len(self.pages))
        order = np.argsort(page_indices.astype(smallest_type), kind="stable")
        id_chunks = [
            self._read_page(page_index).take(indices[order[items]] - self._page_bounds[page_index])
            for page_index, items in group_slices(page_indices[order])
        ]
        inverse_order = np.empty_like(order)
        inverse_order[order] = np.arange(len(order))
        return pa.concat_arrays([pa.array([], self.type), *id_chunks]).take(inverse_order)

    @cached_property
    def _page_bounds(self) -> list[int]:
        """The node index at which each page starts, and then the number of nodes."""
        return list(accumulate((page.count for page in self.pages), initial=0))

    @cached_property
    def _first_ids(self) -> list[NodeId]:
        return [page.first for page in self.pages]

    @cached_property
    def _page_array_names(self) -> list[list[str]]:
        return [get_id_page_array_names(page.name, self.type_name) for page in self.pages]

    @cached_property
    def _id_range(self) -> range | None:
        """The ids, if they are consecutive integers. Look-ups then read no page."""
        if self.type_name != "int64":
            return None
        start = int(self.pages[0].first)
        stop = int(self.pages[-1].last) + 1
        return range(start, stop) if stop - start == len(self) else None

    def _search_batch(self, ids: pa.Array) -> np.ndarray:
        """Sort the distinct ids, so that each page is read once and matched only with its range."""
        encoded = ids.dictionary_encode()
        order = pc.sort_indices(encoded.dictionary).to_numpy()
        sorted_ids = encoded.dictionary.take(order)
        # The extra last element is the result for null ids.
        distinct_indices = np.full(len(order) + 1, _NOT_FOUND)
        starts = [
            bisect_left(sorted_ids, first_id, key=lambda scalar: scalar.as_py())
            for first_id in self._first_ids
        ]
        for page_index, (start, stop) in enumerate(pairwise([*starts, len(order)])):
            if start == stop:
                continue
            # `index_in` hashes `value_set`, so that is the smaller of the two arrays.
            matches = pc.index_in(self._read_page(page_index), value_set=sorted_ids[start:stop])
            query_offsets = matches.fill_null(_NOT_FOUND).to_numpy()
            page_offsets = np.flatnonzero(query_offsets != _NOT_FOUND)
            ranks = start + query_offsets[page_offsets].astype(np.int64)
            distinct_indices[order[ranks]] = self._page_bounds[page_index] + page_offsets
        indices: np.ndarray = distinct_indices[encoded.indices.fill_null(-1).to_numpy()]
        return indices

    def _search_id(self, node_id: Any) -> int:
        """Return the index of `node_id`, or -1. It is None, or a value of the ids' Python type."""
        if node_id is None or not self._first_ids[0] <= node_id <= self.pages[-1].last:
            return _NOT_FOUND
        if self._id_range is not None:
            index: int = node_id - self._id_range.start
            return index
        page_index = bisect_right(self._first_ids, node_id) - 1
        get_stored_id: Callable[[int], bytes | int]
        if isinstance(node_id, str):
            offsets_name, text_name = self._page_array_names[page_index]
            text_offsets = self.group.read(offsets_name).data
            text = self.group.read(text_name).data
            node_id = node_id.encode(errors="surrogatepass")

            def get_stored_id(offset: int, /) -> bytes:
                return bytes(text[text_offsets[offset] : text_offsets[offset + 1]])
        else:
            (array_name,) = self._page_array_names[page_index]
            get_stored_id = self.group.read(array_name).data.__getitem__
        id_count = self.pages[page_index].count
        offset = bisect_left(range(id_count), node_id, key=get_stored_id)
        if offset < id_count and get_stored_id(offset) == node_id:
            return self._page_bounds[page_index] + offset
        return _NOT_FOUND

    def _read_page(self, page_index: int) -> pa.Array:
        arrays = [self.group.read(name) for name in self._page_array_names[page_index]]
        return build_text_array(*arrays) if self.type_name == "string" else pa.array(*arrays)

    def _make_unknown_error(self, node: object) -> UnknownNodeError:
        noun = self.node_description
        return UnknownNodeError(
            f"{noun.capitalize()} {node!r} is not in the graph, whose {noun} ids run from "
            f"{self.pages[0].first!r} to {self.pages[-1].last!r}. Check the id; a node without "
            "edges must be listed in nodes= (--nodes) when the graph is read."
        )


def _find_in_range(ids: np.ndarray, id_range: range) -> np.ndarray:
    """Return the offset of each id in `id_range`, or -1."""
    first_id = id_range.start
    last_id = id_range.stop - 1
    indices: np.ndarray = ids - first_id
    if len(ids) and (ids.min() < first_id or ids.max() > last_id):
        indices[(ids < first_id) | (ids > last_id)] = _NOT_FOUND
    return indices
