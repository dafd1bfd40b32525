"""Drawing a new graph from a low-rank estimate.

No pair's probability exceeds the product of its endpoints' norms. So pairs are proposed with that
probability, and each is accepted with the ratio of its own probability to that bound.
"""

from dataclasses import dataclass
from functools import partial

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
lazy import dask.dataframe as dd

from dask_graphon.errors import InputError, LimitError
from dask_graphon.graph.row_partitioning import split_row_batches, split_row_ranges
from dask_graphon.kernels.sampling import EDGES_PER_TASK, draw_pairs
from dask_graphon.kinds import BySide, GraphKind, Side
from dask_graphon.query.export import concatenate_to_pandas
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.scoring.protocols import LinkScorer
from dask_graphon.search.cones import compute_row_norms
from dask_graphon.storage.zarr_array import ZarrGroup

_MAX_PROPOSALS = 10**11


def sample_graph(context: ExecutionContext, scorer: LinkScorer, seed: int) -> dd.DataFrame:
    """Return the lazy columns src and dst. The scores of `scorer` must be those of its factors."""
    graph = scorer.graph
    if graph.weighted:
        raise InputError(
            "sample requires a model without weights: an expected weight is not a probability."
        )
    context = context.require_task_memory(80 * EDGES_PER_TASK + 32 * graph.n_nodes, "sampling")
    group = context.scratch.create_group("sample")
    norm_sums = BySide.build(graph.sides, partial(_write_sorted_norms, context, scorer, group))
    sides = scorer.factors.sides
    pair_count = len(sides.source) * len(sides.target)
    proposal_count = min(norm_sums.source * norm_sums.target, pair_count)
    if graph.kind is GraphKind.UNDIRECTED:
        proposal_count /= 2
    if proposal_count > _MAX_PROPOSALS:
        raise LimitError(
            f"Sampling would test {proposal_count:,.0f} pairs; the limit is {_MAX_PROPOSALS:,}. "
            "Lower max_rank."
        )
    task_count = min(int(proposal_count // EDGES_PER_TASK) + 1, len(sides.source))
    sampler = _PartitionSampler(scorer, group, proposal_count, task_count, seed)
    sample_partition = dask.delayed(partial(context.plan.run_task, sampler.sample_partition))
    no_indices = np.zeros(0, np.int64)
    meta = _create_edge_frame(sides, no_indices, no_indices)
    partitions = [sample_partition(index) for index in range(task_count)]
    frame: dd.DataFrame = dd.from_delayed(partitions, meta, verify_meta=False)
    return frame


def _write_sorted_norms(
    context: ExecutionContext, scorer: LinkScorer, group: ZarrGroup, side: Side
) -> float:
    """Store one side's norms in decreasing order, and that order. Return their sum."""
    nodes = scorer.factors.sides[side]
    probability_at_zero = float(scorer.to_probabilities(np.zeros(1))[0])
    compute_norms = partial(_compute_norms, nodes, probability_at_zero)
    norms = np.concatenate(context.map_tasks(compute_norms, split_row_ranges(len(nodes))))
    order = np.argsort(-norms)
    group.write(f"order-{side}", order)
    group.write(f"norms-{side}", norms[order])
    return float(norms.sum())


def _compute_norms(nodes: NodeFactors, probability_at_zero: float, row_range: slice) -> np.ndarray:
    """The link function adds at most `probability_at_zero` to a score, like one more column."""
    batches = split_row_batches(row_range, 8 * nodes.factors.shape[1])
    row_norms = np.concatenate([compute_row_norms(nodes.factors[rows]) for rows in batches])
    norms: np.ndarray = np.sqrt(row_norms**2 + probability_at_zero)
    return norms


@dataclass(frozen=True)
class _PartitionSampler:
    scorer: LinkScorer
    group: ZarrGroup  # the sorted norms
    proposal_count: float  # expected, over all partitions
    partition_count: int
    seed: int

    def sample_partition(self, partition_index: int) -> pd.DataFrame:
        graph = self.scorer.graph
        norms = BySide.build(graph.sides, lambda side: self.group.read(f"norms-{side}"))
        orders = BySide.build(graph.sides, lambda side: self.group.read(f"order-{side}"))
        # Interleaved rows give every partition about the same sum of norms.
        rows = np.arange(partition_index, len(norms.source), self.partition_count)
        # The proposals follow a degree-corrected block model with a single block.
        blocks = [(np.array([0, len(weights)]), weights) for weights in norms.values()]
        expected_count = self.proposal_count / self.partition_count
        seeds = [self.seed, partition_index]
        pairs, rng = draw_pairs(rows, blocks, np.ones((1, 1)), expected_count, seeds)
        source_ranks, target_ranks = pairs.T
        bounds = np.minimum(norms.source[source_ranks] * norms.target[target_ranks], 1)
        sources = orders.source[source_ranks]
        targets = orders.target[target_ranks]
        probabilities = self.scorer.to_probabilities(self.scorer.score_pairs(sources, targets))
        is_accepted = rng.random(len(bounds)) * bounds < probabilities
        if graph.has_one_id_space:
            is_accepted &= sources != targets
        sides = self.scorer.factors.sides
        return _create_edge_frame(sides, sources[is_accepted], targets[is_accepted])


def _create_edge_frame(
    sides: BySide[NodeFactors], source_indices: np.ndarray, target_indices: np.ndarray
) -> pd.DataFrame:
    source_ids = sides.source.index.take(source_indices)
    target_ids = sides.target.index.take(target_indices)
    return concatenate_to_pandas([pa.table({"src": source_ids, "dst": target_ids})])
