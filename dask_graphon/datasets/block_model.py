"""The degree-corrected stochastic block model."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dask_graphon.datasets.base import MAX_NODE_COUNT, Sampler
from dask_graphon.errors import InputError, check_choice, check_integer, check_number
from dask_graphon.kernels.sampling import draw_pairs
from dask_graphon.kinds import BySide, GraphKind

_MAX_BLOCK_COUNT = 1024
_AFFINITY_RANGE = (0.6, 1.4)
# These distinguish the random streams that derive from one seed.
_LAYOUT_STREAM = 0
_EDGE_STREAM = 1


class _SortedNodes(NamedTuple):
    """One side's nodes in the order of sampling: by block, then by descending weight."""

    ids: np.ndarray
    block_bounds: np.ndarray
    weights: np.ndarray

    def sum_by_block(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.block_bounds[:-1])


class _Layout(NamedTuple):
    block_rates: np.ndarray  # the matrix B
    nodes: BySide[_SortedNodes]


class _NodeAttributes(NamedTuple):
    """One side's blocks and weights, indexed by id."""

    blocks: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class BlockModel(Sampler):
    """A degree-corrected block model, whose ids from 0 are assigned to equal blocks at random.

    Nodes u and v are linked independently with probability
    ``min(1, w[u] * w[v] * B[block[u], block[v]])``, where B is proportional to
    ``mixing + (1 - mixing) * blocks * diag(uniform(0.6, 1.4))``.

    Parameters
    ----------
    n_nodes : int
        The number of nodes or, in a bipartite graph, of sources.
    mean_degree : float, default 50
        The expected mean degree of the sources, before probabilities are capped at 1.
    blocks : int, default 16
        The number of blocks.
    mixing : float, default 0.3
        From 0, for no links between blocks, to 1, for no block structure.
    exponent : float, optional
        The exponent of the Pareto distribution of the weights w, which are capped at
        ``sqrt(n_nodes) / 4``. By default all weights are 1.
    seed : int, default 0
        The seed of the blocks, the weights and the edges.
    kind : {"undirected", "directed", "bipartite"}, default "undirected"
        Unless the graph is undirected, the blocks and weights of the targets are independent of
        those of the sources.
    n_targets : int, optional
        The number of targets of a bipartite graph. The default is `n_nodes`.

    Raises
    ------
    InputError
        If a parameter is out of range, or `n_targets` is given and the graph is not bipartite.

    Examples
    --------
    >>> BlockModel(5, mean_degree=4, blocks=1).edges().shape
    (10, 2)
    """

    n_nodes: int
    mean_degree: float = 50
    blocks: int = 16
    mixing: float = 0.3
    exponent: float | None = None
    seed: int = 0
    kind: str = "undirected"
    n_targets: int | None = None

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, [kind.value for kind in GraphKind])
        if self.n_targets is not None and self.kind != GraphKind.BIPARTITE:
            raise InputError(
                f"n_targets={self.n_targets!r} (--targets) requires kind='bipartite' (--kind); "
                f"got kind={self.kind!r}."
            )
        node_counts = self._node_counts
        check_integer("n_nodes (--nodes)", node_counts.source, 2, MAX_NODE_COUNT)
        check_integer("n_targets (--targets)", node_counts.target, 2, MAX_NODE_COUNT)
        has_one_id_space = GraphKind(self.kind).has_one_id_space
        max_degree = node_counts.target - 1 if has_one_id_space else node_counts.target
        degree_name = "The mean degree (mean_degree, --degree)"
        check_number(degree_name, self.mean_degree, 0, max_degree, exclusive=True)
        max_block_count = min(min(node_counts.values()) // 2, _MAX_BLOCK_COUNT)
        check_integer("blocks", self.blocks, 1, max_block_count)
        check_number("mixing", self.mixing, 0, 1)
        check_integer("seed", self.seed, 0)
        if self.exponent is not None:
            check_number("exponent", self.exponent, 1, exclusive=True)

    @property
    def labels(self) -> np.ndarray:
        """The block of each source, indexed by id."""
        return _get_node_attributes(self).source.blocks

    @property
    def weights(self) -> np.ndarray:
        """The degree weight of each source, indexed by id."""
        return _get_node_attributes(self).source.weights

    @property
    def target_weights(self) -> np.ndarray:
        """The degree weight of each target, indexed by id."""
        return _get_node_attributes(self).target.weights

    @property
    def _node_counts(self) -> BySide[int]:
        if self.kind == GraphKind.UNDIRECTED:
            return BySide.share(self.n_nodes)
        return BySide(self.n_nodes, self.n_nodes if self.n_targets is None else self.n_targets)

    @property
    def _expected_draw_count(self) -> float:
        degree_sum = self.n_nodes * self.mean_degree
        return degree_sum / 2 if self.kind == GraphKind.UNDIRECTED else degree_sum

    def _compute_probabilities(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        attributes = _get_node_attributes(self)
        weights = attributes.source.weights[sources] * attributes.target.weights[targets]
        block_pairs = (attributes.source.blocks[sources], attributes.target.blocks[targets])
        rates = _get_layout(self).block_rates[block_pairs]
        probabilities: np.ndarray = np.minimum(weights * rates, 1)
        return probabilities

    def _sample_edges(self, part_index: int) -> np.ndarray:
        block_rates, nodes = _get_layout(self)
        index_pairs, rng = draw_pairs(
            np.arange(part_index, self.n_nodes, self._part_count),
            [(side.block_bounds, side.weights) for side in nodes.values()],
            block_rates,
            self._expected_draw_count / self._part_count,
            [self.seed, _EDGE_STREAM, part_index],
        )
        # Shuffle the edges, and reverse a random half of them if they are undirected.
        endpoints = index_pairs.ravel()
        source_offsets = 2 * rng.permutation(len(index_pairs))
        if self.kind == GraphKind.UNDIRECTED:
            source_offsets += rng.integers(2, size=len(index_pairs))
        sources = nodes.source.ids[endpoints[source_offsets]]
        targets = nodes.target.ids[endpoints[source_offsets ^ 1]]  # the pair's other endpoint
        edges = np.column_stack([sources, targets])
        return edges[sources != targets] if self.kind == GraphKind.DIRECTED else edges


@lru_cache(maxsize=1)
def _get_layout(model: BlockModel) -> _Layout:
    """Return the rates and nodes. Each process derives them, so that no task carries them."""
    rng = np.random.default_rng([model.seed, _LAYOUT_STREAM])
    affinities = rng.uniform(*_AFFINITY_RANGE, model.blocks)
    rates = model.mixing + (1 - model.mixing) * model.blocks * np.diag(affinities)
    nodes = model._node_counts.map(lambda node_count: _draw_nodes(model, node_count, rng))
    block_weights = nodes.map(lambda side: side.sum_by_block(side.weights))
    degree_sum = block_weights.source @ rates @ block_weights.target
    if model.kind == GraphKind.UNDIRECTED:  # Self-loops are never drawn.
        degree_sum -= nodes.source.sum_by_block(nodes.source.weights**2) @ np.diag(rates)
    return _Layout(rates * (model.n_nodes * model.mean_degree / degree_sum), nodes)


def _draw_nodes(model: BlockModel, node_count: int, rng: np.random.Generator) -> _SortedNodes:
    block_bounds = np.arange(model.blocks + 1) * node_count // model.blocks
    if model.exponent is None:
        weights = np.ones(node_count)
    else:
        max_weight = max(np.sqrt(node_count) / 4, 1)
        log_weights = rng.standard_exponential(node_count) / (model.exponent - 1)
        log_weights = np.minimum(log_weights, np.log(max_weight))
        weights_by_block = np.split(np.exp(log_weights), block_bounds[1:-1])
        weights = np.concatenate([np.sort(block)[::-1] for block in weights_by_block])
    return _SortedNodes(rng.permutation(node_count), block_bounds, weights)


@lru_cache(maxsize=1)
def _get_node_attributes(model: BlockModel) -> BySide[_NodeAttributes]:
    return _get_layout(model).nodes.map(_sort_attributes_by_id)


def _sort_attributes_by_id(nodes: _SortedNodes) -> _NodeAttributes:
    indices = np.argsort(nodes.ids)
    blocks = np.searchsorted(nodes.block_bounds, indices, side="right") - 1
    return _NodeAttributes(blocks, nodes.weights[indices])
