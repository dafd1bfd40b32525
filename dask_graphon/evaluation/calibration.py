"""A fitted model's calibration on its own graph, with each edge scored as if it were unobserved."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dask_graphon.estimators.base import GraphEstimator, get_fitted_model
from dask_graphon.evaluation.link_metrics import create_features_and_sampler
from dask_graphon.evaluation.pair_metrics import CalibrationTable, tabulate_calibration
from dask_graphon.graph.csr_rows import sample_sources
from dask_graphon.graph.row_partitioning import split_batches
from dask_graphon.kernels.path_features import LINKED
from dask_graphon.link.features import PathFeatures
from dask_graphon.link.negative_sampling import NonEdgeSampler
from dask_graphon.runtime.context import create_context
from dask_graphon.scoring.protocols import LinkScorer

_SAMPLED_SOURCES = 2000
_SAMPLED_PAIRS = 100_000
_TASK_COUNT = 4


class _WeightedPairs(NamedTuple):
    probabilities: np.ndarray
    weights: np.ndarray  # how many pairs of the graph each one represents
    is_edge: np.ndarray


def compute_self_calibration(estimator: GraphEstimator[Any, LinkScorer]) -> CalibrationTable:
    """Return a table like the `calibration` of `evaluate`, without fitting again.

    It is optimistic if the model has overfitted.
    """
    scorer = get_fitted_model(estimator).scorer
    context = create_context(estimator.memory)
    sources = sample_sources(scorer.graph, _SAMPLED_SOURCES, seed=0)
    path_features, sampler = create_features_and_sampler(
        context, scorer, len(sources), _SAMPLED_PAIRS
    )
    score_batch = partial(_score_batch, scorer, path_features, sampler)
    batches = context.map_tasks(score_batch, split_batches(sources, _TASK_COUNT))
    pairs = _WeightedPairs(*map(np.concatenate, zip(*batches, strict=True)))
    expected_counts = pairs.weights * pairs.probabilities
    return tabulate_calibration(pairs.probabilities, expected_counts, pairs.is_edge)


def _score_batch(
    scorer: LinkScorer, path_features: PathFeatures, sampler: NonEdgeSampler, sources: np.ndarray
) -> _WeightedPairs:
    """Score every edge of sorted `sources`, and an importance sample of their non-edges."""
    edge_sources, edge_targets = sampler.read_edges(sources)
    sampled_sources, sampled_targets = sampler.draw_pairs(
        sources, np.random.default_rng(sources[0])
    )
    order = np.argsort(sampled_sources, kind="stable")
    sampled_sources = sampled_sources[order]
    sampled_targets = sampled_targets[order]
    features = path_features.count_paths(sampled_sources, sampled_targets)
    edge_scores = scorer.score_as_unobserved(edge_sources, edge_targets, are_edges=True)
    sampled_scores = scorer.score_as_unobserved(sampled_sources, sampled_targets, are_edges=False)
    probabilities = scorer.to_probabilities(np.r_[edge_scores, sampled_scores])
    # A sampled pair that is an edge has weight 0, because every edge is already counted once.
    sampled_weights = (1 - features[LINKED]) / sampler.compute_rates(features)
    return _WeightedPairs(
        probabilities=probabilities.astype(float),
        weights=np.r_[np.ones(len(edge_scores)), sampled_weights],
        is_edge=np.arange(len(probabilities)) < len(edge_scores),
    )
