"""Approximate search: draw candidates from the factors and from short walks, and rescore them.

The *width* is the number of candidates that a query node draws from each of those sources.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dask_graphon.kernels.adjacency import DEGREE
from dask_graphon.kinds import Side
from dask_graphon.scoring.protocols import CandidateScorer
from dask_graphon.search.exact import ExactSearch
from dask_graphon.search.links import (
    Links,
    concatenate_links,
    get_entry_threshold,
    select_top_links,
)
from dask_graphon.search.target_filter import TargetFilter
from dask_graphon.search.walk_candidates import WalkCandidateFinder

_MAX_EXHAUSTIVE_TARGETS = 400  # up to so many targets, all of them are candidates
_MAX_EXACT_FILTERED_TARGETS = 1000  # the same, for the targets that a filter leaves to a node
_MAX_CANDIDATE_DOUBLINGS = 2  # of the width, because of `candidates=`
_MAX_BATCH_PAIRS = 1 << 18

# The width for the top k links is k plus a margin of k / 2, within these bounds.
_MIN_WIDTH_MARGIN = 5
_MAX_WIDTH_MARGIN = 50
# In a sparse graph the best links are further away and cheap to score, so the margin is larger.
_SPARSE_MEAN_DEGREE = 6
_SPARSE_MARGIN_FACTOR = 4

# A search with a threshold repeats with a larger width for the nodes that need it.
_INITIAL_WIDTH = 16
_WIDTH_GROWTH_FACTOR = 4
_MAX_WIDTH = 1 << 12

_INDEX_BITS = 32  # a sort key packs two integers of this size
_INDEX_MASK = (1 << _INDEX_BITS) - 1
_FLOAT32_SIGN_BIT = 1 << 31


class _QueryGroup(NamedTuple):
    """Query nodes that draw the same number of candidates."""

    query_indices: np.ndarray
    width: int
    is_exhaustive: bool  # `width` covers all of their eligible targets


@dataclass(frozen=True)
class RerankingSearch:
    """A `LinkSearch` that ranks candidates by the scores of `scorer`."""

    exact_search: ExactSearch
    scorer: CandidateScorer
    include_known: bool
    query_offset: int  # the index in `scorer` of query node 0; new nodes follow the old ones

    @property
    def query_nodes(self) -> range | np.ndarray:
        return self.exact_search.query_nodes

    def find_top_links(self, k: int) -> Links:
        margin = min(max(k // 2, _MIN_WIDTH_MARGIN), _MAX_WIDTH_MARGIN)
        if self.scorer.graph.matrices.source.mean_degree < _SPARSE_MEAN_DEGREE:
            margin *= _SPARSE_MARGIN_FACTOR
        batches = self._score_candidates(self.exact_search.query_indices, k + margin)
        links = concatenate_links([_select_top_per_node(batch, k) for batch in batches])
        if self._is_filtered:  # grouping by width has reordered the query nodes
            return links.select(np.argsort(links.query_indices, kind="stable"))
        return links

    def find_best_links(self, count: int, threshold: float) -> Links:
        best_links = Links.create_empty()
        query_indices = self.exact_search.query_indices
        width = _INITIAL_WIDTH
        while len(query_indices):
            passing_batches = []
            for batch in self._score_candidates(query_indices, width):
                new_links = self._select_owned_pairs(batch.select(batch.scores > threshold))
                best_links = _drop_duplicates(concatenate_links([best_links, new_links]))
                best_links = select_top_links([best_links], count)
                threshold = get_entry_threshold(best_links, count, threshold)
                passing_batches.append(batch.select(batch.scores > threshold))
            passing = concatenate_links(passing_batches)
            passing_nodes = passing.query_indices[passing.scores > threshold]
            query_indices = self._find_saturated_nodes(passing_nodes, width)
            width *= _WIDTH_GROWTH_FACTOR
        return best_links

    def find_links_above(self, min_score: float, max_rows: int) -> Iterator[Links]:
        """Yield one chunk for each batch of candidates, which bounds it without `max_rows`."""
        query_indices = self.exact_search.query_indices
        width = _INITIAL_WIDTH
        while len(query_indices):
            saturated_batches = []
            for batch in self._score_candidates(query_indices, width):
                passing = batch.select(batch.scores >= np.float32(min_score))
                saturated_nodes = self._find_saturated_nodes(passing.query_indices, width)
                saturated_batches.append(saturated_nodes)
                complete = passing.select(~np.isin(passing.query_indices, saturated_nodes))
                yield select_top_links([self._select_owned_pairs(complete)])
            query_indices = np.concatenate(saturated_batches)
            width *= _WIDTH_GROWTH_FACTOR

    @property
    def _target_count(self) -> int:
        return len(self.exact_search.index)

    @property
    def _is_exhaustive(self) -> bool:
        return self._target_count <= _MAX_EXHAUSTIVE_TARGETS

    @property
    def _is_filtered(self) -> bool:
        has_candidates = self.exact_search.index.candidates is not None
        has_exclusions = len(self.exact_search.exclusions.graphs) > 0
        has_new_nodes = self.query_offset > 0  # these are not eligible as targets
        return has_candidates or has_exclusions or has_new_nodes

    def _find_saturated_nodes(self, passing_nodes: np.ndarray, width: int) -> np.ndarray:
        """Return the query nodes that must draw more, since many of their candidates passed.

        `passing_nodes` has the query node of each candidate that passed the threshold.
        """
        if self._is_exhaustive or width >= min(_MAX_WIDTH, self._target_count):
            return passing_nodes[:0]
        nodes, counts = np.unique(passing_nodes, return_counts=True)
        return nodes[counts > width // 2]

    def _select_owned_pairs(self, links: Links) -> Links:
        """Keep an undirected pair only from its endpoint of lower degree, lower index first.

        That endpoint's candidates are the more complete.
        """
        if not self.exact_search.exclusions.deduplicates_pairs:
            return links
        node_table = self.scorer.adjacency.nodes
        query_keys, target_keys = (
            _pack_keys(node_table.take(indices)[:, DEGREE], indices)
            for indices in (links.query_indices, links.target_indices)
        )
        owned = links.select(query_keys < target_keys)
        lower_indices = np.minimum(owned.query_indices, owned.target_indices)
        higher_indices = np.maximum(owned.query_indices, owned.target_indices)
        return Links(lower_indices, higher_indices, owned.scores)

    def _score_candidates(self, query_indices: np.ndarray, width: int) -> Iterator[Links]:
        """Yield batches of scored candidates, each sorted by query node and then by target."""
        for group in self._group_by_width(query_indices, width):
            for search in self._split_search(group.query_indices, group.width):
                queries, targets = self._draw_candidates(search, group)
                if search.query_side is Side.SOURCE:
                    scores = self.scorer.score_sorted_pairs(queries + self.query_offset, targets)
                else:
                    scores = self.scorer.score_pairs(targets, queries + self.query_offset)
                yield Links(queries, targets, scores)

    def _split_search(self, query_indices: np.ndarray, width: int) -> Iterator[ExactSearch]:
        batch_size = max(1, _MAX_BATCH_PAIRS // width)
        for start in range(0, len(query_indices), batch_size):
            yield replace(self.exact_search, query_nodes=query_indices[start : start + batch_size])

    def _group_by_width(self, query_indices: np.ndarray, width: int) -> Iterator[_QueryGroup]:
        target_count = self._target_count
        if self._is_exhaustive:
            yield _QueryGroup(query_indices, target_count, is_exhaustive=True)
            return
        if not self._is_filtered:
            yield _QueryGroup(query_indices, min(width, target_count), is_exhaustive=False)
            return
        excluded_counts = np.concatenate(
            [
                TargetFilter.read(search, self.scorer.adjacency).count_excluded()
                for search in self._split_search(query_indices, width)
            ]
        )
        has_few_targets = target_count - excluded_counts <= _MAX_EXACT_FILTERED_TARGETS
        if has_few_targets.any():
            full_width = min(_MAX_EXACT_FILTERED_TARGETS, target_count)
            yield _QueryGroup(query_indices[has_few_targets], full_width, is_exhaustive=True)
        widths = self._compute_filtered_widths(width, excluded_counts)
        for group_width in np.unique(widths[~has_few_targets]).tolist():
            is_in_group = ~has_few_targets & (widths == group_width)
            yield _QueryGroup(query_indices[is_in_group], group_width, is_exhaustive=False)

    def _compute_filtered_widths(self, width: int, excluded_counts: np.ndarray) -> np.ndarray:
        """Return each query node's width under a filter: a power of two times `width`.

        A filter moves the best remaining links down the node's ranking, where the scores are closer
        together. So the width grows as 1 / sqrt(the eligible fraction of the targets), and by about
        two for each excluded target.
        """
        nodes_per_candidate = len(self.exact_search.index.nodes) / self._target_count
        candidate_doublings = min(np.log2(nodes_per_candidate) / 2, _MAX_CANDIDATE_DOUBLINGS)
        doublings = np.rint(candidate_doublings + np.log2(1 + 2 * excluded_counts / width))
        max_width = min(max(width, _MAX_WIDTH), self._target_count)
        widths: np.ndarray = np.minimum(width << doublings.astype(int), max_width)
        return widths

    def _draw_candidates(
        self, search: ExactSearch, group: _QueryGroup
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the query indices and the target indices of distinct pairs, in sorted order."""
        pairs = [search.find_top_pairs(group.width)]
        if self.scorer.uses_paths and not group.is_exhaustive:
            pairs.extend(self._create_walk_finder(search).find_candidates(group.width))
        keys = np.sort(np.concatenate([_pack_keys(rows, targets) for rows, targets in pairs]))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return search.query_indices[keys >> _INDEX_BITS], keys & _INDEX_MASK

    def _create_walk_finder(self, search: ExactSearch) -> WalkCandidateFinder:
        adjacency = self.scorer.adjacency
        return WalkCandidateFinder(
            adjacency=adjacency,
            query_side=search.query_side,
            query_indices=search.query_indices + self.query_offset,
            is_bipartite=not self.scorer.graph.has_one_id_space,
            include_known=self.include_known,
            target_filter=TargetFilter.read(search, adjacency) if self._is_filtered else None,
        )


def _pack_keys(primary: np.ndarray, secondary: np.ndarray) -> np.ndarray:
    """Return integers that sort by `primary` and then by `secondary`."""
    keys: np.ndarray = primary << _INDEX_BITS | secondary
    return keys


def _drop_duplicates(links: Links) -> Links:
    keys = _pack_keys(links.query_indices, links.target_indices)
    _, first_rows = np.unique(keys, return_index=True)
    return links.select(first_rows)


def _select_top_per_node(links: Links, k: int) -> Links:
    """Return each node's `k` best of `links`, which are sorted by query node and then by target."""
    # One integer key sorts faster than two. `ordinals` are in the same order as the scores.
    score_bits = links.scores.view(np.int32).astype(np.int64)
    ordinals = np.where(score_bits < 0, -(score_bits & (_FLOAT32_SIGN_BIT - 1)), score_bits)
    keys = links.query_indices << (_INDEX_BITS + 1) | (_FLOAT32_SIGN_BIT - ordinals)
    order = np.argsort(keys, kind="stable")
    return links.select(order[links.compute_ranks() <= k])
