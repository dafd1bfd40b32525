"""The part that both label scorers share: from node ids to indices, and back to labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from dask_graphon.errors import InputError
from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.graph.graph import Graph, GraphHandle
from dask_graphon.kinds import GraphKind
from dask_graphon.label.counts import compute_label_frequencies
from dask_graphon.label.encoding import has_text_labels
from dask_graphon.readers.ids import TEXT_TYPE
from dask_graphon.scoring.factors import open_node_factors
from dask_graphon.scoring.protocols import Columns
from dask_graphon.storage.zarr_array import ZarrGroup

_BATCH_PAIRS = 1 << 14

# Takes source and target indices. The last axis of its result is that of the pairs.
type PairFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


class BaseLabelScorer(ABC):
    """Implements `LabelScorer` in terms of `compute_distributions`.

    It holds handles and no data, so it is cheap to send to workers.
    """

    def __init__(self, graph: Graph, group: ZarrGroup) -> None:
        self.graph = GraphHandle(graph.stored)
        self.group = group
        self.sides = open_node_factors(self.graph, group)
        self.id_types = self.sides.map(lambda nodes: nodes.index.type)
        self.adjacency = AdjacencyList.open(self.graph, group, separate_sides=True)
        self.classes = self.graph.classes
        self.frequencies = compute_label_frequencies(self.graph)

    @abstractmethod
    def compute_distributions(
        self, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        """Return the (classes, pairs) probabilities for pairs of node indices."""

    def predict(self, source_ids: pa.Array, target_ids: pa.Array, strict: bool) -> np.ndarray:
        """Return (pairs, classes) probabilities. An unknown id is an error if `strict`, or NaN."""
        if not self.classes:
            raise InputError(
                "This model's graph has no labels. Read it with label= (--label), "
                "or call edge_probability."
            )
        row_shape = (len(self.classes),)
        return self._map_pairs(
            self.compute_distributions, row_shape, source_ids, target_ids, strict
        )

    def predict_columns(self, source_ids: pa.Array, target_ids: pa.Array, strict: bool) -> Columns:
        """Return the most probable label, and a column of probabilities for each label."""
        probabilities = self.predict(source_ids, target_ids, strict)
        columns: Columns = {"label": self._select_best_labels(probabilities)}
        for label, column in zip(self.classes, probabilities.T, strict=True):
            columns[f"p_{label}"] = column
        return columns

    def predict_best_label(self, source_ids: pa.Array, target_ids: pa.Array) -> Columns:
        probabilities = self.predict(source_ids, target_ids, strict=False)
        return {
            "label": self._select_best_labels(probabilities),
            "label_probability": pa.array(probabilities.max(axis=1), pa.float32()),
        }

    def _select_best_labels(self, probabilities: np.ndarray) -> pa.Array:
        """Return the most probable label of each row, or null for a row of NaN."""
        labels = pa.array(self.classes, TEXT_TYPE if has_text_labels(self.classes) else None)
        is_unknown = np.isnan(probabilities[:, 0])
        return labels.take(pa.array(probabilities.argmax(axis=1), mask=is_unknown))

    def _map_pairs(
        self,
        function: PairFunction,
        row_shape: tuple[int, ...],
        source_ids: pa.Array,
        target_ids: pa.Array,
        strict: bool,
    ) -> np.ndarray:
        """Apply `function` in batches to the pairs of known ids. Other pairs get NaN."""
        source_indices = self.sides.source.index.find_indices(source_ids, strict=strict)
        target_indices = self.sides.target.index.find_indices(target_ids, strict=strict)
        results = np.full((len(source_indices), *row_shape), np.nan)
        known_rows = np.flatnonzero((source_indices >= 0) & (target_indices >= 0))
        if self.graph.kind is GraphKind.UNDIRECTED:
            # Sorting the endpoints makes a pair and its reverse round identically.
            lower_indices = np.minimum(source_indices, target_indices)
            target_indices = np.maximum(source_indices, target_indices)
            source_indices = lower_indices
        for start in range(0, len(known_rows), _BATCH_PAIRS):
            rows = known_rows[start : start + _BATCH_PAIRS]
            results[rows] = function(source_indices[rows], target_indices[rows]).T
        return results
