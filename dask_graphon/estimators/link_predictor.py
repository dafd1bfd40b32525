"""Link prediction from a low-rank estimate and from the paths near each pair."""

from typing import cast

from dask_graphon.errors import InputError, check_integer
from dask_graphon.estimators.link_model import LinkModel
from dask_graphon.estimators.seeds import Seed, validate_seed
from dask_graphon.graph.graph import Graph
from dask_graphon.link.explanation import Explanation, explain_link
from dask_graphon.link.fit import fit_link_model
from dask_graphon.link.scorer import NeighborhoodScorer
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.memory_plan import MemorySize
from dask_graphon.storage.manifest import LinkParameters, NodeId
from dask_graphon.storage.store import StoredModel


class LinkPredictor(LinkModel[LinkParameters]):
    """Link probabilities from a low-rank estimate and the short paths between each pair.

    A small neural network, trained on held-out edges, combines the two. A probability is that of
    a link given the rest of the graph. If paths add nothing or the graph is tiny, the model falls
    back to a calibrated `USVT`. It has the same queries as `USVT`, but its link searches rescore
    candidates and are not exact. It does not accept weights.

    Parameters
    ----------
    max_rank : int
        The maximum number of components of the low-rank estimate.
    memory : str or int, optional
        The limit on each process's resident memory, such as "4GB". By default it follows the
        memory of the machine or of the workers.
    random_state : int, RandomState, Generator or None
        Seeds the solver, the held-out edges and the training.

    Attributes
    ----------
    rank_ : int
        The number of components of the low-rank estimate.
    eigenvalues_ : ndarray of shape (rank_,)
        Its eigenvalues, as in `USVT`.

    Examples
    --------
    >>> ring = [(u, (u + step) % 300) for u in range(300) for step in (1, 2, 3)]
    >>> model = LinkPredictor().fit(ring[1:])
    >>> model.best_links(1).compute()[["src", "dst"]].values.tolist()
    [[0, 1]]
    """

    method_name = "links"

    def __init__(
        self, max_rank: int = 128, memory: MemorySize = None, random_state: Seed = 0
    ) -> None:
        self.max_rank = max_rank
        self.memory = memory
        self.random_state = random_state

    @property
    def uses_paths_(self) -> bool:
        """False if the model fell back to the low-rank estimate."""
        return self._pair_scorer.uses_paths

    def explain(self, u: NodeId, v: NodeId) -> Explanation:
        """Return a link's probability, its low-rank estimate, and the paths that join its ends.

        Parameters
        ----------
        u, v : int or str
            The ids of the source and of the target.

        Returns
        -------
        Explanation

        Raises
        ------
        KeyError
            If an id is not in the graph.

        Examples
        --------
        >>> model = LinkPredictor().fit([("ann", "bo"), ("bo", "cy")])
        >>> model.explain("ann", "cy").shared_neighbours
        ['bo']
        """
        return explain_link(self._pair_scorer, u, v)

    @property
    def _pair_scorer(self) -> NeighborhoodScorer:
        return cast(NeighborhoodScorer, self._model.scorer)

    def _validate_parameters(self) -> LinkParameters:
        max_rank = check_integer("max_rank", self.max_rank, 1)
        return LinkParameters(max_rank, validate_seed(self.random_state))

    def _check_graph(self, graph: Graph) -> None:
        if graph.weighted:
            raise InputError(
                "LinkPredictor does not use weights. Leave out weight= (--weight), or use USVT."
            )

    def _fit_model(
        self, context: ExecutionContext, graph: Graph, parameters: LinkParameters, seed: int
    ) -> StoredModel:
        return fit_link_model(context, graph, parameters, seed)
