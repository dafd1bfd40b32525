"""The scorer for pairs that include nodes which were not in the fitted graph."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dask_graphon.errors import InputError
from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.graph.adjacency_patch import patch_adjacency
from dask_graphon.graph.graph import Graph, GraphHandle
from dask_graphon.graph.node_index import MAX_PAGE_IDS, IdLookup, NodeIndex
from dask_graphon.kernels.adjacency import count_triangles
from dask_graphon.kinds import BySide, Side
from dask_graphon.link.features import PathFeatures
from dask_graphon.link.scorer import PathFeatureScorer
from dask_graphon.readers.ids import get_common_id_type, normalize_ids
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.scoring.protocols import Columns, LinkScorer
from dask_graphon.spectral.fold_in import EdgeCounts, ExtendedFactors, fold_in_nodes
from dask_graphon.spectral.scorer import LowRankScorer
from dask_graphon.storage.manifest import ArrayName, NodeId
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup


@dataclass(frozen=True)
class FoldInScorer:
    """A `LinkPairScorer` for a model and some new nodes. Pairs of old nodes keep their scores."""

    base: LinkScorer
    edges: Graph  # the new edges
    edge_counts: EdgeCounts
    factors: ExtendedFactors
    path_scorer: PathFeatureScorer | None  # over all edges, old and new, if `base` uses paths

    @property
    def graph(self) -> Graph:
        return self.base.graph

    @property
    def value_name(self) -> str:
        return self.base.value_name

    @property
    def new_sides(self) -> BySide[NodeFactors | None]:
        return self.factors.new_sides

    @property
    def id_types(self) -> BySide[pa.DataType]:
        def get_type(side: Side) -> pa.DataType:
            old_and_new = (self.base.factors.sides[side], self.new_sides[side])
            return get_common_id_type(nodes.index.type for nodes in old_and_new if nodes)

        return BySide.build(self.graph.sides, get_type)

    def predict_one(self, source_id: NodeId, target_id: NodeId) -> float:
        source_ids = normalize_ids([source_id], "The query")
        target_ids = normalize_ids([target_id], "The query")
        return float(self.predict(source_ids, target_ids, strict=True)[0])

    def predict_columns(self, source_ids: pa.Array, target_ids: pa.Array, strict: bool) -> Columns:
        return {self.value_name: self.predict(source_ids, target_ids, strict)}

    def predict(self, source_ids: pa.Array, target_ids: pa.Array, strict: bool) -> np.ndarray:
        sources = self.factors.sides.source.index.find_indices(source_ids, strict=strict)
        targets = self.factors.sides.target.index.find_indices(target_ids, strict=strict)
        old_sides = self.base.factors.sides
        is_found = (sources >= 0) & (targets >= 0)
        is_old_pair = (sources < len(old_sides.source)) & (targets < len(old_sides.target))
        score_new_pairs = (self.path_scorer or self.factors).score_pairs
        probabilities = np.full(len(source_ids), np.nan, np.float32)
        for score_pairs, is_selected in [
            (self.base.score_pairs, is_old_pair),
            (score_new_pairs, ~is_old_pair),
        ]:
            rows = np.flatnonzero(is_selected & is_found)
            scores = score_pairs(sources[rows], targets[rows])
            probabilities[rows] = self.base.to_probabilities(scores)
        if self.graph.has_one_id_space:
            probabilities[is_found & (sources == targets)] = 0
        return probabilities


def create_fold_in_scorer(
    context: ExecutionContext, base: LinkScorer, edges: Graph
) -> FoldInScorer:
    """Fold in the nodes of `edges` that are not in the graph of `base`."""
    edges = GraphHandle(edges.stored)
    new_indexes = _write_new_indexes(context, base.graph, edges)
    if not any(new_indexes.values()):
        raise InputError(
            "Every node of these edges is in the model already. To use new edges, fit again."
        )
    factors, edge_counts = fold_in_nodes(context, base.factors, edges, new_indexes)
    if not isinstance(base, PathFeatureScorer):
        return FoldInScorer(base, edges, edge_counts, factors, None)
    auxiliary_factors = [
        fold_in_nodes(context, auxiliary, edges, new_indexes)[0]
        for auxiliary in base.auxiliary_factors
    ]
    paths = _extend_paths(context, base.paths, edges, factors.sides)
    network = replace(base.network, has_edge_scores=False)  # those are of edges between old nodes
    path_scorer = PathFeatureScorer(LowRankScorer(factors), paths, [*auxiliary_factors], network)
    return FoldInScorer(base, edges, edge_counts, factors, path_scorer)


def _write_new_indexes(
    context: ExecutionContext, graph: Graph, edges: Graph
) -> BySide[NodeIndex | None]:
    """Return each side's index of the ids that are not in `graph`, or None if there are none."""
    group = context.scratch.create_group("new-nodes")

    def write_index(side: Side) -> NodeIndex | None:
        listed_index = edges.indexes[side]
        positions = range(len(listed_index))
        pages = [positions[start : start + MAX_PAGE_IDS] for start in positions[::MAX_PAGE_IDS]]
        select_ids = partial(_select_new_ids, listed_index, graph.indexes[side])
        new_ids = pa.concat_arrays(context.map_tasks(select_ids, pages))
        return NodeIndex.write(group, f"ids-{side}", new_ids) if len(new_ids) else None

    id_spaces = BySide.build(graph.stored.metadata.id_types.sides, write_index)
    return BySide.build(graph.sides, lambda side: id_spaces[side])


def _select_new_ids(listed_index: NodeIndex, old_index: NodeIndex, positions: range) -> pa.Array:
    ids = listed_index.take(np.array(positions))
    return ids.filter(old_index.find_indices(ids, strict=False) < 0)


def _extend_paths(
    context: ExecutionContext, paths: PathFeatures, edges: Graph, sides: BySide[NodeFactors]
) -> PathFeatures:
    indexes: BySide[IdLookup] = sides.map(lambda nodes: nodes.index)
    adjacency = patch_adjacency(context, paths.adjacency, edges, indexes, sides.map(len))
    triangle_counts = _count_triangles(context, adjacency) if paths.triangle_counts else None
    return PathFeatures(adjacency, edges.kind, triangle_counts)


def _count_triangles(context: ExecutionContext, adjacency: AdjacencyList) -> ZarrArray:
    """Recount at every node. Only small graphs have this feature, so the work is bounded."""
    task_bytes = 2 * (adjacency.nodes.nbytes + adjacency.entries.nbytes)
    context = context.require_task_memory(task_bytes, "the triangles of the new edges")
    group = context.scratch.create_group("triangles")
    context.map_tasks(partial(_write_triangle_counts, adjacency), [group])
    return group.open(ArrayName.TRIANGLE_COUNTS)


def _write_triangle_counts(adjacency: AdjacencyList, group: ZarrGroup) -> None:
    counts = np.zeros(adjacency.nodes.shape[0], np.float32)
    count_triangles(adjacency.nodes.read_all(), adjacency.entries.read_all(), counts)
    group.write(ArrayName.TRIANGLE_COUNTS, counts)
