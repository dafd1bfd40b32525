"""The attributes and queries that several estimators share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
lazy import dask.array as da
lazy import dask.dataframe as dd

from dask_graphon.graph.graph import Graph
from dask_graphon.kinds import GraphKind, Side, parse_side
from dask_graphon.query.lazy_arrays import create_embedding_array
from dask_graphon.query.link_planner import LinkQueryPlanner
from dask_graphon.query.pair_prediction import predict_pairs
from dask_graphon.runtime.context import create_context
from dask_graphon.runtime.memory_plan import MemorySize
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.scoring.protocols import LinkPairScorer
from dask_graphon.storage.manifest import NodeId


class EmbeddingMixin(ABC):
    """The node ids and their embeddings."""

    rank_: int

    @property
    @abstractmethod
    def _graph(self) -> Graph: ...

    @abstractmethod
    def _get_nodes(self, side: Side) -> NodeFactors | None:
        """Return the nodes on one side, or None if there are none."""

    @property
    def nodes_(self) -> np.ndarray:
        """The sorted ids of the rows of `embedding_`. If bipartite, those of the first column."""
        return self._get_ids(Side.SOURCE)

    @property
    def target_nodes_(self) -> np.ndarray:
        """The sorted ids of the rows of `target_embedding_`, if directed or bipartite."""
        self._check_has_targets("target_nodes_")
        return self._get_ids(Side.TARGET)

    @property
    def embedding_(self) -> da.Array:
        """The lazy embedding E, of shape (nodes, rank_).

        In a model of links, the low-rank scores are `(E * sign(eigenvalues_)) @ E.T` or, if the
        graph is directed or bipartite, `E @ target_embedding_.T`.
        """
        return self._create_embedding(Side.SOURCE)

    @property
    def target_embedding_(self) -> da.Array:
        """The lazy embedding of the nodes as targets, if the graph is directed or bipartite."""
        self._check_has_targets("target_embedding_")
        return self._create_embedding(Side.TARGET)

    def _create_embedding(self, side: Side) -> da.Array:
        return create_embedding_array(self._get_nodes(side), self.rank_)

    def _get_ids(self, side: Side) -> np.ndarray:
        nodes = self._get_nodes(side)
        return nodes.ids if nodes else np.zeros(0, np.int64)

    def _check_has_targets(self, attribute: str) -> None:
        if self._graph.kind is GraphKind.UNDIRECTED:
            raise AttributeError(f"Only directed and bipartite graphs have {attribute}.")


class LinkQueryMixin(EmbeddingMixin):
    """The queries of a model of links, and of its new nodes."""

    memory: MemorySize

    @property
    @abstractmethod
    def _pair_scorer(self) -> LinkPairScorer: ...

    @abstractmethod
    def _create_link_planner(self, include_known: bool, exclude: object) -> LinkQueryPlanner: ...

    @property
    def _graph(self) -> Graph:
        return self._pair_scorer.graph

    def probability(self, u: NodeId, v: NodeId) -> float:
        """Return the probability of a link or, in a weighted graph, its expected weight.

        Parameters
        ----------
        u, v : int or str
            The ids of the source and of the target.

        Returns
        -------
        float
            It is 0 for a node with itself.

        Raises
        ------
        KeyError
            If an id is not in the graph.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> from itertools import combinations
        >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
        >>> model = dg.USVT().fit(two_cliques[1:])
        >>> model.probability(0, 1) > 0.8, model.probability(0, 59) < 0.1
        (True, True)
        """
        return self._pair_scorer.predict_one(u, v)

    def predict_proba(self, pairs: Any, unknown: str = "error") -> Any:
        """Return the probability, or the expected weight, of each pair.

        Parameters
        ----------
        pairs : array of shape (m, 2), list of pairs, or table
            The ids of the pairs. It may be a Dask array or table.
        unknown : "error" or "nan"
            The result of an id that is not in the graph.

        Returns
        -------
        ndarray of shape (m,)
            In the order of `pairs`. A Dask array or table gives a lazy array or Series.

        Raises
        ------
        KeyError
            If an id is not in the graph and `unknown` is "error".

        Examples
        --------
        >>> import dask_graphon as dg
        >>> model = dg.USVT().fit([(1, 2), (2, 3)])
        >>> model.predict_proba([(1, 1), (1, 99)], unknown="nan").tolist()
        [0.0, nan]
        """
        scorer = self._pair_scorer
        context = create_context(self.memory)
        return predict_pairs(
            context, scorer.graph, scorer.predict, pairs, unknown, scorer.value_name
        )

    def top_links(
        self,
        k: int = 10,
        nodes: Any = None,
        include_known: bool = False,
        *,
        candidates: Any = None,
        exclude: Any = None,
        side: str = "source",
    ) -> dd.DataFrame:
        """Return the `k` most probable new links of each node.

        Parameters
        ----------
        k : int
            The number of links for each node.
        nodes : list of ids or path, optional
            The nodes whose links to find. By default, all nodes.
        include_known : bool
            Whether the graph's edges may be among the results.
        candidates : list of ids or path, optional
            The only nodes to which the links may lead.
        exclude : edge list, optional
            Further pairs to omit, as anything that `read_edges` accepts.
        side : "source" or "target"
            With "target", each target gets its `k` most probable sources.

        Returns
        -------
        dask.dataframe.DataFrame
            The lazy columns src, dst, probability (or weight) and rank.

        Raises
        ------
        KeyError
            If an id in `nodes` or `candidates` is not in the graph.
        GraphonError
            If the result would exceed the limit on links, or `k` links do not fit in memory.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> from itertools import combinations
        >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
        >>> links = dg.USVT().fit(two_cliques[1:]).top_links(1, nodes=[0]).compute()
        >>> links[["src", "dst", "rank"]].values.tolist()
        [[0, 1, 1]]
        """
        planner = self._create_link_planner(include_known, exclude)
        return planner.plan_top_links(k, nodes, candidates, parse_side(side)).to_dataframe()
