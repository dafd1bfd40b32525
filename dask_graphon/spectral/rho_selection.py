"""Choosing the sparsity level rho of the universal threshold, by the error on held-out pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dask_graphon.graph.csr_rows import read_rows, sample_sources
from dask_graphon.graph.graph import Graph, GraphHandle
from dask_graphon.graph.holdout import EdgeFold, remove_edge_fold, split_edge_folds
from dask_graphon.graph.row_partitioning import split_batches
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kinds import GraphKind
from dask_graphon.linalg.shrinkage import SHRINKAGES
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import LowRankFactors
from dask_graphon.storage.manifest import USVTMetadata
from dask_graphon.storage.store import StoreGroup

_THRESHOLD_MARGIN = 1.005  # gives 2.01 * sqrt(n * rho) for a square matrix
_HELD_OUT_FRACTION = 0.1
_MAX_FOLDS = 5
_MULTI_FOLD_EDGES = 100_000  # smaller graphs get more folds, to about this many edges in all
_CANDIDATE_COUNT = 60
_SAMPLED_EDGES = 2_000_000
_SAMPLED_PAIRS = 3_000_000
_TASK_COUNT = 32


def compute_universal_threshold(graph: Graph, rho: float | np.ndarray) -> np.ndarray:
    matrix = graph.matrices.source
    root_sum = np.sqrt(matrix.row_count) + np.sqrt(matrix.column_count)
    return np.asarray(_THRESHOLD_MARGIN * np.sqrt(rho) * root_sum)


def choose_rho(
    context: ExecutionContext,
    graph: Graph,
    fit_hard_threshold: Callable[[Graph, float], StoreGroup[USVTMetadata]],
    shrinkage: str,
    seed: int,
) -> float:
    """Return the rho whose threshold gives the lowest squared error on held-out pairs.

    Each fold needs one fit, at the lowest candidate, since the others only drop components.
    """
    candidates = _list_candidates(context, graph)
    training_fraction = 1 - _HELD_OUT_FRACTION
    thresholds = compute_universal_threshold(graph, training_fraction * candidates)
    sources = sample_sources(graph, _SAMPLED_EDGES / graph.matrices.source.mean_degree, seed)
    source_batches = split_batches(sources, _TASK_COUNT)
    errors = np.zeros(len(candidates))
    for fold in _list_folds(graph, seed):
        training_graph = remove_edge_fold(context, graph, fold)
        if not training_graph.n_edges:
            continue
        model = fit_hard_threshold(training_graph, thresholds[0])
        magnitudes = np.abs(model.metadata.eigenvalues)[:, None]
        weights = SHRINKAGES[shrinkage](magnitudes, thresholds[None], 0)
        gains = np.where(magnitudes >= thresholds, weights, 0) / magnitudes / training_fraction
        factors = LowRankFactors.from_metadata(training_graph, model.group, model.metadata)
        task = _FoldErrorTask(GraphHandle(graph.stored), factors, fold, gains, len(sources))
        errors += np.sum(context.map_tasks(task.compute_errors, source_batches), axis=0)
    best_indices = np.flatnonzero(errors == errors.min())
    return float(candidates[best_indices[len(best_indices) // 2]])


def _list_folds(graph: Graph, seed: int) -> list[EdgeFold]:
    fold_count = min(max(_MULTI_FOLD_EDGES // graph.n_edges, 1), _MAX_FOLDS)
    is_unordered = graph.kind is GraphKind.UNDIRECTED
    return split_edge_folds(
        fold_count, unordered=is_unordered, seed=seed, fold_fraction=_HELD_OUT_FRACTION
    )


def _list_candidates(context: ExecutionContext, graph: Graph) -> np.ndarray:
    """The lowest is the mean squared entry, where the threshold meets the edge of the noise."""
    matrix = graph.matrices.source
    block_sums = context.map_tasks(partial(_sum_squared_entries, matrix), matrix.blocks)
    lowest = sum(block_sums) * graph.weight_unit**2 / (matrix.row_count * matrix.column_count)
    highest = max(1, 100 * lowest) if graph.weighted else 1
    return np.geomspace(lowest, highest, _CANDIDATE_COUNT)


def _sum_squared_entries(matrix: TiledMatrix, block: int) -> float:
    _, _, squared_sums = matrix.compute_row_sums(range(block, block + 1))
    return float(squared_sums.sum())


@dataclass(frozen=True)
class _FoldErrorTask:
    graph: Graph
    factors: LowRankFactors  # fitted without the fold
    fold: EdgeFold
    gains: np.ndarray  # (components, candidates)
    source_count: int  # of all tasks

    def compute_errors(self, sources: np.ndarray) -> np.ndarray:
        """Return each candidate's squared error on these sources' held-out pairs, less a constant.

        That is sum(estimate ** 2) over all pairs, less 2 * sum(value * estimate) over the edges.
        """
        edges = read_rows(self.graph.matrices.source, sources)
        edge_sources = sources[edges.row_indices]
        edge_targets = edges.indices.astype(np.int64)
        is_held_out = self._is_held_out(edge_sources, edge_targets)
        edge_estimates = self._estimate(edge_sources[is_held_out], edge_targets[is_held_out])
        values = np.ones(len(edge_estimates))
        if self.graph.weighted:
            values = edges.values[is_held_out] * self.graph.weight_unit
        errors: np.ndarray = self._sum_squared_estimates(sources) - 2 * values @ edge_estimates
        return errors

    def _sum_squared_estimates(self, sources: np.ndarray) -> np.ndarray:
        target_count = self.graph.matrices.source.column_count
        pair_count = len(sources) * target_count
        sample_size = min(pair_count, _SAMPLED_PAIRS * len(sources) // self.source_count + 1)
        rng = np.random.default_rng([self.fold.seed, sources[0]])
        pair_indices = (
            np.arange(pair_count)
            if sample_size == pair_count
            else rng.integers(pair_count, size=sample_size)
        )
        rows, targets = np.divmod(pair_indices, target_count)
        is_held_out = self._is_held_out(sources[rows], targets)
        estimates = self._estimate(sources[rows][is_held_out], targets[is_held_out])
        sums: np.ndarray = (estimates**2).sum(axis=0) * pair_count / sample_size
        return sums

    def _is_held_out(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        is_held_out = self.fold.contains_pairs(sources, targets)
        if self.graph.has_one_id_space:
            is_held_out &= sources != targets
        return is_held_out

    def _estimate(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return (pairs, candidates) clipped estimates."""
        sides = self.factors.sides
        products = sides.source.factors.take(sources) * sides.target.factors.take(targets)
        terms = (products * self.factors.signs)[:, : len(self.gains)]
        estimates: np.ndarray = (terms @ self.gains).clip(0, np.inf if self.graph.weighted else 1)
        return estimates
