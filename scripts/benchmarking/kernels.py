"""The throughput of the main kernels on one core, compared with the machine's peak.

No public function runs a kernel alone, so this module uses internal ones.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

import dask_graphon as dg
from benchmarking.measurement import measure_best_seconds
from dask_graphon.graph.row_partitioning import add_matrix_product
from dask_graphon.ingest.id_encoding import IdEncoder
from dask_graphon.kernels import edges, pairs, search, spmm
from dask_graphon.runtime.process import limit_blas_threads
from dask_graphon.storage.zarr_array import allocate_aligned

_PANEL_WIDTH = 16
_ITEM_COUNT = 1 << 22  # keys, pairs or ids in one call
_RADIX_BITS = 11
_TEXT_ID_LENGTH = 36
_LEAF_COUNT = 512
_QUERY_COUNT = 2048

# These are the bytes that a kernel must read and write for one item.
_CACHE_LINE_BYTES = 64
_BYTES_PER_ENTRY = 4 + _CACHE_LINE_BYTES  # a column index and a panel row
_BYTES_PER_KEY = 3 * 8  # two reads and a write
_BYTES_PER_PAIR = 2 * (8 + _CACHE_LINE_BYTES) + 4  # two indices, two rows and a score
_BYTES_PER_TEXT_ID = _TEXT_ID_LENGTH + 12 + 2 * _CACHE_LINE_BYTES  # with its offset and its code


class Throughput(NamedTuple):
    name: str
    rate: float  # bytes or floating-point operations per second
    peak_rate: float
    unit: str  # of the rates over 1e9


def _measure_peak_bandwidth():
    vector = np.ones(1 << 26)
    with limit_blas_threads():
        return vector.nbytes / measure_best_seconds(lambda: vector @ vector)


def _measure_peak_flops(rng):
    matrix = rng.random((2048, 2048), np.float32)
    with limit_blas_threads():
        return 2 * len(matrix) ** 3 / measure_best_seconds(lambda: matrix @ matrix)


def _measure_search_flops(rank, rng):
    """Time only the arithmetic: the bounds prune nothing, and no score enters a heap."""
    leaves = rng.random((_LEAF_COUNT, rank, search.LEAF_SIZE), np.float32)
    bounds = np.full((_LEAF_COUNT, 4), 1e6, np.float32)
    targets = np.zeros((_LEAF_COUNT, search.LEAF_SIZE), int)
    cones = search.Cones(np.array([0, _LEAF_COUNT]), bounds, leaves, targets)

    vectors = rng.random((_QUERY_COUNT, rank), np.float32)
    indices = np.arange(_QUERY_COUNT)
    queries = search.Queries(vectors, indices, indices, np.ones(_QUERY_COUNT, np.float32))

    heap_scores = np.empty((_QUERY_COUNT, 1), np.float32)
    heap_pairs = np.empty((_QUERY_COUNT, 1), int)
    min_scores = np.full(_QUERY_COUNT, 1e3, np.float32)
    heaps = search.Heaps(heap_scores, heap_pairs, np.zeros(_QUERY_COUNT, int), min_scores)

    empty_offsets = np.zeros(_QUERY_COUNT + 1, int)
    exclusions = search.Exclusions(empty_offsets, np.zeros(0, np.uint32), 0, 1, False)
    projections = np.ones((1, _QUERY_COUNT), np.float32)
    seconds = measure_best_seconds(
        lambda: search.scan_cones(queries, indices, projections, cones, exclusions, heaps)
    )
    return 2 * leaves.size * _QUERY_COUNT / seconds


def _allocate_panel(row_count):
    panel = allocate_aligned((row_count, _PANEL_WIDTH))
    panel[:] = 1
    return panel


def _measure_product_bandwidth(matrix, kernel, output_count):
    panel = _allocate_panel(matrix.row_count)
    outputs = [_allocate_panel(matrix.row_count) for _ in range(output_count)]
    multiply = partial(add_matrix_product, kernel, matrix, matrix.blocks, panel, *outputs)
    return _BYTES_PER_ENTRY * sum(matrix.block_entry_counts) / measure_best_seconds(multiply)


def _measure_sort_bandwidth(rng):
    keys, output = rng.integers(1 << 33, size=(2, _ITEM_COUNT))
    sort_keys = partial(edges.sort_by_digit, keys, None, 0, _RADIX_BITS, output, output)
    return _BYTES_PER_KEY * _ITEM_COUNT / measure_best_seconds(sort_keys)


def _measure_pair_bandwidth(node_count, rng):
    panel = _allocate_panel(node_count)
    sources, targets = rng.integers(node_count, size=(2, _ITEM_COUNT))
    signs = np.ones(_PANEL_WIDTH)
    scores = np.empty(_ITEM_COUNT, np.float32)
    score_pairs = partial(pairs.score_pairs, panel, sources, panel, targets, signs, scores)
    return _BYTES_PER_PAIR * _ITEM_COUNT / measure_best_seconds(score_pairs)


def _measure_encoding_bandwidth(node_count, rng):
    ids = [str(index).zfill(_TEXT_ID_LENGTH) for index in range(node_count)]
    distinct_ids = pa.array(ids, pa.large_string())
    encoder = IdEncoder()
    encoder.add(distinct_ids)
    sampled_ids = distinct_ids.take(rng.integers(node_count, size=_ITEM_COUNT))
    return _BYTES_PER_TEXT_ID * _ITEM_COUNT / measure_best_seconds(lambda: encoder.add(sampled_ids))


def measure_kernels(workload):
    """Return the `Throughput` of each kernel."""
    rng = np.random.default_rng(0)
    matrix = dg.read_edges(workload.edges_path).matrices[0]
    peak_bandwidth = _measure_peak_bandwidth()
    peak_flops = _measure_peak_flops(rng)
    bandwidths = {
        "product, 16 vectors": _measure_product_bandwidth(matrix, spmm.add_panel_product, 1),
        "product, 32 packed": _measure_product_bandwidth(matrix, spmm.add_packed_product, 2),
        "radix pass": _measure_sort_bandwidth(rng),
        "pair scores": _measure_pair_bandwidth(matrix.row_count, rng),
        "text ids": _measure_encoding_bandwidth(matrix.row_count, rng),
    }
    results = [Throughput(name, rate, peak_bandwidth, "GB/s") for name, rate in bandwidths.items()]
    for rank in (16, 128):
        flops = _measure_search_flops(rank, rng)
        results.append(Throughput(f"search, rank {rank}", flops, peak_flops, "GFLOP/s"))
    return results
