"""Prediction of the labels of edges."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, Self, cast

import numpy as np
from msgspec.structs import asdict
from sklearn.metrics import accuracy_score
lazy import dask.array as da
lazy import dask.dataframe as dd

from dask_graphon.errors import InputError, check_choice, check_integer, check_number
from dask_graphon.estimators.base import GraphEstimator
from dask_graphon.estimators.mixins import EmbeddingMixin
from dask_graphon.estimators.seeds import Seed, validate_seed
from dask_graphon.graph.graph import Graph
from dask_graphon.kinds import Side
from dask_graphon.label.encoding import has_text_labels
from dask_graphon.label.fit import fit_label_model
from dask_graphon.label.scorer import BaseLabelScorer
from dask_graphon.label.spectral_scorer import SpectralLabelScorer
from dask_graphon.query.label_prediction import add_label_columns, predict_labels, predict_means
from dask_graphon.query.pair_prediction import Predictor, predict_pairs
from dask_graphon.runtime.context import ExecutionContext, create_context
from dask_graphon.runtime.memory_plan import MemorySize
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.storage.manifest import Label, LabelMetadata, LabelParameters
from dask_graphon.storage.store import StoredGraph, StoredModel


class LabelPredictor(GraphEstimator[LabelParameters, BaseLabelScorer], EmbeddingMixin):
    """The distribution of the label that an edge between two nodes would have.

    Parameters
    ----------
    method : "blend" or "paper"
        "blend" combines each node's label rates, low-rank structure and neighborhood estimates in
        a network that is trained on held-out edges. "paper" is Algorithm 1 of Xu, Massoulié and
        Lelarge (2014).
    rank : int, optional
        For "paper", the size of the embedding, by default 3. For "blend", the maximum number of
        components of each part of the embedding, by default 24.
    eps : "auto" or float
        For "paper", the distance within which nodes count as similar. "auto" is half of the
        median distance.
    label_weights : dict, optional
        For "paper", each label's weight. By default they are drawn uniformly from [0, 1].
    memory : str or int, optional
        The limit on each process's resident memory, such as "4GB". By default it follows the
        memory of the machine or of the workers.
    random_state : int, RandomState, Generator or None
        Seeds the solver, the default weights, the held-out edges and the training.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels, in the order of the columns of `predict_proba`.
    label_structure_ : bool
        Whether the labels depend on the nodes by more than noise. If not, "blend" gives every
        pair the global frequencies.

    Examples
    --------
    >>> from dask_graphon import read_edges
    >>> rows = [(u, v, "friend" if u % 2 == v % 2 else "foe") for u in range(40) for v in range(u)]
    >>> LabelPredictor().fit(read_edges(rows[2:], label=2)).predict([(1, 0), (2, 0)]).tolist()
    ['foe', 'friend']
    """

    method_name = "labels"
    _predicts_labels = True

    def __init__(
        self,
        method: Literal["blend", "paper"] = "blend",
        rank: int | None = None,
        eps: str | float = "auto",
        label_weights: Mapping[Any, float] | None = None,
        memory: MemorySize = None,
        random_state: Seed = 0,
    ) -> None:
        self.method = method
        self.rank = rank
        self.eps = eps
        self.label_weights = label_weights
        self.memory = memory
        self.random_state = random_state

    def predict_proba(self, pairs: Any, unknown: str = "error") -> Any:
        """Return the probability of each label for each pair.

        Parameters
        ----------
        pairs : array of shape (m, 2), list of pairs, or table
            The ids of the pairs. A Dask array or table gives a lazy result.
        unknown : "error" or "nan"
            The result of an id that is not in the graph.

        Returns
        -------
        ndarray of shape (m, len(classes_))

        Raises
        ------
        KeyError
            If an id is not in the graph and `unknown` is "error".

        Examples
        --------
        >>> model = LabelPredictor().fit([(1, 2), (2, 3)], ["foe", "friend"])
        >>> model.predict_proba([(1, 3)]).tolist()
        [[0.5, 0.5]]
        """
        predict = self._model.scorer.predict
        return self._predict_pairs(predict, pairs, unknown, list(map(str, self.classes_)))

    def predict(self, pairs: Any) -> Any:
        """Return the most probable label of each pair.

        Parameters
        ----------
        pairs : array of shape (m, 2), list of pairs, or table
            As in `predict_proba`.

        Returns
        -------
        ndarray of shape (m,)

        Raises
        ------
        KeyError
            If an id is not in the graph.

        Examples
        --------
        >>> LabelPredictor().fit([(1, 2), (2, 3)], ["foe", "foe"]).predict([(1, 3)]).tolist()
        ['foe']
        """
        predict = partial(predict_labels, self._model.scorer)
        return self._predict_pairs(predict, pairs, "error", "label")

    def predict_mean(self, pairs: Any, unknown: str = "error") -> Any:
        """Return the expected value of each pair's numeric label.

        Parameters
        ----------
        pairs, unknown
            As in `predict_proba`.

        Returns
        -------
        ndarray of shape (m,)

        Raises
        ------
        ValueError
            If the labels are text.

        Examples
        --------
        >>> LabelPredictor().fit([(1, 2), (2, 3)], [1, 5]).predict_mean([(1, 3)]).tolist()
        [3.0]
        """
        scorer = self._model.scorer
        if has_text_labels(scorer.classes):
            raise InputError(
                f"Labels such as {scorer.classes[0]!r} have no mean. Use predict or predict_proba."
            )
        return self._predict_pairs(partial(predict_means, scorer), pairs, unknown, "mean")

    def edge_probability(self, pairs: Any, unknown: str = "error") -> Any:
        """Return the paper's estimate of the probability that each pair is an edge.

        Parameters
        ----------
        pairs, unknown
            As in `predict_proba`.

        Returns
        -------
        ndarray of shape (m,)

        Raises
        ------
        ValueError
            If the model was not fitted with `method="paper"`.

        Examples
        --------
        >>> LabelPredictor("paper").fit([(1, 2), (2, 3)], [1, 5]).edge_probability([(1, 1)])
        array([0.])
        """
        scorer = self._model.scorer
        if not isinstance(scorer, SpectralLabelScorer):
            raise InputError(
                "Only method='paper' estimates edge probabilities, but this model has "
                "method='blend'. Fit it with method='paper', or use LinkPredictor."
            )
        return self._predict_pairs(scorer.predict_edge_probabilities, pairs, unknown, "probability")

    def score(self, pairs: Any, y: Any) -> float:
        """Return the accuracy: the fraction of the pairs whose most probable label is correct.

        Parameters
        ----------
        pairs : array of shape (m, 2), list of pairs, or table
            A pair with an unknown id, as in a cross-validation fold, gets the most frequent label.
        y : array-like of shape (m,)
            The true labels.

        Returns
        -------
        float

        Examples
        --------
        >>> model = LabelPredictor().fit([(1, 2), (2, 3)], ["foe", "foe"])
        >>> model.score([(1, 3), (1, 99)], ["foe", "friend"])
        0.5
        """
        probabilities = np.asarray(self.predict_proba(pairs, unknown="nan"))
        class_indices = probabilities.argmax(axis=1)
        class_indices[np.isnan(probabilities[:, 0])] = self._model.scorer.frequencies.argmax()
        return float(accuracy_score(y, self.classes_[class_indices]))

    def label_links(self, links: dd.DataFrame) -> dd.DataFrame:
        """Add the most probable label to each link that another model predicted.

        Parameters
        ----------
        links : dask.dataframe.DataFrame
            A table with the columns src and dst, such as the result of `top_links`.

        Returns
        -------
        dask.dataframe.DataFrame
            The lazy table with the added columns label and label_probability.

        Examples
        --------
        >>> from dask_graphon import USVT
        >>> links = USVT().fit([(1, 2), (2, 3)]).top_links(1)
        >>> list(LabelPredictor().fit([(1, 2), (2, 3)], [1, 5]).label_links(links).columns[-2:])
        ['label', 'label_probability']
        """
        plan = create_context(self.memory).plan
        task = partial(plan.run_task, add_label_columns, self._model.scorer)
        labeled_links: dd.DataFrame = links.map_partitions(task, meta=task(links._meta))
        return labeled_links

    def _predict_pairs(
        self, predict: Predictor, pairs: Any, unknown: str, column_names: str | list[str]
    ) -> Any:
        context = create_context(self.memory)
        graph = self._model.scorer.graph
        return predict_pairs(context, graph, predict, pairs, unknown, column_names)

    def _validate_parameters(self) -> LabelParameters:
        check_choice("method", self.method, ["blend", "paper"])
        if self.method != "paper" and (self.eps != "auto" or self.label_weights is not None):
            raise InputError(
                f"eps and label_weights belong to method='paper'; got method={self.method!r}, "
                f"eps={self.eps!r} and label_weights={self.label_weights!r}."
            )
        return LabelParameters(
            method=self.method,
            rank=None if self.rank is None else check_integer("rank", self.rank, 1),
            eps="auto" if self.eps == "auto" else check_number("eps", self.eps, 0, exclusive=True),
            label_weights=_convert_label_weights(self.label_weights),
            random_state=validate_seed(self.random_state),
        )

    def _check_graph(self, graph: Graph) -> None:
        if graph.weighted or not (graph.classes or self.method == "paper"):
            raise InputError(
                "This graph has no labels. Pass y, or name a column: label= (--label)."
            )

    def _fit_model(
        self, context: ExecutionContext, graph: Graph, parameters: LabelParameters, seed: int
    ) -> StoredModel:
        return fit_label_model(context, graph, parameters, seed)

    @classmethod
    def _from_parameters(cls, parameters: LabelParameters) -> Self:
        arguments = asdict(parameters)
        if parameters.label_weights is not None:
            arguments["label_weights"] = dict(arguments["label_weights"])
        return cls(**arguments)

    def _set_fitted(self, graph: StoredGraph, model: StoredModel) -> Self:
        self.classes_ = np.array(graph.metadata.classes or [])
        self.label_structure_ = cast(LabelMetadata, model.metadata).has_label_structure
        return super()._set_fitted(graph, model)

    @property
    def _graph(self) -> Graph:
        return self._model.graph

    def _get_nodes(self, side: Side) -> NodeFactors:
        return self._model.scorer.sides[side]

    def _create_embedding(self, side: Side) -> da.Array:
        embedding = super()._create_embedding(side)
        scorer = self._model.scorer
        if isinstance(scorer, SpectralLabelScorer):
            embedding = embedding * scorer.column_scales[side].astype(np.float32)
        return embedding


def _convert_label_weights(label_weights: object) -> list[list[Label]] | None:
    """Return (label, weight) pairs of Python scalars, which can be stored as JSON."""
    if label_weights is None:
        return None
    if isinstance(label_weights, Mapping):
        pairs = [[np.array(value).tolist() for value in pair] for pair in label_weights.items()]
        if all(isinstance(value, Label) for pair in pairs for value in pair):
            return pairs
    raise InputError(f"label_weights must be a dict from labels to numbers; got {label_weights!r}.")
