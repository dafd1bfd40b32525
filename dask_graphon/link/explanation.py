"""The explanation of a predicted link: its scores, and the paths between its endpoints."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.kernels.adjacency import DEGREE, DIRECTION_BITS
from dask_graphon.link.scorer import NeighborhoodScorer
from dask_graphon.storage.manifest import NodeId

_MAX_PATHS = 100
_MAX_PRINTED_ITEMS = 10
_MAX_SCANNED_ENTRIES = 1 << 21  # bounds the search for paths near hubs


@dataclass(frozen=True)
class Explanation:
    """The result of `LinkPredictor.explain`.

    Neighbours and paths are sorted by ascending degree, because nodes with few links are the most
    informative.

    Attributes
    ----------
    source, target : int or str
        The ids of the pair.
    probability : float
        The model's probability of the link.
    low_rank : float
        The USVT estimate.
    known : bool
        Whether the pair is an edge already.
    shared_neighbours : list
        The ids of the nodes that are linked to both endpoints, in either direction.
    paths : list of (a, b)
        The intermediate nodes of up to 100 paths source - a - b - target. A bipartite pair has no
        shared neighbours, so only these paths connect it.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> model = dg.LinkPredictor().fit([("ann", "bo"), ("bo", "cy"), ("cy", "di")])
    >>> explanation = model.explain("ann", "di")
    >>> explanation.known, explanation.paths
    (False, [('bo', 'cy')])
    """

    source: NodeId
    target: NodeId
    probability: float
    low_rank: float
    known: bool
    shared_neighbours: list[NodeId]
    paths: list[tuple[NodeId, NodeId]]

    def __str__(self) -> str:
        known_suffix = " (a known edge)" if self.known else ""
        neighbors = self.shared_neighbours
        lines = [
            f"probability        {self.probability:.4g}{known_suffix}",
            f"low-rank estimate  {self.low_rank:.4g}",
            f"shared neighbours  {len(neighbors):,}: {_format_items(neighbors)}",
            f"three steps via    {_format_items(self.paths)}",
        ]
        return "\n".join(lines)


def _format_items(items: Sequence[object]) -> str:
    texts = [repr(item) for item in items[:_MAX_PRINTED_ITEMS]]
    if len(items) > _MAX_PRINTED_ITEMS:
        texts.append("...")
    return ", ".join(texts) or "none"


def explain_link(scorer: NeighborhoodScorer, source_id: NodeId, target_id: NodeId) -> Explanation:
    """Return the explanation of one pair. Raise KeyError if an id is not in the graph."""
    adjacency = scorer.adjacency
    source_lookup = scorer.factors.sides.source.index
    target_lookup = scorer.factors.sides.target.index
    source = np.array([source_lookup.find_index(source_id)])
    target = np.array([target_lookup.find_index(target_id)])
    target_number = target + adjacency.target_offset
    source_neighbors = _read_other_neighbors(adjacency, source, target_number)
    target_neighbors = _read_other_neighbors(adjacency, target_number, source)
    common_neighbors = _sort_by_degree(
        adjacency, np.intersect1d(source_neighbors, target_neighbors)
    )
    middles, lasts = _find_three_step_paths(adjacency, source_neighbors, target_neighbors)
    # In a bipartite graph, the middle nodes are targets and the last nodes are sources.
    middle_ids = target_lookup.take(middles - adjacency.target_offset).to_pylist()
    last_ids = source_lookup.take(lasts).to_pylist()
    return Explanation(
        source=source_id,
        target=target_id,
        probability=scorer.predict_one(source_id, target_id),
        low_rank=scorer.low_rank.predict_one(source_id, target_id),
        known=bool(adjacency.has_edges(source, target).item()),
        shared_neighbours=source_lookup.take(common_neighbors).to_pylist(),
        paths=list(zip(middle_ids, last_ids, strict=True)),
    )


def _find_three_step_paths(
    adjacency: AdjacencyList, source_neighbors: np.ndarray, target_neighbors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the middle and the last nodes of the paths with the lowest products of degrees."""
    candidates = _sort_by_degree(adjacency, source_neighbors)
    candidates = candidates[_read_degrees(adjacency, candidates).cumsum() <= _MAX_SCANNED_ENTRIES]
    entries, row_indices = adjacency.read_lists(candidates)
    neighbors = _decode_neighbors(entries)
    reaches_target = np.isin(neighbors, target_neighbors)
    middles = candidates[row_indices[reaches_target]]
    lasts = neighbors[reaches_target]
    degree_products = _read_degrees(adjacency, middles) * _read_degrees(adjacency, lasts)
    selected = np.argsort(degree_products, kind="stable")[:_MAX_PATHS]
    return middles[selected], lasts[selected]


def _read_other_neighbors(
    adjacency: AdjacencyList, numbers: np.ndarray, excluded_numbers: np.ndarray
) -> np.ndarray:
    """Return the sorted neighbors of the nodes `numbers`, without `excluded_numbers`."""
    entries, _ = adjacency.read_lists(numbers)
    return np.setdiff1d(_decode_neighbors(entries), excluded_numbers)


def _decode_neighbors(entries: np.ndarray) -> np.ndarray:
    neighbors: np.ndarray = entries >> DIRECTION_BITS
    return neighbors.astype(np.int64)


def _read_degrees(adjacency: AdjacencyList, numbers: np.ndarray) -> np.ndarray:
    return adjacency.nodes.take(numbers)[:, DEGREE]


def _sort_by_degree(adjacency: AdjacencyList, numbers: np.ndarray) -> np.ndarray:
    order = np.argsort(_read_degrees(adjacency, numbers), kind="stable")
    return numbers[order]
