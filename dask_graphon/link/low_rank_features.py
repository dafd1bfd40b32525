"""The features of the link network that come from low-rank factors.

They are inner products over groups of the factors' columns. Their order is part of the stored
format (see docs/format.md).
"""

from collections.abc import Sequence

import numpy as np

from dask_graphon.kernels.pairs import compute_weighted_products
from dask_graphon.kernels.simd import LANES
from dask_graphon.kinds import GraphKind
from dask_graphon.link.features import FeatureGroup
from dask_graphon.scoring.factors import LowRankFactors

SCORE_FEATURE = 0  # the row of the network's input that holds the low-rank score, on a log scale

# The column groups, as `_build_group_masks` orders them.
_DEGREE_GROUP = 0
_POSITIVE_GROUP = 1  # the other components with positive eigenvalues
_LEADING_GROUP_SIZES = (12, 40)  # the next two groups are prefixes of the positive group
_NEGATIVE_GROUP = 4  # only undirected graphs have negative eigenvalues

_PRODUCT_COUNT = 3  # source with target, source with itself, and target with itself
_SCORE_SCALE = 20  # the scale of the score is logarithmic above density / _SCORE_SCALE
_RELATIVE_SCORE_SCALE = 3
_RATIO_SMOOTHING = 0.01
_COSINE_SMOOTHING = 1e-4
_SMOOTHED_MAX_COSINE = 1.001  # keeps the log of the cosine distance finite


def compute_low_rank_features(
    all_factors: Sequence[LowRankFactors],
    sources: np.ndarray,
    targets: np.ndarray,
    is_fitted_edge: np.ndarray,
) -> FeatureGroup:
    """Return the features of pairs of node indices under each of `all_factors` in turn.

    Where `is_fitted_edge` is true, the edge's contribution is first removed from the factors.
    """
    features = FeatureGroup([], [], [])
    for factors in all_factors:
        products, source_norms, target_norms = _compute_group_products(
            factors, sources, targets, is_fitted_edge
        )
        features.pair.extend(
            _compute_pair_features(factors.graph.kind, products, source_norms, target_norms)
        )
        features.source.append(_compute_log_norm_ratios(source_norms))
        features.target.append(_compute_log_norm_ratios(target_norms))
    return features


def recover_low_rank_scores(features: np.ndarray, density: float) -> np.ndarray:
    """Return the low-rank scores from which the network's input `features` was computed."""
    scores: np.ndarray = np.sinh(features[SCORE_FEATURE].astype(float)) * density / _SCORE_SCALE
    return scores


def _compute_group_products(
    factors: LowRankFactors, sources: np.ndarray, targets: np.ndarray, is_fitted_edge: np.ndarray
) -> np.ndarray:
    """Return the inner products, and the squared norms of the sources and of the targets.

    The shape is (3, column groups, pairs), and the unit is the graph's density.
    """
    masks = _build_group_masks(factors)
    products = np.empty((_PRODUCT_COUNT, len(masks), len(sources)), np.float32)
    source_table, source_rows = factors.sides.source.factors.gather(sources)
    target_table, target_rows = factors.sides.target.factors.gather(targets)
    compute_weighted_products(source_table, source_rows, target_table, target_rows, masks, products)
    edges = np.flatnonzero(is_fitted_edge)
    if len(edges):
        tables = factors.remove_edge_contributions(sources[edges], targets[edges])
        rows = np.arange(len(edges))
        edge_products = np.empty((_PRODUCT_COUNT, len(masks), len(edges)), np.float32)
        compute_weighted_products(tables.source, rows, tables.target, rows, masks, edge_products)
        products[..., edges] = edge_products
    products /= np.float32(factors.density)
    return products


def _build_group_masks(factors: LowRankFactors) -> np.ndarray:
    """Return a row for each column group, with 1 in the group's columns and 0 in the others."""
    signs = np.pad(factors.signs, (0, -len(factors.signs) % LANES))
    column_indices = np.arange(len(signs))
    is_degree_term = column_indices == 0
    is_positive = (signs > 0) & (column_indices > 0)
    positive_counts = is_positive.cumsum()
    masks = [is_degree_term, is_positive]
    masks += [is_positive & (positive_counts <= size) for size in _LEADING_GROUP_SIZES]
    if factors.graph.kind is GraphKind.UNDIRECTED:
        masks.append(signs < 0)
    return np.array(masks, np.float32)


def _compute_pair_features(
    kind: GraphKind, products: np.ndarray, source_norms: np.ndarray, target_norms: np.ndarray
) -> list[np.ndarray]:
    scores = products[_DEGREE_GROUP] + products[_POSITIVE_GROUP]
    if kind is GraphKind.UNDIRECTED:
        scores -= products[_NEGATIVE_GROUP]
    # Factors near zero, as for a node without edges, have no direction. Smoothing gives them a
    # cosine near zero. The degree term is a single column, so it has no cosine.
    groups = slice(_POSITIVE_GROUP, None)
    cosines = products[groups] / np.sqrt(
        (source_norms[groups] + _COSINE_SMOOTHING) * (target_norms[groups] + _COSINE_SMOOTHING)
    )
    positive_cosines, *other_cosines = cosines
    return [
        np.arcsinh(_SCORE_SCALE * scores),
        np.arcsinh(_RELATIVE_SCORE_SCALE * scores / (products[_DEGREE_GROUP] + _RATIO_SMOOTHING)),
        positive_cosines,
        *other_cosines,
        np.log(_SMOOTHED_MAX_COSINE - positive_cosines.clip(max=1)),
    ]


def _compute_log_norm_ratios(squared_norms: np.ndarray) -> np.ndarray:
    """Return the size of each node's positive components relative to its degree term."""
    positive_norms = squared_norms[_POSITIVE_GROUP] + _RATIO_SMOOTHING
    degree_norms = squared_norms[_DEGREE_GROUP] + _RATIO_SMOOTHING
    log_ratios: np.ndarray = np.log(positive_norms / degree_norms)
    return log_ratios
