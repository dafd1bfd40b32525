"""The input of the link network, and the features that come from paths and degrees.

A feature is an array with one value for each pair. No feature uses the pair's own edge. Features
are computed in `FeatureGroup`s, and `stack_features` joins the groups into the network's input.

The order of the features is part of the stored format (see docs/format.md). A new path feature goes
in `_compute_pair_features` if it describes the pair, or `_compute_endpoint_features` if it
describes one node. Stored networks were trained without it, so it needs a change of format.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.kernels import path_features as columns
from dask_graphon.kinds import GraphKind
from dask_graphon.storage.zarr_array import ZarrArray

_KERNEL_KINDS = {
    GraphKind.UNDIRECTED: columns.UNDIRECTED,
    GraphKind.DIRECTED: columns.DIRECTED,
    GraphKind.BIPARTITE: columns.BIPARTITE,
}
_WORKSPACE_WIDTH = 2

_TWO_STEP_SUMS = [columns.SQRT_ALLOCATION, columns.RESOURCE_ALLOCATION]
_THREE_STEP_SUMS = [columns.THREE_STEP_SIMILARITY, columns.THREE_STEP_ALLOCATION]
# These change when the source and the target are swapped, so undirected graphs omit them.
_ASYMMETRIC_SUMS = [columns.THREE_STEP_MIXED, columns.THREE_STEP_SQUARED, columns.THREE_STEP_MAX]
_DIRECTION_COMBINATION_COUNT = 4
_DIRECTED_SUMS = [
    columns.THREE_STEP_FORWARD,
    *range(columns.DIRECTED_ALLOCATION, columns.DIRECTED_ALLOCATION + _DIRECTION_COMBINATION_COUNT),
]
_PATH_SUM_COLUMNS = {
    GraphKind.UNDIRECTED: _TWO_STEP_SUMS + _THREE_STEP_SUMS,
    GraphKind.DIRECTED: _TWO_STEP_SUMS + _THREE_STEP_SUMS + _ASYMMETRIC_SUMS + _DIRECTED_SUMS,
    GraphKind.BIPARTITE: _THREE_STEP_SUMS + _ASYMMETRIC_SUMS,
}
# Paths never use an edge between the pair, so a reverse edge affects only these degrees.
_REVERSE_EDGE_DEGREES = [
    columns.SOURCE_DEGREE,
    columns.SOURCE_IN_DEGREE,
    columns.TARGET_DEGREE,
    columns.TARGET_OUT_DEGREE,
]

_PATH_SUM_LOG_THRESHOLD = 1e-5  # the scale of a path sum is logarithmic above this value
_NEIGHBOR_WEIGHT_SMOOTHING = 0.01


class FeatureGroup(NamedTuple):
    """The features of a batch of pairs that come from one kind of data."""

    pair: list[np.ndarray]
    source: list[np.ndarray]
    target: list[np.ndarray]  # the same features as `source`, for the other endpoint

    def list_features(self) -> list[np.ndarray]:
        return [*self.pair, *self.source, *self.target]


class _EndpointColumns(NamedTuple):
    """The kernel's columns that describe one endpoint of a pair."""

    degree: int
    out_degree: int
    in_degree: int
    neighbor_weight: int


_SOURCE_COLUMNS = _EndpointColumns(
    columns.SOURCE_DEGREE,
    columns.SOURCE_OUT_DEGREE,
    columns.SOURCE_IN_DEGREE,
    columns.SOURCE_NEIGHBOR_WEIGHT,
)
_TARGET_COLUMNS = _EndpointColumns(
    columns.TARGET_DEGREE,
    columns.TARGET_OUT_DEGREE,
    columns.TARGET_IN_DEGREE,
    columns.TARGET_NEIGHBOR_WEIGHT,
)


