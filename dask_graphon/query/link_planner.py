"""Planning of link exports: check each against the limits, and split it into tasks that fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from dask_graphon.errors import InputError, check_integer, check_number
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.schemas import get_node_list_schema
from dask_graphon.kinds import GraphKind, Side
from dask_graphon.link.fold_in import FoldInScorer
from dask_graphon.query.export import LinkExport, LinkFinder, LinkTableFormatter
from dask_graphon.query.link_limits import check_link_count, count_node_pairs, estimate_link_count
from dask_graphon.readers.node_lists import read_node_list
from dask_graphon.runtime.context import ExecutionContext, split_by_cost
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.scoring.protocols import CandidateScorer, LinkScorer
from dask_graphon.search.cone_index import ConeIndex, get_max_shard_rows
from dask_graphon.search.exact import ExactSearch, ExclusionFilter
from dask_graphon.search.links import Links, LinkSearch, get_entry_threshold, select_top_links
from dask_graphon.search.reranking import RerankingSearch
from dask_graphon.storage.zarr_array import group_slices

MAX_PARTITION_ROWS = 1 << 21  # the maximum; a small memory plan lowers it
_MAX_LINKS_PER_NODE = 100_000
_MAX_BEST_LINKS = 10**8
_MAX_NEW_NODES_PER_TASK = 1 << 15

# The memory to find one link, look up its ids and write it.
_BYTES_PER_LINK = 110
_ID_COPIES_PER_LINK = 8
_PARTITION_MEMORY_FACTOR = 3  # a task has so many times the memory of its partition's links
# The memory to search from one query node.
_BYTES_PER_QUERY = 200
_BYTES_PER_QUERY_FACTOR = 16
# The first nodes have twice the mean number of links, since an undirected pair belongs to its
# earlier node. Allow for twice that.
_LINK_COUNT_SAFETY_FACTOR = 4


@dataclass(frozen=True)
class LinkQueryPlanner:
    """Plans searches from a model's nodes, or from `new_nodes` if there are any."""

    context: ExecutionContext
    scorer: LinkScorer
    cone_indexes: dict[Side, ConeIndex]  # the model's cache, which the planner adds to
    include_known: bool
    excluded_graphs: Sequence[Graph]
    new_nodes: FoldInScorer | None = None

    def plan_top_links(
        self, k: int, nodes: object = None, candidates: object = None, side: Side = Side.SOURCE
    ) -> LinkExport:
        """Plan the `k` best links of each of `nodes` on `side`. None stands for all nodes."""
        side = self._normalize_side(side)
        requested_k = check_integer("k", k, 1)
        query_factors = self._get_query_factors(side)
        index = self._get_cone_index(side.opposite, candidates)
        k = check_integer("k", min(requested_k, max(len(index), 1)), 1, _MAX_LINKS_PER_NODE)
        query_indices = None
        if nodes is not None:
            query_indices = self._read_node_indices(nodes, "nodes", query_factors, side)
        query_count = len(query_factors if query_indices is None else query_indices)
        remedy = f"Lower k from {requested_k:,}, or select fewer nodes."
        check_link_count(self.scorer.graph, k * query_count, self._id_bytes, remedy)
        task_bytes = _PARTITION_MEMORY_FACTOR * k * self._link_bytes
        context = self.context.require_task_memory(task_bytes, f"{k:,} links of one node")
        searches = []
        if len(index) > 0:
            searches = self._create_searches(index, side, self._partition_rows // k, query_indices)
        finders = [partial(_find_top_links, search, k) for search in searches]
        return self._create_export(context, index, side, finders, has_rank_column=True)

    def plan_links_above(self, p: float) -> LinkExport:
        """Plan all links whose probability, or expected weight, is at least `p`."""
        p = check_number("p", p, 0, self.scorer.max_value)
        link_count = estimate_link_count(self.scorer, p)
        remedy = f"Raise p from {p:g}, or export the top or best links."
        check_link_count(self.scorer.graph, link_count, self._id_bytes, remedy)
        index = self._get_cone_index(Side.TARGET)
        max_rows = self._partition_rows
        query_count = len(self._get_query_factors(Side.SOURCE))
        max_queries = int(max_rows * query_count / (_LINK_COUNT_SAFETY_FACTOR * link_count + 1))
        searches = self._create_searches(index, Side.SOURCE, max_queries)
        min_score = self.scorer.find_min_score(p)
        finders = [partial(search.find_links_above, min_score, max_rows) for search in searches]
        return self._create_export(self.context, index, Side.SOURCE, finders)

    def plan_best_links(self, m: int) -> LinkExport:
        """Plan the `m` best links of the whole graph."""
        count = min(check_integer("m", m, 1), count_node_pairs(self.scorer.factors))
        check_integer("m", count, 1, _MAX_BEST_LINKS)
        index = self._get_cone_index(Side.TARGET)
        task_bytes = 2 * count * self._link_bytes  # a merge holds two results
        context = self.context.require_task_memory(task_bytes, f"the best {count:,} links")
        searches = self._create_searches(index, Side.SOURCE, MAX_PARTITION_ROWS)
        query_counts = [len(search.query_nodes) for search in searches]
        batches = split_by_cost(searches, query_counts, context.plan.max_concurrent_tasks)
        finders = [partial(_find_best_links, batch, count) for batch in batches]
        return replace(self._create_export(context, index, Side.SOURCE, finders), best_count=count)

    @property
    def _id_bytes(self) -> int:
        """The size of the longest id."""
        sides: list[NodeFactors | None] = [*self.scorer.factors.sides.values()]
        if self.new_nodes is not None:
            sides += self.new_nodes.new_sides.values()
        return max(nodes.index.max_id_bytes for nodes in sides if nodes is not None)

    @property
    def _link_bytes(self) -> int:
        return _BYTES_PER_LINK + _ID_COPIES_PER_LINK * self._id_bytes

    @property
    def _partition_rows(self) -> int:
        """A power of two, so that a small change of plan keeps the parts of a resumed export."""
        max_rows = self.context.plan.task_bytes // (_PARTITION_MEMORY_FACTOR * self._link_bytes)
        return min(1 << (max_rows.bit_length() - 1), MAX_PARTITION_ROWS)

    def _normalize_side(self, side: Side) -> Side:
        """Return `side`, except that the targets of an undirected graph are its sources."""
        return side if side in self.scorer.graph.sides else Side.SOURCE

    def _get_query_factors(self, side: Side) -> NodeFactors:
        if self.new_nodes is None:
            return self.scorer.factors.sides[side]
        nodes = self.new_nodes.new_sides[side]
        if nodes is None:
            raise InputError(
                f"The new nodes are all on the other side: none is a {side}. "
                f"Use side='{side.opposite}'."
            )
        return nodes

    def _read_node_indices(
        self, node_list: object, parameter_name: str, nodes: NodeFactors, side: Side
    ) -> np.ndarray:
        """Return the sorted, distinct indices in `nodes` of the ids in `node_list`."""
        schema = get_node_list_schema(self.scorer.graph, side)
        ids = read_node_list(node_list, parameter_name, schema)
        return np.unique(nodes.index.find_indices(ids))

    def _get_cone_index(self, side: Side, candidates: object = None) -> ConeIndex:
        """Return the cached index of all nodes on `side`, or a new one of `candidates`."""
        side = self._normalize_side(side)
        nodes = self.scorer.factors.sides[side]
        if candidates is not None:
            candidate_indices = self._read_node_indices(candidates, "candidates", nodes, side)
            return ConeIndex.create(self.context, nodes, candidate_indices)
        index = self.cone_indexes.get(side)
        # An index that was built with much more memory has shards that no longer fit in a task.
        if index is None or index.shard_rows > 2 * get_max_shard_rows(self.context, nodes):
            index = ConeIndex.create(self.context, nodes)
            self.cone_indexes[side] = index
        return index

    def _create_searches(
        self,
        index: ConeIndex,
        side: Side,
        max_queries: int,
        query_indices: np.ndarray | None = None,
    ) -> list[LinkSearch]:
        """Return a search for each batch of at most `max_queries` query nodes."""
        query_factors = self._get_query_factors(side)
        signs = self.scorer.factors.signs
        target_range = range(len(index.nodes))
        exclusions = self._create_exclusion_filter(side)
        searches = [
            ExactSearch(side, query_factors, batch, signs, index, target_range, exclusions)
            for batch in self._split_query_nodes(side, max_queries, query_indices)
        ]
        reranker = self._get_reranker()
        if reranker is None:
            return list(searches)
        query_offset = 0 if self.new_nodes is None else len(self.scorer.factors.sides[side])
        return [
            RerankingSearch(search, reranker, self.include_known, query_offset)
            for search in searches
        ]

    def _get_reranker(self) -> CandidateScorer | None:
        scorer = self.scorer if self.new_nodes is None else self.new_nodes.path_scorer
        return None if scorer is None else scorer.get_reranker(self.include_known)

    def _create_exclusion_filter(self, side: Side) -> ExclusionFilter:
        if self.new_nodes is not None:
            # New nodes link only to old ones, and their known edges are not in the model's graph.
            known_graphs = [] if self.include_known else [self.new_nodes.edges]
            return ExclusionFilter(
                known_edges=None,
                graphs=[*self.excluded_graphs, *known_graphs],
                excludes_self_loops=False,
                deduplicates_pairs=False,
            )
        graph = self.scorer.graph
        return ExclusionFilter(
            known_edges=None if self.include_known else graph.matrices[side],
            graphs=self.excluded_graphs,
            excludes_self_loops=graph.has_one_id_space,
            deduplicates_pairs=graph.kind is GraphKind.UNDIRECTED,
        )

    def _split_query_nodes(
        self, side: Side, max_queries: int, query_indices: np.ndarray | None
    ) -> list[range | np.ndarray]:
        """Return batches that each lie in one row block, so that a task reads only its tiles."""
        query_bytes = _BYTES_PER_QUERY_FACTOR * len(self.scorer.factors.signs) + _BYTES_PER_QUERY
        partition_bytes = self._partition_rows * self._link_bytes
        batch_size = max(1, min(max_queries, partition_bytes // query_bytes))
        block_bounds: Sequence[int] = self.scorer.graph.matrices[side].row_bounds
        if self.new_nodes is not None:
            block_bounds = [0, len(self._get_query_factors(side))]
            batch_size = min(batch_size, _MAX_NEW_NODES_PER_TASK)
        blocks: list[range | np.ndarray]
        if query_indices is None:
            blocks = [range(start, stop) for start, stop in pairwise(block_bounds)]
        else:
            block_numbers = np.searchsorted(block_bounds, query_indices, side="right")
            blocks = [query_indices[rows] for _, rows in group_slices(block_numbers)]
        return [
            block[start : start + batch_size]
            for block in blocks
            for start in range(0, len(block), batch_size)
        ]

    def _create_export(
        self,
        context: ExecutionContext,
        index: ConeIndex,
        side: Side,
        finders: Sequence[LinkFinder],
        has_rank_column: bool = False,
    ) -> LinkExport:
        formatter = LinkTableFormatter(
            query_side=side,
            query_index=self._get_query_factors(side).index,
            target_index=index.nodes.index,
            id_types=(self.new_nodes or self.scorer).id_types,
            value_name=self.scorer.value_name,
            to_probabilities=self.scorer.to_probabilities,
            has_rank_column=has_rank_column,
        )
        partitioning = [self._partition_rows, self.scorer.graph.matrices[side].row_bounds]
        return LinkExport(context, index, finders, formatter, partitioning)


def _find_top_links(search: LinkSearch, k: int) -> list[Links]:
    return [search.find_top_links(k)]


def _find_best_links(searches: Sequence[LinkSearch], count: int) -> list[Links]:
    """Run the searches in turn, so that each is pruned by the best links of the earlier ones."""
    best_links = Links.create_empty()
    for search in searches:
        threshold = get_entry_threshold(best_links, count, -np.inf)
        new_links = search.find_best_links(count, threshold)
        best_links = select_top_links([best_links, new_links], count)
    return [best_links]
