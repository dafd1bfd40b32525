"""Binary min-heaps of fixed capacity, which keep the items with the highest scores.

A set of heaps is two arrays of shape (heaps, capacity), `scores` and `items`, with one heap to a
row. Column 0 holds a heap's lowest score.
"""

import numpy as np

from dask_graphon.kernels.jit import kernel


@kernel
def _sift_down(
    scores: np.ndarray, items: np.ndarray, heap: int, slot: int, score: float, item: int
) -> None:
    """Overwrite `slot` with `item`, and move it down until no child has a lower score."""
    capacity = scores.shape[1]
    while 2 * slot + 1 < capacity:
        child = 2 * slot + 1
        sibling = min(child + 1, capacity - 1)
        child += int(scores[heap, sibling] < scores[heap, child])
        if scores[heap, child] >= score:
            break
        scores[heap, slot] = scores[heap, child]
        items[heap, slot] = items[heap, child]
        slot = child
    scores[heap, slot] = score
    items[heap, slot] = item


@kernel
def replace_minimum(
    scores: np.ndarray, items: np.ndarray, heap: int, score: float, item: int
) -> None:
    """Replace the lowest-scoring item of row `heap` with `item`."""
    # A literal 0 would make Numba compile a second specialization.
    _sift_down(scores, items, heap, np.int64(0), score, item)  # type: ignore[arg-type]


@kernel
def build_heap(scores: np.ndarray, items: np.ndarray, heap: int) -> None:
    """Put the full row `heap` in heap order."""
    for slot in range(scores.shape[1] // 2 - 1, -1, -1):
        _sift_down(scores, items, heap, slot, scores[heap, slot], items[heap, slot])
