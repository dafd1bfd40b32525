"""Random labeled graphs with known label distributions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

BLOCK_COUNT = 3
EDGE_PROBABILITY = 0.2


class LabeledGraph(NamedTuple):
    edges: pd.DataFrame
    distributions: np.ndarray  # (sources, targets, labels)


def sample_labeled_graph(kind, labels=("a", "b", "c"), node_count=300, strength=0.7, seed=0):
    """Return uniformly random edges whose labels depend on the blocks of their endpoints."""
    rng = np.random.default_rng(seed)
    source_blocks = rng.integers(BLOCK_COUNT, size=node_count)
    if kind == "undirected":
        target_blocks = source_blocks
        is_excluded = np.tri(node_count, dtype=bool)
    else:
        target_blocks = rng.integers(BLOCK_COUNT, size=node_count)
        is_excluded = np.eye(node_count, dtype=bool)
    preferred_classes = (source_blocks[:, None] + target_blocks) % len(labels)
    distributions = (1 - strength) / len(labels) + strength * np.eye(len(labels))[preferred_classes]
    is_edge = (rng.random((node_count, node_count)) < EDGE_PROBABILITY) & ~is_excluded
    quantiles = rng.random((node_count, node_count, 1))
    classes = np.count_nonzero(quantiles > distributions.cumsum(axis=2), axis=2)
    classes = classes.clip(max=len(labels) - 1)
    rows = [(u, v, labels[classes[u, v]]) for u, v in np.argwhere(is_edge)]
    return LabeledGraph(pd.DataFrame(rows, columns=["src", "dst", "label"]), distributions)
