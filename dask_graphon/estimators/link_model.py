"""The base of the estimators that predict links."""

import warnings
from typing import Any, Self, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
lazy import dask.array as da
lazy import dask.dataframe as dd

from dask_graphon.errors import check_integer
from dask_graphon.estimators.base import GraphEstimator
from dask_graphon.estimators.link_analysis import LinkAnalysisMixin
from dask_graphon.estimators.mixins import LinkQueryMixin
from dask_graphon.estimators.new_nodes import NewNodes
from dask_graphon.graph.schemas import get_pair_schema
from dask_graphon.ingest.api import read_related_graph
from dask_graphon.kinds import Side
from dask_graphon.query.auc import score_test_graph
from dask_graphon.query.lazy_arrays import create_probability_matrix
from dask_graphon.query.link_planner import LinkQueryPlanner
from dask_graphon.query.links import create_link_planner, fold_in_new_edges
from dask_graphon.readers.schema import Column
from dask_graphon.runtime.context import create_context
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.scoring.protocols import LinkScorer
from dask_graphon.storage.manifest import LowRankMetadata, Metadata
from dask_graphon.storage.store import StoredGraph, StoredModel


class LinkModel[Parameters: Metadata](
    GraphEstimator[Parameters, LinkScorer], LinkQueryMixin, LinkAnalysisMixin
):
    """The queries and exports of any model of links that has a low-rank estimate."""

    def _set_fitted(self, graph: StoredGraph, model: StoredModel) -> Self:
        super()._set_fitted(graph, model)
        metadata = cast(LowRankMetadata, model.metadata)
        self.eigenvalues_ = np.array(metadata.eigenvalues, float)
        self.rank_capped_ = metadata.is_rank_capped
        self.converged_ = metadata.is_converged
        self.n_passes_ = metadata.pass_count
        return self

    def _warn_about_fit(self) -> None:
        if not self.converged_:
            message = f"The solver did not converge in {self.n_passes_} passes. Lower max_rank."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    @property
    def _pair_scorer(self) -> LinkScorer:
        return self._model.scorer

    def _get_nodes(self, side: Side) -> NodeFactors:
        return self._pair_scorer.factors.sides[side]

    def _create_link_planner(self, include_known: bool, exclude: object) -> LinkQueryPlanner:
        return create_link_planner(create_context(self.memory), self._model, include_known, exclude)

    @property
    def classes_(self) -> np.ndarray:
        """The values of `y`: 0 for a non-edge and 1 for an edge."""
        return np.array([0, 1])

    def decision_function(self, pairs: Any) -> np.ndarray:
        """Return `predict_proba` in memory, for ranking metrics such as `scoring="roc_auc"`.

        Parameters
        ----------
        pairs : array of shape (m, 2), list of pairs, or table
            A pair with an unknown id, as in a cross-validation fold, gets the graph's density.

        Returns
        -------
        ndarray of shape (m,)

        Examples
        --------
        >>> import dask_graphon as dg
        >>> dg.USVT().fit([(1, 2), (3, 4)]).decision_function([(1, 99)]).tolist()
        [0.25]
        """
        probabilities = np.asarray(self.predict_proba(pairs, unknown="nan"))
        return np.nan_to_num(probabilities, nan=self._pair_scorer.factors.density)

    def probability_matrix(self, block_size: int | None = None) -> da.Array:
        """Return the probabilities of all pairs as a lazy array.

        Parameters
        ----------
        block_size : int, optional
            The number of rows and of columns in each Dask chunk. By default it is 4096.

        Returns
        -------
        dask.array.Array
            Its rows are in the order of `nodes_`. A node has the probability 0 with itself.

        Raises
        ------
        ValueError
            If `block_size` is not a positive integer.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> dg.USVT().fit([(1, 2), (2, 3)]).probability_matrix().shape
        (3, 3)
        """
        if block_size is not None:
            block_size = check_integer("block_size", block_size, 1)
        return create_probability_matrix(self._pair_scorer, block_size)

    def links_above(
        self, p: float, include_known: bool = False, *, exclude: Any = None
    ) -> dd.DataFrame:
        """Return every new link whose probability is at least `p`. Each link is listed once.

        Parameters
        ----------
        p : float
            The lowest probability or, in a weighted graph, the lowest expected weight.
        include_known : bool
            Whether the graph's edges may be among the results.
        exclude : edge list, optional
            Further pairs to omit, as anything that `read_edges` accepts.

        Returns
        -------
        dask.dataframe.DataFrame
            The lazy columns src, dst and probability (or weight).

        Raises
        ------
        GraphonError
            If the estimated number of links exceeds the limit.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> from itertools import combinations
        >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
        >>> links = dg.USVT().fit(two_cliques[1:]).links_above(0.5).compute()
        >>> links[["src", "dst"]].values.tolist()
        [[0, 1]]
        """
        return self._create_link_planner(include_known, exclude).plan_links_above(p).to_dataframe()

    def best_links(
        self, m: int, include_known: bool = False, *, exclude: Any = None
    ) -> dd.DataFrame:
        """Return the `m` most probable new links of the whole graph, the most probable first.

        Parameters
        ----------
        m : int
            The number of links.
        include_known : bool
            Whether the graph's edges may be among the results.
        exclude : edge list, optional
            Further pairs to omit, as anything that `read_edges` accepts.

        Returns
        -------
        dask.dataframe.DataFrame
            The lazy columns src, dst and probability (or weight).

        Raises
        ------
        GraphonError
            If `m` exceeds the limit, or `m` links do not fit in memory.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> from itertools import combinations
        >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
        >>> links = dg.USVT().fit(two_cliques[1:]).best_links(1).compute()
        >>> links[["src", "dst"]].values.tolist()
        [[0, 1]]
        """
        return self._create_link_planner(include_known, exclude).plan_best_links(m).to_dataframe()

    def score(self, edges: Any, y: Any = None) -> float:
        """Return the area under the ROC curve (AUC) on test data.

        Parameters
        ----------
        edges : edge list
            Without `y`, test edges, which are compared with random non-edges of their sources.
            With `y`, pairs as `predict_proba` accepts them.
        y : array-like of 0 and 1, optional
            Whether each pair is linked.

        Returns
        -------
        float

        Raises
        ------
        ValueError
            If no test edge joins two nodes of the graph.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> from itertools import combinations
        >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
        >>> dg.USVT().fit(two_cliques[1:]).score([(0, 1), (0, 59)], y=[1, 0])
        1.0
        """
        if y is not None:
            return float(roc_auc_score(y, self.decision_function(edges)))
        context = self._create_query_context()
        test_graph = read_related_graph(context, self._graph, edges, get_pair_schema(self._graph))
        return score_test_graph(context, self._pair_scorer, test_graph)

    def new_nodes(
        self, edges: Any, columns: Any = None, weight: Column | None = None, **options: Any
    ) -> NewNodes:
        """Predict links for nodes that are not in the graph, without fitting again.

        Parameters
        ----------
        edges : edge list
            Anything that `read_edges` accepts, read as the model's kind. Each id that is not in the
            graph is a new node. Edges between two old nodes count only as steps of paths.
        columns : pair of str or int, optional
            The two id columns.
        weight : str or int, optional
            The weight column, which a weighted model requires. By default it has the name that the
            graph's had, or else it is the third column.
        **options
            `header` and `separator`, as in `read_edges`.

        Returns
        -------
        NewNodes
            The model itself does not change.

        Raises
        ------
        ValueError
            If no node is new, or if only one of the model and the edges has weights.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> from itertools import combinations
        >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
        >>> new = dg.USVT().fit(two_cliques).new_nodes([(99, node) for node in range(20)])
        >>> new.probability(99, 25) > new.probability(99, 55)
        True
        """
        context = create_context(self.memory)
        scorer = fold_in_new_edges(
            context, self._model, edges, columns=columns, weight=weight, **options
        )
        return NewNodes(self._model, scorer, self.memory)
