"""The methods that describe the structure which a model of links has found."""

from abc import ABC, abstractmethod
from functools import partial

import pandas as pd
lazy import dask.dataframe as dd

from dask_graphon.analysis.communities import Communities, find_communities
from dask_graphon.analysis.graph_sampling import sample_graph
from dask_graphon.analysis.step_function import MAX_RESOLUTION, StepFunction, compute_step_function
from dask_graphon.errors import check_integer
from dask_graphon.estimators.seeds import Seed, draw_seed
from dask_graphon.graph.row_partitioning import split_row_ranges
from dask_graphon.kinds import parse_side
from dask_graphon.query.export import concatenate_to_pandas
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.protocols import LinkScorer


class LinkAnalysisMixin(ABC):
    """These methods use only the low-rank estimate, even in a `LinkPredictor`."""

    random_state: Seed

    @property
    @abstractmethod
    def _pair_scorer(self) -> LinkScorer: ...

    @abstractmethod
    def _create_query_context(self) -> ExecutionContext: ...

    def graphon(self, resolution: int = 100) -> StepFunction:
        """Return the low-rank estimate on a grid, with the nodes ordered by their embedding.

        Parameters
        ----------
        resolution : int
            The number of steps along each axis, up to 10,000.

        Returns
        -------
        StepFunction
            Its `values` are the mean estimates between the steps.

        Raises
        ------
        ValueError
            If `resolution` is out of range.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> from itertools import combinations
        >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
        >>> dg.USVT().fit(two_cliques).graphon(2).values.round().tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        resolution = check_integer("resolution", resolution, 1, MAX_RESOLUTION)
        scorer = self._pair_scorer
        return compute_step_function(self._create_query_context(), scorer, resolution)

    def sample(self, seed: int = 0) -> dd.DataFrame:
        """Draw a new graph on the same nodes from the low-rank estimate.

        Parameters
        ----------
        seed : int
            The same seed gives the same graph.

        Returns
        -------
        dask.dataframe.DataFrame
            The lazy columns src and dst.

        Raises
        ------
        ValueError
            If the graph is weighted.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> from itertools import combinations
        >>> dg.USVT().fit(list(combinations(range(30), 2))).sample().columns.tolist()
        ['src', 'dst']
        """
        seed = check_integer("seed", seed, 0)
        return sample_graph(self._create_query_context(), self._pair_scorer.low_rank, seed)

    def communities(self, n_communities: int | None = None, side: str = "source") -> dd.DataFrame:
        """Cluster the nodes by k-means on their embedding.

        Parameters
        ----------
        n_communities : int, optional
            The number of communities. By default it is `rank_`.
        side : "source" or "target"
            Which embedding to cluster, if the graph is directed or bipartite.

        Returns
        -------
        dask.dataframe.DataFrame
            The lazy columns node and community.

        Raises
        ------
        ValueError
            If `n_communities` exceeds 1,000 or the number of nodes.

        Examples
        --------
        >>> import dask_graphon as dg
        >>> from itertools import combinations
        >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
        >>> table = dg.USVT().fit(two_cliques).communities().compute()
        >>> table["community"].value_counts().tolist()
        [30, 30]
        """
        context = self._create_query_context()
        seed = draw_seed(self.random_state)
        communities = find_communities(
            context, self._pair_scorer.factors, parse_side(side), n_communities, seed
        )
        read_frame = partial(context.plan.run_task, _read_community_frame, communities)
        meta = read_frame(slice(0, 1))[:0]
        row_ranges = split_row_ranges(len(communities.nodes))
        frame: dd.DataFrame = dd.from_map(read_frame, row_ranges, meta=meta, enforce_metadata=False)
        return frame


def _read_community_frame(communities: Communities, row_range: slice) -> pd.DataFrame:
    return concatenate_to_pandas(communities.read_tables(row_range))
