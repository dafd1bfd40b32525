"""Queries for nodes that arrived after the fit."""

from dask_graphon.estimators.mixins import LinkQueryMixin
from dask_graphon.kinds import Side
from dask_graphon.link.fold_in import FoldInScorer
from dask_graphon.query.link_planner import LinkQueryPlanner
from dask_graphon.query.links import create_link_planner, summarize_new_edges
from dask_graphon.query.model import FittedModel
from dask_graphon.runtime.context import create_context
from dask_graphon.runtime.memory_plan import MemorySize
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.scoring.protocols import LinkScorer


class NewNodes(LinkQueryMixin):
    """A model's predictions for nodes that it was not fitted to. Its `new_nodes` returns one.

    `nodes_`, `embedding_` and `top_links` cover the new nodes, whose links lead to the model's own
    nodes. `probability` and `predict_proba` accept both new and old nodes.
    """

    def __init__(
        self, model: FittedModel[LinkScorer], scorer: FoldInScorer, memory: MemorySize
    ) -> None:
        self._model = model
        self._scorer = scorer
        self.memory = memory
        self.rank_ = model.metadata.rank

    @property
    def _pair_scorer(self) -> FoldInScorer:
        return self._scorer

    def _get_nodes(self, side: Side) -> NodeFactors | None:
        return self._scorer.new_sides[side]

    def _create_link_planner(self, include_known: bool, exclude: object) -> LinkQueryPlanner:
        context = create_context(self.memory)
        return create_link_planner(context, self._model, include_known, exclude, self._scorer)

    def summary(self) -> dict[str, int]:
        """Return the counts of the new nodes, and of the rows and distinct edges that were read.

        Returns
        -------
        dict
            `n_new_old_edges`, `n_new_new_edges` and `n_old_old_edges` divide the edges by their
            endpoints. The last kind is also counted in `n_unused_edges`, unless the model uses
            paths.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> model = dg.USVT().fit([(1, 2), (2, 3)])
        >>> summary = model.new_nodes([(4, 1), (1, 3)]).summary()
        >>> summary["n_new_nodes"], summary["n_unused_edges"]
        (1, 1)
        """
        return summarize_new_edges(self._scorer)

    def __repr__(self) -> str:
        summary = self.summary()
        unused_count = summary["n_unused_edges"]
        note = f", {unused_count:,} unused edges between old nodes" if unused_count else ""
        return f"<NewNodes: {summary['n_new_nodes']:,}{note}>"
