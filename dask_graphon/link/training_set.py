"""The training set of the link network: held-out edges and sampled non-edges, with features.

Path features omit only the pair's own edge, which is exact. Low-rank features come from factors
that were fitted without the pair's whole fold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.csr_rows import sample_sources
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.holdout import EdgeFold, split_edge_folds
from dask_graphon.kernels.path_features import LINKED, REVERSED
from dask_graphon.link.features import (
    FeatureGroup,
    PathFeatures,
    get_path_feature_rows,
    mask_reverse_edges,
    stack_features,
)
from dask_graphon.link.low_rank_features import compute_low_rank_features
from dask_graphon.link.negative_sampling import NonEdgeSampler
from dask_graphon.link.pairs import NodePairs, concatenate_pairs, encode_pair_keys
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.progress import StepFinished
from dask_graphon.scoring.factors import LowRankFactors

_MAX_CROSS_VALIDATED_EDGES = 50_000  # a larger graph has a single held-out fold
_FOLD_COUNT = 10
_MIN_SINGLE_FOLD_FRACTION = 0.05
_MAX_SINGLE_FOLD_FRACTION = 0.1
_TARGET_POSITIVE_COUNT = 60_000
_TARGET_NEGATIVE_COUNT = 100_000  # fewer positives get more negatives each, to approach this
_MIN_NEGATIVES_PER_POSITIVE = 4
_MAX_NEGATIVES_PER_POSITIVE = 20
_SAMPLING_TASK_COUNT = 16
_MAX_BATCH_PAIRS = 1 << 15

# Each of these is combined with the seed to give an independent random stream.
_SOURCE_STREAM = 1
_NON_EDGE_STREAM = 2
_THINNING_STREAM = 3

# Returns the factors, and any auxiliary ones, of the graph without a fold's edges.
type FoldFitter = Callable[[EdgeFold], list[LowRankFactors]]


@dataclass(frozen=True)
class TrainingSet:
    """Held-out edges and sampled non-edges. The last axis of each array is the example."""

    pair_keys: np.ndarray  # from `encode_pair_keys`
    is_edge: np.ndarray
    features: np.ndarray  # the network's input
    path_feature_rows: slice  # the rows of `features` that describe the paths between a pair
    offsets: np.ndarray  # the log odds that the sampling adds
    has_every_edge: bool
    is_masked_copy: np.ndarray  # of an earlier example, with its reverse edge treated as unobserved

    def select(self, selection: np.ndarray | slice) -> TrainingSet:
        """Return the examples that an index array, a boolean mask or a slice selects."""
        return replace(
            self,
            pair_keys=self.pair_keys[selection],
            is_edge=self.is_edge[selection],
            features=self.features[:, selection],
            offsets=self.offsets[selection],
            has_every_edge=False,
            is_masked_copy=self.is_masked_copy[selection],
        )

    def drop_masked_copies(self) -> TrainingSet:
        return self.select(~self.is_masked_copy)


class _CountedPairs(NamedTuple):
    pairs: NodePairs
    counts: np.ndarray  # the result of `PathFeatures.count_paths`


class _FeatureBatch(NamedTuple):
    pairs: NodePairs
    is_fitted_edge: np.ndarray


def build_training_set(
    context: ExecutionContext,
    graph: Graph,
    paths: PathFeatures,
    low_rank: LowRankFactors | FoldFitter,
    seed: int,
) -> TrainingSet:
    """Hold out edges, sample non-edges, and compute the features of both.

    If `low_rank` is the factors of the whole graph, nothing is refitted. As an approximation, each
    edge's contribution is then removed from the factors of its two endpoints.
    """
    folds = _choose_folds(graph, seed)
    held_out = replace(folds[0], stop=max(fold.stop for fold in folds))  # the union of the folds
    has_every_edge = len(folds) > 1
    sampler, sources = _plan_sampling(graph, paths, held_out, has_every_edge)
    task = partial(_sample_pairs, sampler, paths, held_out)
    source_batches = np.array_split(sources, _SAMPLING_TASK_COUNT)
    sample = _concatenate_samples(context.map_tasks(task, enumerate(source_batches)))
    original_count = len(sample.pairs.sources)
    sample = _concatenate_samples([sample, _copy_with_masked_reverse(sampler, sample, seed)])

    pairs, counts = sample
    is_edge = counts[LINKED] > 0
    path_group = paths.compute_features(counts, pairs.sources, pairs.targets)
    low_rank_group = _compute_held_out_features(context, low_rank, folds, pairs, is_edge)
    return TrainingSet(
        features=stack_features(graph.kind, counts, low_rank_group, path_group),
        path_feature_rows=get_path_feature_rows(low_rank_group, path_group),
        offsets=np.log(held_out.stop / sampler.compute_rates(counts)).astype(np.float32),
        pair_keys=encode_pair_keys(graph.kind, pairs.sources, pairs.targets),
        is_edge=is_edge,
        has_every_edge=has_every_edge,
        is_masked_copy=np.arange(len(is_edge)) >= original_count,
    )


def _choose_folds(graph: Graph, seed: int) -> list[EdgeFold]:
    unordered = graph.has_one_id_space  # a reverse edge in the low-rank fit would leak the label
    if graph.n_edges <= _MAX_CROSS_VALIDATED_EDGES:
        return split_edge_folds(_FOLD_COUNT, unordered=unordered, seed=seed)
    fraction = 2 * _TARGET_POSITIVE_COUNT / graph.n_edges
    fraction = min(max(fraction, _MIN_SINGLE_FOLD_FRACTION), _MAX_SINGLE_FOLD_FRACTION)
    return split_edge_folds(1, unordered=unordered, seed=seed, fold_fraction=fraction)


def _plan_sampling(
    graph: Graph, paths: PathFeatures, held_out: EdgeFold, uses_every_source: bool
) -> tuple[NonEdgeSampler, np.ndarray]:
    """Return the sampler of non-edges, and the sources of all the examples."""
    matrix = graph.matrices.source
    held_out_count = sum(matrix.block_entry_counts) * held_out.stop
    source_fraction = 1.0
    if not uses_every_source:
        source_fraction = min(1.0, _TARGET_POSITIVE_COUNT / held_out_count)
    negative_ratio = _TARGET_NEGATIVE_COUNT / (held_out_count * source_fraction)
    negative_ratio = min(negative_ratio, _MAX_NEGATIVES_PER_POSITIVE)
    draws_per_edge = held_out.stop * max(_MIN_NEGATIVES_PER_POSITIVE, negative_ratio)
    sampler = NonEdgeSampler(
        paths.adjacency, graph.kind, matrix.column_count, matrix.mean_degree, draws_per_edge
    )
    sources = sample_sources(
        graph, source_fraction * matrix.row_count, [held_out.seed, _SOURCE_STREAM]
    )
    return sampler, sources


def _sample_pairs(
    sampler: NonEdgeSampler,
    paths: PathFeatures,
    held_out: EdgeFold,
    indexed_batch: tuple[int, np.ndarray],
) -> _CountedPairs:
    """Return the held-out edges and a sample of the non-edges of one batch of sources."""
    batch_index, sources = indexed_batch
    edges = sampler.read_edges(sources)
    edges = edges.select(held_out.contains_pairs(edges.sources, edges.targets))
    rng = np.random.default_rng([held_out.seed, _NON_EDGE_STREAM, batch_index])
    pairs = concatenate_pairs([edges, sampler.draw_pairs(sources, rng)])
    order = np.argsort(pairs.sources, kind="stable")
    pairs = pairs.select(order)
    counts = paths.count_paths(pairs.sources, pairs.targets)
    is_held_out_edge = order < len(edges.sources)
    is_kept = is_held_out_edge == (counts[LINKED] > 0)  # drops the drawn pairs that are edges
    return _CountedPairs(pairs.select(is_kept), counts[:, is_kept])


def _concatenate_samples(samples: Sequence[_CountedPairs]) -> _CountedPairs:
    pairs = concatenate_pairs([sample.pairs for sample in samples])
    return _CountedPairs(pairs, np.hstack([sample.counts for sample in samples]))


def _copy_with_masked_reverse(
    sampler: NonEdgeSampler, sample: _CountedPairs, seed: int
) -> _CountedPairs:
    """Return the pairs that have a reverse edge, with the counts that they would have without it.

    Both directions of a missing link may be unobserved. Without these copies, a network trained on
    a reciprocal graph would predict that a pair without a reverse edge is never linked.
    """
    indices = np.flatnonzero(sample.counts[REVERSED])
    counts = sample.counts[:, indices]
    masked_counts = mask_reverse_edges(counts)
    # Non-edges with a reverse edge are drawn more often, so their copies are thinned.
    rate_ratios = sampler.compute_rates(masked_counts) / sampler.compute_rates(counts)
    keep_probabilities = np.where(counts[LINKED] > 0, 1, rate_ratios)
    rng = np.random.default_rng([seed, _THINNING_STREAM])
    is_kept = rng.random(len(indices)) < keep_probabilities
    return _CountedPairs(sample.pairs.select(indices[is_kept]), masked_counts[:, is_kept])


def _compute_held_out_features(
    context: ExecutionContext,
    low_rank: LowRankFactors | FoldFitter,
    folds: list[EdgeFold],
    pairs: NodePairs,
    is_edge: np.ndarray,
) -> FeatureGroup:
    """Return the low-rank features of each pair, from the factors of the pair's fold."""
    pair_count = len(is_edge)
    features: FeatureGroup | None = None
    for finished_count, fold in enumerate(folds, start=1):
        if len(folds) > 1:
            indices = np.flatnonzero(fold.contains_pairs(pairs.sources, pairs.targets))
        else:  # the non-edges outside a single fold use its factors too
            indices = np.arange(pair_count)
        is_refitted = not isinstance(low_rank, LowRankFactors)
        all_factors = [low_rank] if isinstance(low_rank, LowRankFactors) else low_rank(fold)
        index_batches = np.array_split(indices, len(indices) // _MAX_BATCH_PAIRS + 1)
        batches = [
            _FeatureBatch(pairs.select(batch), is_edge[batch] & (not is_refitted))
            for batch in index_batches
        ]
        groups = context.map_tasks(partial(_compute_batch_features, all_factors), batches)
        for batch_indices, group in zip(index_batches, groups, strict=True):
            if features is None:
                features = _allocate_like(group, pair_count)
            for feature, values in zip(
                features.list_features(), group.list_features(), strict=True
            ):
                feature[batch_indices] = values
        if is_refitted:
            context.progress.report(StepFinished(finished_count, len(folds)))
    assert features is not None
    return features


def _compute_batch_features(
    all_factors: list[LowRankFactors], batch: _FeatureBatch
) -> FeatureGroup:
    sources, targets = batch.pairs
    return compute_low_rank_features(all_factors, sources, targets, batch.is_fitted_edge)


def _allocate_like(group: FeatureGroup, pair_count: int) -> FeatureGroup:
    """Return an uninitialized group with the features of `group`, for `pair_count` pairs."""
    return FeatureGroup._make(
        [np.empty(pair_count, np.float32) for _ in features] for features in group
    )
