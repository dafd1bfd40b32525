"""Exact search for the pairs with the highest low-rank scores."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dask_graphon.graph.csr_rows import CsrRows, read_rows_by_id
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kernels.search import TARGET_BITS, Heaps
from dask_graphon.kinds import Side
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.search.cone_index import ConeIndex
from dask_graphon.search.cone_scan import ConeScan, create_heaps
from dask_graphon.search.cones import compute_row_norms
from dask_graphon.search.links import Links, concatenate_links, select_top_links

# The scan's float32 error, relative to a score and to the product of its two rows' norms.
_SCORE_TOLERANCE = 4e-6
_NORM_TOLERANCE = 1e-6
_NEGLIGIBLE_MARGIN = 1e-4  # relative to the minimum score
_MARGIN_GROUP_BITS = 4  # the margins in a group differ by at most so many powers of two
_SPLIT_COUNT = 4  # the number of parts into which a search with too many results is split
_TARGET_MASK = (1 << TARGET_BITS) - 1


@dataclass(frozen=True)
class ExclusionFilter:
    """The pairs that a search must not return."""

    known_edges: TiledMatrix | None  # its rows are the query nodes
    graphs: Sequence[Graph]  # their edges are matched by id
    excludes_self_loops: bool
    # A search of all pairs meets an undirected pair from both ends, and must return it once.
    deduplicates_pairs: bool


@dataclass(frozen=True)
class ExactSearch:
    """A `LinkSearch` that ranks pairs by the signed inner product of their factors."""

    query_side: Side
    query_factors: NodeFactors
    query_nodes: range | np.ndarray  # sorted indices in `query_factors`
    signs: np.ndarray  # of the eigenvalues
    index: ConeIndex
    target_range: range  # the node indices of the targets to consider
    exclusions: ExclusionFilter

    @property
    def query_indices(self) -> np.ndarray:
        """`query_nodes` as an array."""
        if isinstance(self.query_nodes, range):
            return np.arange(self.query_nodes.start, self.query_nodes.stop)
        return self.query_nodes

    def find_top_links(self, k: int) -> Links:
        heaps = self._scan_index(k, -np.inf, has_heap_per_node=True)
        is_filled = _mark_filled_slots(heaps)
        order = np.lexsort((heaps.pairs, np.where(is_filled, -heaps.scores, np.inf)), axis=1)
        pairs = np.take_along_axis(heaps.pairs, order, axis=1)[is_filled]
        scores = np.take_along_axis(heaps.scores, order, axis=1)[is_filled]
        return self._decode_links(pairs, scores)

    def find_top_pairs(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs of `find_top_links`, unsorted: rows of `query_nodes`, and targets."""
        heaps = self._scan_index(k, -np.inf, has_heap_per_node=True)
        pairs = heaps.pairs[_mark_filled_slots(heaps)]
        return pairs >> TARGET_BITS, pairs & _TARGET_MASK

    def find_best_links(self, count: int, threshold: float) -> Links:
        heaps = self._scan_index(count, threshold, has_heap_per_node=False)
        size = heaps.sizes.item()
        return self._decode_links(heaps.pairs.ravel()[:size], heaps.scores.ravel()[:size])

    def find_links_above(self, min_score: float, max_rows: int) -> Iterator[Links]:
        links = self._find_candidates_above(min_score, max_rows)
        if links.row_count < max_rows:
            yield select_top_links([links.select(links.scores >= np.float32(min_score))])
            return
        del links  # they are incomplete, and the recursion needs their memory
        for search in self._split_search():
            yield from search.find_links_above(min_score, max_rows)

    def read_excluded_targets(self) -> CsrRows:
        """Return each query node's targets in the excluded graphs."""
        excluded = CsrRows.create_empty(len(self.query_nodes))
        for graph in self.exclusions.graphs:
            ids = self.query_factors.index.take(self.query_indices)
            rows = read_rows_by_id(graph, self.query_side, ids, self.index.nodes.index)
            excluded = excluded.merge_rows(rows)
        return excluded

    def _split_search(self) -> list[ExactSearch]:
        """Split the query nodes, or the targets if there is only one query node."""
        if len(self.query_nodes) > 1:
            parts = _split_evenly(len(self.query_nodes))
            return [replace(self, query_nodes=self.query_nodes[part]) for part in parts]
        parts = _split_evenly(len(self.target_range))
        return [replace(self, target_range=self.target_range[part]) for part in parts]

    def _find_candidates_above(self, min_score: float, max_rows: int) -> Links:
        """Return up to `max_rows` pairs that score at least `min_score`, less the rounding error.

        The error depends on the norms of the rows, even where `min_score` is 0. Rows are scanned in
        groups of similar norm, so that a long row's margin does not admit all pairs of short rows.
        """
        if math.isinf(min_score):
            return self.find_best_links(max_rows, min_score)
        norms = compute_row_norms(self.query_factors.factors.take(self.query_indices))
        margins = _NORM_TOLERANCE * norms * self.index.read_max_norm()
        margins += _SCORE_TOLERANCE * abs(min_score) + np.finfo(np.float32).tiny
        _, exponents = np.frexp(np.maximum(margins, _NEGLIGIBLE_MARGIN * abs(min_score)))
        groups = exponents // _MARGIN_GROUP_BITS
        links = Links.create_empty()
        for group in np.unique(groups):
            remaining_rows = max_rows - links.row_count
            if remaining_rows == 0:
                break
            is_in_group = groups == group
            search = replace(self, query_nodes=self.query_indices[is_in_group])
            threshold = min_score - margins[is_in_group].max()
            links = concatenate_links([links, search.find_best_links(remaining_rows, threshold)])
        return links

    def _decode_links(self, pairs: np.ndarray, scores: np.ndarray) -> Links:
        return Links(self.query_indices[pairs >> TARGET_BITS], pairs & _TARGET_MASK, scores)

    def _scan_index(self, capacity: int, threshold: float, *, has_heap_per_node: bool) -> Heaps:
        """Return a heap for each query node, or one heap that has each undirected pair once."""
        node_indices = self.query_indices
        node_count = len(node_indices)
        vectors = self.query_factors.factors.take(node_indices)
        vectors *= self.signs.astype(np.float32)
        excluded_targets = self.read_excluded_targets()
        heap_count = node_count if has_heap_per_node else 1
        scan = ConeScan(
            index=self.index,
            heaps=create_heaps(heap_count, capacity, threshold),
            vectors=vectors,
            node_indices=node_indices,
            heap_indices=np.arange(node_count) % heap_count,
            target_range=self.target_range,
            excluded_targets=excluded_targets,
            known_edges=self.exclusions.known_edges,
            excludes_self_loops=self.exclusions.excludes_self_loops,
            excludes_lower_targets=self.exclusions.deduplicates_pairs and not has_heap_per_node,
        )
        scan.fill_heaps()
        return scan.heaps


def _mark_filled_slots(heaps: Heaps) -> np.ndarray:
    capacity = heaps.scores.shape[1]
    return np.arange(capacity) < heaps.sizes[:, None]


def _split_evenly(length: int) -> list[slice]:
    part_length = math.ceil(length / _SPLIT_COUNT)
    return [slice(start, start + part_length) for start in range(0, length, part_length)]
