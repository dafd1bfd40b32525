"""The interfaces of scorers.

A scorer reads a stored model and scores pairs of nodes. It holds handles and no data, so it is
cheap to send to workers. Queries, exports and evaluation depend only on these protocols.

An *id* is the user's name for a node. An *index* is its position among the sorted ids of its side.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa

from dask_graphon.graph.graph import Graph
from dask_graphon.kinds import BySide
from dask_graphon.scoring.factors import LowRankFactors, NodeFactors
from dask_graphon.storage.manifest import Label, NodeId
lazy from dask_graphon.graph.adjacency_list import AdjacencyList

type Columns = dict[str, np.ndarray | pa.Array]


class PairScorer(Protocol):
    """Predicts something for pairs of ids."""

    @property
    def graph(self) -> Graph: ...

    @property
    def id_types(self) -> BySide[pa.DataType]: ...

    def predict(self, source_ids: pa.Array, target_ids: pa.Array, strict: bool) -> np.ndarray:
        """Return a row for each pair. An unknown id is an error if `strict`, and otherwise NaN."""

    def predict_columns(self, source_ids: pa.Array, target_ids: pa.Array, strict: bool) -> Columns:
        """Return the result of `predict` as the named columns of an output table."""


class LinkPairScorer(PairScorer, Protocol):
    """Predicts the probability of a link or, in a weighted graph, its expected weight."""

    @property
    def value_name(self) -> str:
        """The name of the output column: probability or weight."""

    def predict_one(self, source_id: NodeId, target_id: NodeId) -> float: ...


class LinkScorer(LinkPairScorer, Protocol):
    """Also scores pairs by index. A score ranks pairs, and `to_probabilities` converts it."""

    @property
    def factors(self) -> LowRankFactors:
        """The factors from which a search draws its candidates."""

    @property
    def low_rank(self) -> LinkScorer:
        """The scorer whose scores are those of `factors`."""

    @property
    def max_value(self) -> float:
        """1 for probabilities, and infinity for weights."""

    def score_pairs(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray: ...

    def score_as_unobserved(
        self, source_indices: np.ndarray, target_indices: np.ndarray, are_edges: bool
    ) -> np.ndarray:
        """Score edges, or else non-edges, sorted by source, as if they had been held out."""

    def to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Apply the non-decreasing function from scores to probabilities or expected weights."""

    def find_min_score(self, probability: float) -> float:
        """Return the lowest score that `to_probabilities` maps to at least `probability`."""

    def predict_block(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray:
        """Return the probabilities from each source to each target, self-loops not zeroed."""

    def get_reranker(self, include_known: bool) -> CandidateScorer | None:
        """Return what rescores a search's candidates, or None if `factors` rank them correctly."""


class CandidateScorer(Protocol):
    """Rescores the candidates that a search draws from the factors and from short paths."""

    @property
    def graph(self) -> Graph: ...

    @property
    def adjacency(self) -> AdjacencyList: ...

    @property
    def uses_paths(self) -> bool:
        """Whether paths affect the scores, so that walks find good candidates."""

    def score_pairs(self, source_indices: np.ndarray, target_indices: np.ndarray) -> np.ndarray: ...

    def score_sorted_pairs(
        self, source_indices: np.ndarray, target_indices: np.ndarray
    ) -> np.ndarray:
        """Like `score_pairs`, but faster, for pairs that are sorted by source."""


class LabelScorer(PairScorer, Protocol):
    """Predicts the label that an edge would have. `predict` has a column for each class."""

    @property
    def classes(self) -> Sequence[Label]: ...

    @property
    def sides(self) -> BySide[NodeFactors]:
        """The node embeddings."""

    def predict_best_label(self, source_ids: pa.Array, target_ids: pa.Array) -> Columns:
        """Return the columns `label` and `label_probability`, which are null for unknown ids."""
