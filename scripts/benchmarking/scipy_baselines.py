"""Tuned SciPy implementations that dask-graphon is compared with."""

import time
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh, svds

_EIGSH_TOLERANCE = 1e-2
_SVDS_TOLERANCE = 0.1  # svds passes its square to eigsh, so the two tolerances are equivalent.
_PATHS_PER_BATCH = 20_000_000
_TOP_COUNT = 10


@dataclass(frozen=True)
class TruncatedSVD:
    text_ids: pa.Array | None  # None if the ids are integers, which serve as indices
    values: np.ndarray
    source_vectors: np.ndarray
    target_vectors: np.ndarray
    is_bipartite: bool

    def predict_proba(self, pairs):
        sources = self._find_indices(pairs["src"])
        targets = self._find_indices(pairs["dst"])
        source_rows = self.source_vectors[sources] * self.values
        probabilities = np.einsum("ij,ij->i", source_rows, self.target_vectors[targets]).clip(0, 1)
        if not self.is_bipartite:
            probabilities[sources == targets] = 0
        return probabilities

    def _find_indices(self, ids):
        indices = ids if self.text_ids is None else pc.index_in(ids, self.text_ids)
        return indices.to_numpy()


def _read_adjacency(edges_path, workload):
    """Return a float32 CSR matrix and any text ids. Inputs are freed early to lower the peak."""
    table = pq.read_table(edges_path)
    edge_count = len(table)
    endpoints = pa.chunked_array(table["src"].chunks + table["dst"].chunks)
    text_ids = None
    if pa.types.is_integer(endpoints.type):
        indices = endpoints.cast(pa.int32()).to_numpy()
    else:
        endpoints = endpoints.dictionary_encode()
        text_ids = endpoints.chunks[-1].dictionary
        indices = np.concatenate([chunk.indices for chunk in endpoints.chunks])
    if workload.weight_column:
        weights = table[workload.weight_column].to_numpy().astype(np.float32)
    else:
        weights = np.ones(edge_count, np.float32)
    del table, endpoints
    if workload.kind == "undirected":
        entries = (np.tile(weights, 2), (indices, np.roll(indices, edge_count)))
    else:
        entries = (weights, np.split(indices, 2))
    return sp.csr_array(entries), text_ids


def _compute_scales(degrees):
    return (1 / np.sqrt(degrees + degrees.mean())).astype(np.float32)


def fit_truncated_svd(edges_path, rank, workload):
    """Scale the adjacency matrix by its degrees, and decompose it with a loose tolerance."""
    matrix, text_ids = _read_adjacency(edges_path, workload)
    is_symmetric = workload.kind == "undirected"
    source_degrees = np.diff(matrix.indptr)
    source_scales = _compute_scales(source_degrees)
    target_scales = source_scales if is_symmetric else _compute_scales(np.bincount(matrix.indices))
    matrix.data *= np.repeat(source_scales, source_degrees) * target_scales[matrix.indices]
    if is_symmetric:
        values, eigenvectors = eigsh(matrix, rank, tol=_EIGSH_TOLERANCE)
        source_vectors = eigenvectors / source_scales[:, None]
        target_vectors = source_vectors
    else:
        left_vectors, values, right_vectors = svds(matrix, rank, tol=_SVDS_TOLERANCE)
        source_vectors = left_vectors / source_scales[:, None]
        target_vectors = right_vectors.T / target_scales[:, None]
    is_bipartite = workload.kind == "bipartite"
    return TruncatedSVD(text_ids, values, source_vectors, target_vectors, is_bipartite)


def time_resource_allocation(workload):
    """Return the seconds to find every node's top 10 new links by resource allocation."""
    table = pq.read_table(workload.edges_path)
    sources = np.concatenate([table["src"], table["dst"]])
    targets = np.roll(sources, len(table))
    matrix = sp.csr_array((np.ones(len(sources), np.float32), (sources, targets)))

    start_time = time.perf_counter()
    degrees = np.diff(matrix.indptr)
    transition_matrix = sp.diags_array(1 / np.maximum(degrees, 1), dtype=np.float32) @ matrix
    batch_indices = (matrix @ degrees.astype(float)).cumsum() // _PATHS_PER_BATCH
    batch_starts = np.flatnonzero(np.diff(batch_indices)) + 1
    top_targets = []
    for rows in np.split(np.arange(len(degrees)), batch_starts):
        scores = matrix[rows] @ transition_matrix
        self_loops = sp.eye_array(len(rows), len(degrees), k=rows[0], dtype=np.float32)
        scores -= scores * (matrix[rows] + self_loops)
        for start, stop in pairwise(scores.indptr):
            if stop - start > _TOP_COUNT:
                order = np.argpartition(-scores.data[start:stop], _TOP_COUNT)
                top_targets.append(scores.indices[start:stop][order[:_TOP_COUNT]])
    return time.perf_counter() - start_time
