"""Queries on a saved USVT model, each compared with a baseline."""

import itertools
import subprocess
import sys
from typing import NamedTuple

import numpy as np
lazy import faiss

import dask_graphon as dg
from benchmarking.measurement import measure_best_seconds

_TOP_COUNT = 10
_FAISS_QUERY_COUNT = 8192
_PAIR_COUNT = 10_000_000
_PAIR_BATCH_COUNT = 100
_SINGLE_QUERY_CALLS = 10_000
_QUERY_NODE_INDICES = [3, -5]
_BLOCK_SIZE = 4096
_BLOCKS_PER_AXIS = 4


class Comparison(NamedTuple):
    name: str
    seconds: float
    baseline_name: str
    baseline_seconds: float


def _load_model_and_vectors(model_path):
    """Return the model, and the source and target vectors whose products are its scores."""
    model = dg.load(model_path)
    target_vectors = model.embedding_.compute()
    source_vectors = target_vectors * np.sign(model.eigenvalues_).astype(np.float32)
    return model, source_vectors, target_vectors


def compare_top_links(model_path):
    """Compare `top_links` with faiss, whose time is extrapolated from a sample of the nodes.

    Only `top_links` is timed while it builds its index, excludes known edges and looks up ids.
    """
    model, source_vectors, target_vectors = _load_model_and_vectors(model_path)
    dg.USVT().fit(dg.BlockModel(500).edges()).top_links().compute()  # Compile the kernels.
    seconds = measure_best_seconds(lambda: model.top_links(_TOP_COUNT).compute(), repeat_count=1)

    index = faiss.IndexFlatIP(target_vectors.shape[1])
    index.add(target_vectors)
    sample = np.random.default_rng(0).permutation(source_vectors)[:_FAISS_QUERY_COUNT]
    sample_seconds = measure_best_seconds(lambda: index.search(sample, _TOP_COUNT), repeat_count=1)
    faiss_seconds = sample_seconds * len(source_vectors) / len(sample)
    return Comparison("top 10 of every node", seconds, "faiss", faiss_seconds)


def compare_pair_batch(model_path):
    """Compare `predict_proba`, which takes ids, with NumPy, which takes node indices."""
    model, source_vectors, target_vectors = _load_model_and_vectors(model_path)
    index_pairs = np.random.default_rng(0).integers(len(target_vectors), size=(_PAIR_COUNT, 2))
    id_pairs = model.nodes_[index_pairs]

    def score_with_numpy():
        return [
            np.einsum("ij,ij->i", source_vectors[sources], target_vectors[targets])
            for sources, targets in np.array_split(index_pairs.T, _PAIR_BATCH_COUNT, axis=1)
        ]

    seconds = measure_best_seconds(lambda: model.predict_proba(id_pairs), repeat_count=2)
    numpy_seconds = measure_best_seconds(score_with_numpy, repeat_count=2)
    return Comparison("10M pairs", seconds, "NumPy", numpy_seconds)


def compare_single_pair(model_path):
    model, source_vectors, target_vectors = _load_model_and_vectors(model_path)
    source_index, target_index = _QUERY_NODE_INDICES
    source_id, target_id = model.nodes_[_QUERY_NODE_INDICES].tolist()
    numpy_seconds = measure_best_seconds(
        lambda: float(source_vectors[source_index] @ target_vectors[target_index]),
        call_count=_SINGLE_QUERY_CALLS,
    )
    seconds = measure_best_seconds(
        lambda: model.probability(source_id, target_id), call_count=_SINGLE_QUERY_CALLS
    )
    return Comparison("one pair, warm", seconds, "NumPy", numpy_seconds)


def _time_interpreter(*arguments):
    command = [sys.executable, *arguments]
    return measure_best_seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def compare_query_command(model_path):
    node_ids = map(str, dg.load(model_path).nodes_[_QUERY_NODE_INDICES])
    seconds = _time_interpreter("-m", "dask_graphon", "query", model_path, *node_ids)
    import_seconds = _time_interpreter("-c", "import dask.array")
    return Comparison("query command", seconds, "import dask.array", import_seconds)


def compare_matrix_blocks(model_path):
    model, source_vectors, target_vectors = _load_model_and_vectors(model_path)
    size = _BLOCKS_PER_AXIS * _BLOCK_SIZE
    submatrix = model.probability_matrix()[:size, :size]
    blocks = [slice(start, start + _BLOCK_SIZE) for start in range(0, len(submatrix), _BLOCK_SIZE)]

    def compute_max_with_numpy():
        return max(
            (source_vectors[rows] @ target_vectors[columns].T).clip(0, 1).max()
            for rows, columns in itertools.product(blocks, blocks)
        )

    seconds = measure_best_seconds(submatrix.max().compute)
    numpy_seconds = measure_best_seconds(compute_max_with_numpy)
    return Comparison("matrix blocks", seconds, "NumPy", numpy_seconds)


COMPARISONS = [
    compare_top_links,
    compare_pair_batch,
    compare_single_pair,
    compare_query_command,
    compare_matrix_blocks,
]
