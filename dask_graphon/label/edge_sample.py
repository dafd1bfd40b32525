"""A sample of a graph's labeled edges, which is small enough to hold in memory."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.graph.csr_rows import sample_sources
from dask_graphon.graph.graph import Graph
from dask_graphon.kernels.adjacency import DIRECTION_BITS
from dask_graphon.kinds import BySide
from dask_graphon.runtime.context import ExecutionContext

_SAMPLED_EDGES = 3_000_000
_TASK_COUNT = 16
_RANDOM_STREAM = 1  # separates this sample from others with the same seed


@dataclass(frozen=True)
class LabeledEdges:
    """Node indices and class indices, as int32 to save memory."""

    sources: np.ndarray
    targets: np.ndarray
    classes: np.ndarray

    def __len__(self) -> int:
        return len(self.classes)

    def get_pairs(self) -> BySide[np.ndarray]:
        """Return the node indices as int64."""
        return BySide(self.sources.astype(np.int64), self.targets.astype(np.int64))

    def select(self, key: np.ndarray | slice) -> LabeledEdges:
        return LabeledEdges(self.sources[key], self.targets[key], self.classes[key])

    def subsample(self, max_count: int) -> LabeledEdges:
        """Return at most `max_count` evenly spaced edges."""
        stride = len(self) // max_count + 1
        return self.select(slice(None, None, stride))

    def split(self, batch_count: int) -> list[LabeledEdges]:
        """Return `batch_count` consecutive batches of nearly equal size. Some may be empty."""
        return [self.select(rows) for rows in np.array_split(np.arange(len(self)), batch_count)]


def sample_labeled_edges(
    context: ExecutionContext, graph: Graph, adjacency: AdjacencyList, seed: int
) -> LabeledEdges:
    """Return all the labeled edges of a random sample of the sources."""
    source_count = _SAMPLED_EDGES / graph.matrices.source.mean_degree
    source_indices = sample_sources(graph, source_count, [seed, _RANDOM_STREAM])
    task = partial(_read_labeled_edges, adjacency)
    tables = context.map_tasks(task, np.array_split(source_indices, _TASK_COUNT))
    return LabeledEdges(*np.concatenate(tables, axis=1))


def _read_labeled_edges(adjacency: AdjacencyList, source_indices: np.ndarray) -> np.ndarray:
    """Return one row for each field of `LabeledEdges`."""
    offsets, row_indices = adjacency.find_entry_offsets(source_indices)
    targets = (adjacency.entries.take(offsets) >> DIRECTION_BITS) - adjacency.target_offset
    codes = adjacency.read_entry_labels(offsets)
    classes = codes.astype(np.int32) - 1
    table = np.array([source_indices[row_indices], targets, classes], np.int32)
    return table[:, codes > 0]
