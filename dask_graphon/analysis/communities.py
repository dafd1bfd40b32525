"""Communities: k-means on the directions of the embedding's rows."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from sklearn.metrics import pairwise_distances_argmin
lazy from dask_ml.cluster import KMeans as DaskKMeans  # slow to import

from dask_graphon.analysis.clustering import fit_centroids, sample_rows
from dask_graphon.errors import check_integer
from dask_graphon.graph.row_partitioning import split_row_batches
from dask_graphon.kinds import Side
from dask_graphon.query.lazy_arrays import create_embedding_array
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.process import limit_blas_threads
from dask_graphon.scoring.factors import LowRankFactors, NodeFactors
from dask_graphon.spectral.leading import write_leading_components

MAX_COMMUNITIES = 1000
_SAMPLED_ROWS_PER_COMMUNITY = 100
_MIN_SAMPLED_ROWS = 5000
_MAX_SAMPLE_RUNS = 10
_SAMPLE_RUN_BUDGET = 160  # the number of runs times the number of communities
_REFINEMENT_ITERATIONS = 10
_MAX_LEADING_RANK = 64
_DIRECTION_DECIMALS = 4  # directions that agree to this precision differ only by rounding


@dataclass(frozen=True)
class Communities:
    """Each node belongs to the community whose centroid is nearest to its direction."""

    nodes: NodeFactors
    has_degree_term: bool
    centroids: np.ndarray

    def read_tables(self, row_range: slice) -> Iterator[pa.Table]:
        """Yield the columns node and community for a range of nodes."""
        row_bytes = 16 * self.centroids.shape[1] + self.nodes.index.max_id_bytes
        for rows in split_row_batches(row_range, row_bytes):
            directions = _compute_directions(self.nodes.factors[rows], self.has_degree_term)
            ids = self.nodes.index.take(np.arange(rows.start, rows.stop))
            communities = pairwise_distances_argmin(directions, self.centroids)
            yield pa.table({"node": ids, "community": communities})


def find_communities(
    context: ExecutionContext, factors: LowRankFactors, side: Side, count: int | None, seed: int
) -> Communities:
    """Return `count` communities, by default as many as the model has components.

    A model of low rank has few distinct directions: only two at rank 2. If they are too few for
    `count`, the leading components are used, including those under the noise floor.
    """
    nodes = factors.sides[side]
    max_count = min(MAX_COMMUNITIES, len(nodes))
    if count is None:
        with context.track_stage("Finding communities"):
            return _cluster_nodes(factors, side, min(nodes.factors.shape[1], max_count), seed)
    count = check_integer("The number of communities", count, 1, max_count)
    with context.track_stage("Finding communities"):
        communities = _cluster_nodes(factors, side, count, seed)
        if len(communities.centroids) < count:
            leading_factors = _compute_leading_factors(context, factors, count, seed)
            communities = _cluster_nodes(leading_factors, side, count, seed)
    if len(communities.centroids) < count:
        message = (
            f"n_communities={count}, but the embedding separates the nodes into only "
            f"{len(communities.centroids)}. The nodes within each have the same direction."
        )
        warnings.warn(message, stacklevel=3)
    return communities


def _compute_leading_factors(
    context: ExecutionContext, factors: LowRankFactors, rank: int, seed: int
) -> LowRankFactors:
    graph = factors.graph
    group = context.scratch.create_group("communities")
    with limit_blas_threads():
        leading = write_leading_components(
            context, graph, group, min(rank, _MAX_LEADING_RANK), seed
        )
    return LowRankFactors.open(graph, group, leading.eigenvalues.tolist(), has_degree_term=True)


def _cluster_nodes(factors: LowRankFactors, side: Side, count: int, seed: int) -> Communities:
    """Return up to `count` communities. dask-ml refines the best of several runs on a sample."""
    nodes = factors.sides[side]
    compute_directions = partial(_compute_directions, has_degree_term=factors.has_degree_term)
    sample_size = max(_SAMPLED_ROWS_PER_COMMUNITY * count, _MIN_SAMPLED_ROWS)
    sample = compute_directions(sample_rows(nodes, sample_size, seed))
    distinct_directions = np.unique(sample.round(_DIRECTION_DECIMALS), axis=0)
    if len(distinct_directions) <= count or count == 1:
        return Communities(nodes, factors.has_degree_term, distinct_directions[:count])

    run_count = min(max(_SAMPLE_RUN_BUDGET // count, 1), _MAX_SAMPLE_RUNS)
    initial_centroids = fit_centroids(sample, count, seed, run_count)
    embedding = create_embedding_array(nodes, nodes.factors.shape[1])
    directions = embedding.map_blocks(
        compute_directions, chunks=(embedding.chunks[0], sample.shape[1:]), meta=sample[:0, :0]
    )
    kmeans = DaskKMeans(
        len(initial_centroids),
        init=initial_centroids,
        max_iter=_REFINEMENT_ITERATIONS,
        tol=1e-3 * count,
    )
    centroids = kmeans.fit(directions).cluster_centers_
    # Centroids that differ only by rounding can be nearest to no node.
    occupied_indices = np.unique(pairwise_distances_argmin(sample, centroids))
    return Communities(nodes, factors.has_degree_term, centroids[occupied_indices])


def _compute_directions(rows: np.ndarray, has_degree_term: bool) -> np.ndarray:
    """Return unit rows without the degree term, so that the degree does not affect the result."""
    if has_degree_term and rows.shape[1] > 1:
        rows = rows[:, 1:]
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    directions: np.ndarray = rows / np.maximum(norms, np.float32(1e-20))
    return directions