@dataclass(frozen=True)
class PathFeatures:
    """Counts the paths between pairs of nodes, and converts the counts to features."""

    adjacency: AdjacencyList
    kind: GraphKind
    triangle_counts: ZarrArray | None = None  # the number of triangles at each node

    def count_paths(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return the path counts and degrees of pairs of node indices, sorted by source.

        The result has a column for each pair. `kernels.path_features` names its rows.
        """
        adjacency = self.adjacency
        counts = np.zeros((len(sources), columns.FEATURE_COUNT), np.float32)
        node_numbers = np.column_stack([sources, targets + adjacency.target_offset])
        for rows, neighborhood in adjacency.iterate_neighborhoods(node_numbers, sources):
            workspace = np.zeros((len(neighborhood.nodes), _WORKSPACE_WIDTH), np.int64)
            local_sources, local_targets = neighborhood.to_local(node_numbers[rows]).T.copy()
            columns.compute_path_features(
                local_sources,
                local_targets,
                neighborhood.nodes,
                neighborhood.entries,
                neighborhood.inverse_sqrt_degrees,
                adjacency.max_intermediate_degree,
                _KERNEL_KINDS[self.kind],
                workspace,
                counts[rows],
            )
        return counts.T

    def compute_features(
        self, counts: np.ndarray, sources: np.ndarray, targets: np.ndarray
    ) -> FeatureGroup:
        """Return the features of pairs of node indices, given their `count_paths` result."""
        return FeatureGroup(
            self._compute_pair_features(counts),
            self._compute_endpoint_features(counts, _SOURCE_COLUMNS, sources),
            self._compute_endpoint_features(counts, _TARGET_COLUMNS, targets),
        )

    def _compute_pair_features(self, counts: np.ndarray) -> list[np.ndarray]:
        path_sums = counts[_PATH_SUM_COLUMNS[self.kind]]
        log_path_sums = np.log1p(path_sums * (1 / _PATH_SUM_LOG_THRESHOLD))
        has_three_step_path = np.sign(counts[columns.THREE_STEP_SIMILARITY])
        features = [*log_path_sums, has_three_step_path]
        if self.kind is not GraphKind.BIPARTITE:
            features += _compute_common_neighbor_features(counts)
        if self.kind is GraphKind.DIRECTED:
            features.append(counts[columns.REVERSED])
        return features

    def _compute_endpoint_features(
        self, counts: np.ndarray, endpoint: _EndpointColumns, node_indices: np.ndarray
    ) -> list[np.ndarray]:
        degrees = counts[endpoint.degree]
        features = [
            np.log1p(degrees),
            1 / (1 + degrees),
            np.log(counts[endpoint.neighbor_weight] + _NEIGHBOR_WEIGHT_SMOOTHING),
        ]
        if self.kind is GraphKind.DIRECTED:
            out_degrees = counts[endpoint.out_degree]
            in_degrees = counts[endpoint.in_degree]
            features += [
                np.log1p(out_degrees),
                np.log1p(in_degrees),
                1 / (1 + out_degrees),
                1 / (1 + in_degrees),
            ]
        if self.triangle_counts is not None:
            triangle_counts = self.triangle_counts.take(node_indices)
            features.append(np.sqrt(_compute_clustering(counts, degrees, triangle_counts)))
        return features


def _compute_common_neighbor_features(counts: np.ndarray) -> list[np.ndarray]:
    common_counts = counts[columns.COMMON_NEIGHBORS]
    source_degrees = counts[columns.SOURCE_DEGREE]
    target_degrees = counts[columns.TARGET_DEGREE]
    min_degrees = np.minimum(source_degrees, target_degrees)
    union_sizes = source_degrees + target_degrees - common_counts
    has_common_neighbor = np.sign(common_counts)
    overlap_coefficients = common_counts / np.maximum(min_degrees, 1)
    jaccard_indices = common_counts / np.maximum(union_sizes, 1)
    return [
        np.log1p(common_counts),
        has_common_neighbor,
        overlap_coefficients,
        np.sqrt(jaccard_indices),
    ]


def _compute_clustering(
    counts: np.ndarray, degrees: np.ndarray, triangle_counts: np.ndarray
) -> np.ndarray:
    """Return the clustering coefficient of one endpoint, without the pair's own edge."""
    # That edge closes a triangle with each common neighbor, unless a reverse edge closes it too.
    removed_counts = (
        counts[columns.COMMON_NEIGHBORS] * counts[columns.LINKED] * (1 - counts[columns.REVERSED])
    )
    neighbor_pair_counts = np.maximum(degrees * (degrees - 1) / 2, 1)
    coefficients: np.ndarray = (triangle_counts - removed_counts) / neighbor_pair_counts
    return coefficients


def mask_reverse_edges(counts: np.ndarray) -> np.ndarray:
    """Return the counts that directed pairs would have without an edge from target to source."""
    masked_counts = counts.copy()
    masked_counts[_REVERSE_EDGE_DEGREES] -= counts[columns.REVERSED]
    masked_counts[columns.REVERSED] = 0
    return masked_counts


def stack_features(
    kind: GraphKind, counts: np.ndarray, low_rank: FeatureGroup, paths: FeatureGroup
) -> np.ndarray:
    """Return the network's input, with a row for each feature and a column for each pair."""
    source_features = np.array(low_rank.source + paths.source, np.float32)
    target_features = np.array(low_rank.target + paths.target, np.float32)
    if kind is GraphKind.UNDIRECTED:
        # Sums, and differences signed by degree, do not depend on the order of the endpoints.
        signs = np.sign(counts[columns.SOURCE_DEGREE] - counts[columns.TARGET_DEGREE])
        differences = (source_features - target_features) * signs
        source_features += target_features
        target_features = differences
    rows = [*low_rank.pair, *paths.pair, source_features, target_features]
    return np.vstack(rows, dtype=np.float32)


def get_path_feature_rows(low_rank: FeatureGroup, paths: FeatureGroup) -> slice:
    """Return the rows of the result of `stack_features` that hold `paths.pair`."""
    start = len(low_rank.pair)
    return slice(start, start + len(paths.pair))
