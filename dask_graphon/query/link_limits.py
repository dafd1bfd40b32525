"""Estimates of an export's size, so that one which could never finish fails before it starts."""

import numpy as np
from dask.utils import format_bytes

from dask_graphon.errors import LimitError
from dask_graphon.graph.graph import Graph
from dask_graphon.kinds import GraphKind
from dask_graphon.scoring.factors import LowRankFactors, NodeFactors
from dask_graphon.scoring.protocols import LinkScorer

# The limit on an export's rows is the larger of these two.
_MAX_ROWS = 10**9
_MAX_ROWS_PER_NODE = 100

_MIN_PAIRS_TO_SAMPLE = _MAX_ROWS // 10
_SAMPLED_NODES = 1024  # of each side
_MIN_SAMPLED_LINKS = 30  # fewer give no reliable estimate
_PROBABILITY_BYTES = 4


def count_node_pairs(factors: LowRankFactors) -> int:
    """Return the number of possible edges, excluding self-loops."""
    source_count = len(factors.sides.source)
    match factors.graph.kind:
        case GraphKind.BIPARTITE:
            return source_count * len(factors.sides.target)
        case GraphKind.DIRECTED:
            return source_count * (source_count - 1)
        case GraphKind.UNDIRECTED:
            return source_count * (source_count - 1) // 2


def estimate_link_count(scorer: LinkScorer, min_probability: float) -> float:
    """Estimate from a sample how many pairs have at least `min_probability`.

    Return 0 if too few sampled pairs do, or if the graph is too small to exceed the limit.
    """
    factors = scorer.factors
    pair_count = count_node_pairs(factors)
    if min_probability == 0:
        return pair_count
    if pair_count < _MIN_PAIRS_TO_SAMPLE:
        return 0
    rng = np.random.default_rng(0)
    source_rows = _sample_factors(factors.sides.source, rng)
    target_rows = _sample_factors(factors.sides.target, rng)
    scores = (source_rows * factors.signs) @ target_rows.T
    min_score = scorer.low_rank.find_min_score(min_probability)
    sampled_link_count = int(np.count_nonzero(scores >= min_score))
    if sampled_link_count < _MIN_SAMPLED_LINKS:
        return 0
    return pair_count * sampled_link_count / _SAMPLED_NODES**2


def check_link_count(graph: Graph, link_count: float, id_bytes: int, remedy: str) -> None:
    """Raise a LimitError that ends with `remedy` if an export of `link_count` rows is too large."""
    max_link_count = max(_MAX_ROWS, _MAX_ROWS_PER_NODE * graph.n_nodes)
    if link_count > max_link_count:
        size = format_bytes(int(link_count * (2 * id_bytes + _PROBABILITY_BYTES)))
        raise LimitError(
            f"The result would have about {link_count:,.0f} links ({size}); "
            f"the limit is {max_link_count:,}. {remedy}"
        )


def _sample_factors(nodes: NodeFactors, rng: np.random.Generator) -> np.ndarray:
    return nodes.factors.take(rng.integers(len(nodes), size=_SAMPLED_NODES))
