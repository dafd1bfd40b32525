"""For each label, a bilinear form of the embeddings of a pair's endpoints.

Its value, the affinity, estimates how much more probable an edge with that label is between those
two nodes than between two random ones.
"""

import numpy as np

from dask_graphon.graph.graph import Graph
from dask_graphon.kinds import GraphKind
from dask_graphon.label.edge_sample import LabeledEdges
from dask_graphon.scoring.factors import open_node_factors
from dask_graphon.storage.manifest import ArrayName
from dask_graphon.storage.zarr_array import ZarrGroup

_MAX_EDGES = 300_000
_BATCH_EDGES = 1 << 15
_MIN_RIDGE_PENALTY = 0.002
_RIDGE_PRIOR_EDGES = 10  # raises the penalty if there are few edges


def write_affinity_forms(graph: Graph, group: ZarrGroup, edges: LabeledEdges) -> None:
    """Fit the forms to `edges` by ridge regression on the factors in `group`, and store them."""
    sides = open_node_factors(graph, group)
    edges = edges.subsample(_MAX_EDGES)
    width = sides.source.factors.shape[1] + 1
    gram_matrices = np.zeros((2, width, width))  # of the sources, and of the targets
    cross_products = np.zeros((len(graph.classes), width, width))
    for batch in edges.split(len(edges) // _BATCH_EDGES + 1):
        pairs = batch.get_pairs()
        sources = _append_intercept(sides.source.factors.take(pairs.source))
        targets = _append_intercept(sides.target.factors.take(pairs.target))
        gram_matrices += [sources.T @ sources, targets.T @ targets]
        for class_index in np.unique(batch.classes):
            has_class = batch.classes == class_index
            cross_products[class_index] += sources[has_class].T @ targets[has_class]
    if graph.kind is GraphKind.UNDIRECTED:
        gram_matrices[:] = gram_matrices.mean(axis=0)
        cross_products = (cross_products + cross_products.transpose(0, 2, 1)) / 2
    edge_count = max(len(edges), 1)
    penalty = (_MIN_RIDGE_PENALTY + _RIDGE_PRIOR_EDGES / edge_count) * np.eye(width)
    source_inverse, target_inverse = np.linalg.inv(gram_matrices / edge_count + penalty)
    forms = source_inverse @ cross_products @ target_inverse / edge_count
    group.write(ArrayName.LABEL_AFFINITIES, forms.astype(np.float32))


def compute_affinities(
    forms: np.ndarray, source_factors: np.ndarray, target_factors: np.ndarray
) -> np.ndarray:
    """Return the non-negative (classes, pairs) affinities."""
    sources = _append_intercept(source_factors)
    targets = _append_intercept(target_factors)
    affinities = np.array([np.einsum("ij,ij->i", sources @ form, targets) for form in forms])
    return affinities.clip(0)


def _append_intercept(factors: np.ndarray) -> np.ndarray:
    return np.pad(factors, ((0, 0), (0, 1)), constant_values=1)
