"""Fitting the link function, so that the probabilities of all pairs sum to the number of edges.

Clipping negative scores at 0 adds mass. Subtracting a constant first restores the sum and keeps
the order of the pairs. The sum is estimated from pairs drawn in proportion to their rows' norms.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import brentq

from dask_graphon.graph.row_partitioning import split_row_batches, split_row_ranges
from dask_graphon.kinds import BySide
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import LowRankFactors, NodeFactors
from dask_graphon.spectral.link_function import LinkFunction
from dask_graphon.storage.manifest import LinkFunctionParameters

_SAMPLED_ROWS = 1 << 14  # of each side
_GROUP_ROWS = 4  # sampled sources are paired with targets in groups of this size
_PAIRING_ROUNDS = (1, 4, 16)
_TOLERANCE = 0.004  # of the sum: a smaller error is not corrected, and bounds the standard error
# The probability of a score of 0, relative to the mean, rises with the mass that clipping adds.
_MIN_TAIL_LEVEL = 0.003
_MAX_TAIL_LEVEL = 0.1
_SEEDS = BySide(0, 1)


@dataclass(frozen=True)
class _RowSample:
    """Rows of one side's factors, each with the number of rows that it stands for."""

    node_indices: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    column_sums: np.ndarray  # of all the rows


@dataclass(frozen=True)
class _ScoreSample:
    scores: np.ndarray
    weights: np.ndarray  # the number of pairs that each score stands for
    exact_sum: float  # of the scores of all pairs

    def estimate_sum(self, link: LinkFunction) -> float:
        """Return the sum of all probabilities. Only their difference from the scores is sampled."""
        return self.exact_sum + float(self.weights @ (link.apply(self.scores) - self.scores))

    def estimate_standard_error(self, link: LinkFunction) -> float:
        terms = self.weights * (link.apply(self.scores) - self.scores)
        return float(terms.std() * math.sqrt(len(terms)))


def fit_link_function(
    context: ExecutionContext, factors: LowRankFactors, expected_sum: float | None
) -> LinkFunctionParameters:
    """Return the link function whose values over all ordered pairs sum to `expected_sum`.

    Without `expected_sum`, they keep the sum of the scores.
    """
    clipping = LinkFunction(math.inf if factors.graph.weighted else 1.0)
    row_samples = BySide.build(
        factors.sides.sides, lambda side: _sample_rows(context, factors.sides[side], _SEEDS[side])
    )
    exact_sum = _sum_scores(context, factors, row_samples)
    expected_sum = exact_sum if expected_sum is None else expected_sum
    if not expected_sum > 0:
        return LinkFunctionParameters(shift=0.0, tail_width=0.0)
    for round_count in _PAIRING_ROUNDS:
        sample = _sample_scores(factors, row_samples, exact_sum, round_count)
        if sample.estimate_standard_error(clipping) < _TOLERANCE / 2 * expected_sum:
            break
    link = _solve_shift(sample, clipping.ceiling, expected_sum, _count_pairs(factors))
    return LinkFunctionParameters(link.shift, link.tail_width)


def _count_pairs(factors: LowRankFactors) -> int:
    source_count = len(factors.sides.source)
    self_loop_count = source_count if factors.graph.has_one_id_space else 0
    return source_count * len(factors.sides.target) - self_loop_count


def _solve_shift(
    sample: _ScoreSample, ceiling: float, expected_sum: float, pair_count: int
) -> LinkFunction:
    expected_sum = min(expected_sum, ceiling * pair_count)
    mean = expected_sum / pair_count
    clipped_fraction = -float(sample.weights @ sample.scores.clip(max=0)) / expected_sum
    value_at_zero = mean * float(np.clip(clipped_fraction / 2, _MIN_TAIL_LEVEL, _MAX_TAIL_LEVEL))

    def make_link(shift: float) -> LinkFunction:
        tail_width = value_at_zero + math.sqrt(value_at_zero * (value_at_zero + max(shift, 0)))
        return LinkFunction(ceiling, shift, tail_width)

    error = sample.estimate_sum(make_link(0.0)) / expected_sum - 1
    if abs(error) <= _TOLERANCE:
        return make_link(0.0)
    target_sum = expected_sum * (1 + math.copysign(_TOLERANCE, error))

    def compute_excess(shift: float) -> float:
        return sample.estimate_sum(make_link(shift)) - target_sum

    bound = math.copysign(mean, error)
    max_shift = 2 * float(abs(sample.scores).max()) + 2 * mean
    while compute_excess(bound) * error > 0:
        if abs(bound) > max_shift:  # the sum has stopped changing
            return make_link(bound)
        bound *= 4
    return make_link(brentq(compute_excess, 0.0, bound, xtol=1e-4 * mean))


