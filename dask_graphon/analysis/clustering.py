"""Sampling embedding rows, and clustering such a sample in memory."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from dask_graphon.scoring.factors import NodeFactors


def sample_rows(nodes: NodeFactors, count: int, seed: int = 0) -> np.ndarray:
    """Return the factors of up to `count` distinct random nodes."""
    rng = np.random.default_rng(seed)
    indices = rng.choice(len(nodes), min(count, len(nodes)), replace=False, shuffle=False)
    return nodes.factors.take(np.sort(indices))


def fit_centroids(
    points: np.ndarray, count: int, seed: int, run_count: int = 1, max_iterations: int = 300
) -> np.ndarray:
    """Return up to `count` centroids by k-means, each of which is nearest to some point."""
    kmeans = KMeans(count, n_init=run_count, max_iter=max_iterations, random_state=seed)
    # Points that differ only by rounding leave some clusters empty, which is expected here.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kmeans.fit(points)
    centroids: np.ndarray = kmeans.cluster_centers_[np.unique(kmeans.labels_)]
    return centroids
