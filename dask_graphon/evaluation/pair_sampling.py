"""The task that draws pairs for a batch of sources, and scores them by the model and baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from dask_graphon.evaluation.baselines import DegreeProduct, ResourceAllocation
from dask_graphon.evaluation.pair_metrics import PairRole
from dask_graphon.evaluation.splits import Split
from dask_graphon.graph.csr_rows import CsrRows, read_rows
from dask_graphon.kernels.path_features import LINKED, REVERSED
from dask_graphon.link.features import PathFeatures
from dask_graphon.link.negative_sampling import NonEdgeSampler
from dask_graphon.scoring.protocols import LinkScorer

_MIN_UNIFORM_PAIRS = 50_000  # over all batches


class ScoredPairs(NamedTuple):
    """Arrays with one element for each sampled pair."""

    roles: np.ndarray  # `PairRole` values
    importance_weights: np.ndarray
    model_probabilities: np.ndarray
    degree_probabilities: np.ndarray
    allocation_scores: np.ndarray


@dataclass(frozen=True)
class BatchResult:
    """The scored pairs of a batch of sources, and the data for ranking their test edges."""

    pairs: ScoredPairs
    tested_sources: np.ndarray  # the sources that have test edges
    test_targets: list[np.ndarray]  # of each tested source
    allocation_top_lists: list[np.ndarray]  # of each tested source

    @classmethod
    def concatenate_batches(cls, batches: Sequence[BatchResult]) -> BatchResult:
        columns = zip(*(batch.pairs for batch in batches), strict=True)
        return cls(
            ScoredPairs(*map(np.concatenate, columns)),
            np.concatenate([batch.tested_sources for batch in batches]),
            [targets for batch in batches for targets in batch.test_targets],
            [targets for batch in batches for targets in batch.allocation_top_lists],
        )


class _SampledPairs(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    roles: np.ndarray

    def select_pairs(self, selection: np.ndarray) -> _SampledPairs:
        return _SampledPairs(*(column[selection] for column in self))


@dataclass(frozen=True)
class BatchScorer:
    """Scores batches of sources. It holds handles and no data, so it is cheap to send to tasks."""

    split: Split
    scorer: LinkScorer
    path_features: PathFeatures
    sampler: NonEdgeSampler
    degree_product: DegreeProduct
    resource_allocation: ResourceAllocation
    source_count: int  # over all batches
    k: int
    seed: int

    def score_batch(self, sources: np.ndarray) -> BatchResult:
        """Score the test edges of sorted `sources`, and a sample of their non-edges."""
        test_edges = self.split.read_test_edges(sources)
        pairs = self._score_sample(sources, test_edges)
        tested_sources = sources[np.diff(test_edges.indptr) > 0]
        if not len(tested_sources):
            return BatchResult(pairs, tested_sources, [], [])
        test_targets = [targets for targets in test_edges.split() if len(targets)]
        excluded = read_excluded_targets(self.split, tested_sources)
        top_lists = self.resource_allocation.select_top_targets(tested_sources, excluded, self.k)
        return BatchResult(pairs, tested_sources, test_targets, top_lists)

    def _score_sample(self, sources: np.ndarray, test_edges: CsrRows) -> ScoredPairs:
        pairs = self._draw_pairs(sources, test_edges)
        features = self.path_features.count_paths(pairs.sources, pairs.targets)
        # A pair that was drawn as a non-edge may turn out to be a training edge or a test edge.
        row_indices = np.searchsorted(sources, pairs.sources)
        is_test_edge = test_edges.contains_entries(row_indices, pairs.targets)
        is_non_edge = ~(is_test_edge | self._mark_excluded_pairs(pairs, features))
        is_kept = (pairs.roles == PairRole.TEST_EDGE) | is_non_edge
        pairs = pairs.select_pairs(is_kept)
        features = features[:, is_kept]
        scores = self.scorer.score_pairs(pairs.sources, pairs.targets)
        # The metrics sum many of these values, so they use float64.
        return ScoredPairs(
            roles=pairs.roles,
            importance_weights=(1 / self.sampler.compute_rates(features)).astype(float),
            model_probabilities=self.scorer.to_probabilities(scores).astype(float),
            degree_probabilities=self.degree_product.score_features(features).astype(float),
            allocation_scores=self.resource_allocation.score_features(features).astype(float),
        )

    def _draw_pairs(self, sources: np.ndarray, test_edges: CsrRows) -> _SampledPairs:
        """Return the test edges and both kinds of random pairs, sorted by source."""
        rng = np.random.default_rng([self.seed, sources[0]])
        min_uniform_count = _MIN_UNIFORM_PAIRS * len(sources) // self.source_count
        uniform_count = max(len(test_edges.indices), min_uniform_count)
        target_count = self.split.train.matrices.source.column_count
        uniform_sources = rng.choice(sources, uniform_count)
        uniform_targets = rng.integers(target_count, size=uniform_count)
        importance_sources, importance_targets = self.sampler.draw_pairs(sources, rng)

        sources_by_role = [sources[test_edges.row_indices], uniform_sources, importance_sources]
        targets_by_role = [test_edges.indices, uniform_targets, importance_targets]
        pairs = _SampledPairs(
            np.concatenate(sources_by_role, dtype=np.int64),
            np.concatenate(targets_by_role, dtype=np.int64),
            np.repeat(list(PairRole), [len(indices) for indices in sources_by_role]),
        )
        return pairs.select_pairs(np.argsort(pairs.sources, kind="stable"))

    def _mark_excluded_pairs(self, pairs: _SampledPairs, features: np.ndarray) -> np.ndarray:
        """Return whether `read_excluded_targets` would list each pair, without reading rows."""
        is_excluded: np.ndarray = features[LINKED] > 0
        if self.split.holds_out_reverse:
            is_excluded |= features[REVERSED] > 0
        if self.split.train.has_one_id_space:
            is_excluded |= pairs.sources == pairs.targets
        return is_excluded


def read_excluded_targets(split: Split, sources: np.ndarray) -> CsrRows:
    """Return the targets of each source that cannot be test edges.

    They are its training edges, itself, and any reversed training edges that the split keeps.
    """
    graph = split.train
    excluded_rows = [read_rows(graph.matrices.source, sources)]
    if split.holds_out_reverse:
        excluded_rows.append(read_rows(graph.matrices.target, sources))
    if graph.has_one_id_space:
        excluded_rows.append(CsrRows.from_entries(len(sources), np.arange(len(sources)), sources))
    return reduce(CsrRows.merge_rows, excluded_rows)