def _sample_rows(context: ExecutionContext, nodes: NodeFactors, seed: int) -> _RowSample:
    samples = context.map_tasks(
        partial(_sample_row_range, nodes, seed), split_row_ranges(len(nodes))
    )
    return _concatenate_samples([sample for batch_samples in samples for sample in batch_samples])


def _concatenate_samples(samples: list[_RowSample]) -> _RowSample:
    return _RowSample(
        np.concatenate([sample.node_indices for sample in samples]),
        np.concatenate([sample.rows for sample in samples]),
        np.concatenate([sample.weights for sample in samples]),
        np.sum([sample.column_sums for sample in samples], axis=0),
    )


def _sample_row_range(nodes: NodeFactors, seed: int, row_range: slice) -> list[_RowSample]:
    """Draw each batch's quota systematically, so that every long row is included."""
    samples = []
    for batch in split_row_batches(row_range, 16 * nodes.factors.shape[1]):
        rows = nodes.factors[batch]
        norms = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))
        # Rows near zero still have the tail's probability, so every row can be drawn.
        rates = norms + 0.1 * norms.mean() + 1e-30
        count = math.ceil(_SAMPLED_ROWS * len(rows) / len(nodes))
        spacing = rates.sum() / count
        offset = np.random.default_rng([seed, batch.start]).random()
        drawn = np.searchsorted(rates.cumsum(), (np.arange(count) + offset) * spacing).clip(
            max=len(rows) - 1
        )
        column_sums = rows.sum(axis=0, dtype=float)
        samples.append(
            _RowSample(batch.start + drawn, rows[drawn], spacing / rates[drawn], column_sums)
        )
    return samples


def _sum_scores(
    context: ExecutionContext, factors: LowRankFactors, samples: BySide[_RowSample]
) -> float:
    total = float(samples.source.column_sums * factors.signs @ samples.target.column_sums)
    if factors.graph.has_one_id_space:
        total -= sum(
            context.map_tasks(
                partial(_sum_diagonal, factors), split_row_ranges(len(factors.sides.source))
            )
        )
    return total


def _read_rows(batch: slice, nodes: NodeFactors) -> np.ndarray:
    return nodes.factors[batch]


def _sum_diagonal(factors: LowRankFactors, row_range: slice) -> float:
    total = 0.0
    for batch in split_row_batches(row_range, 16 * len(factors.signs)):
        rows = factors.sides.map(partial(_read_rows, batch))
        total += float(np.einsum("ij,ij->j", rows.source, rows.target, dtype=float) @ factors.signs)
    return total


def _sample_scores(
    factors: LowRankFactors, samples: BySide[_RowSample], exact_sum: float, round_count: int
) -> _ScoreSample:
    """Score random groups of sampled sources against random groups of sampled targets."""
    sources = samples.source
    targets = samples.target
    rng = np.random.default_rng(0)
    group_shape = (_SAMPLED_ROWS // _GROUP_ROWS, _GROUP_ROWS)
    scores = []
    weights = []
    for _ in range(round_count):
        source_groups = rng.permutation(len(sources.rows))[:_SAMPLED_ROWS].reshape(group_shape)
        target_groups = rng.permutation(len(targets.rows))[:_SAMPLED_ROWS].reshape(group_shape)
        signed_rows = sources.rows[source_groups] * factors.signs.astype(np.float32)
        scores.append(signed_rows @ targets.rows[target_groups].mT)
        pair_weights = (
            sources.weights[source_groups][:, :, None] * targets.weights[target_groups][:, None, :]
        )
        if factors.graph.has_one_id_space:
            source_indices = sources.node_indices[source_groups][:, :, None]
            pair_weights[source_indices == targets.node_indices[target_groups][:, None, :]] = 0
        weights.append(pair_weights)
    all_weights = np.ravel(weights)
    all_weights *= _count_pairs(factors) / all_weights.sum()
    return _ScoreSample(np.ravel(scores).astype(float), all_weights, exact_sum)
