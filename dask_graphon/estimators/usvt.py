"""Universal singular value thresholding."""

from typing import Any, Literal, cast

from sklearn.base import clone

from dask_graphon.errors import InputError, check_choice, check_integer, check_number
from dask_graphon.estimators.link_model import LinkModel
from dask_graphon.estimators.seeds import Seed, validate_seed
from dask_graphon.graph.access import prepare_graph_context
from dask_graphon.graph.graph import Graph
from dask_graphon.linalg.shrinkage import SHRINKAGES
from dask_graphon.runtime.context import ExecutionContext, create_context
from dask_graphon.runtime.memory_plan import MemorySize
from dask_graphon.runtime.process import limit_blas_threads
from dask_graphon.spectral.fit import StoredSpectralModel, fit_spectral_model
from dask_graphon.spectral.refit import refit_from_components
from dask_graphon.storage.manifest import SpectralParameters

_MIN_RHO = 1e-12


class USVT(LinkModel[SpectralParameters]):
    """Universal singular value thresholding.

    Estimates link probabilities from the singular values of the adjacency matrix that are above
    its noise. For a weighted graph, it estimates expected weights.

    Parameters
    ----------
    threshold : "auto", "universal" or float
        "auto" is the measured noise floor. "universal" is 2.01 * sqrt(n * rho), where sqrt(n) is
        the mean over both sides of a bipartite graph. "universal" and a number apply to the
        singular values of the plain adjacency matrix.
    shrinkage : "optimal", "hard" or "soft"
        A singular value s above the threshold t gets the weight sqrt(s**2 - t**2), s, or s - t.
        With normalization, "optimal" shrinks a component less if hubs dominate it.
    normalize : "auto" or bool
        Whether to subtract the product of the degrees and scale by regularized degrees first.
        It requires threshold="auto", and "auto" enables it in that case.
    rho : float or "cv"
        The probability that an edge was observed, by which the estimates are divided. "cv"
        requires threshold="universal". It chooses the rho of that threshold by the error on
        held-out pairs, and does not divide the estimates.
    max_rank : int
        The maximum number of components.
    memory : str or int, optional
        The limit on each process's resident memory, such as "4GB". By default it follows the
        memory of the machine or of the workers.
    random_state : int, RandomState, Generator or None
        Seeds the solver's starting vectors.

    Attributes
    ----------
    rank_ : int
        The number of components.
    eigenvalues_ : ndarray of shape (rank_,)
        The signed eigenvalues before shrinkage, by decreasing magnitude. With normalization they
        are those of the scaled matrix, and the degree term's comes first.
    rank_capped_ : bool
        Whether `max_rank`, and not the threshold, limited the rank.
    converged_ : bool
        Whether the solver converged.
    n_passes_ : int
        The number of passes that the solver made over the edges.

    Examples
    --------
    >>> from itertools import combinations
    >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
    >>> model = USVT().fit(two_cliques[1:])
    >>> model.rank_
    2
    >>> model.best_links(1).compute()[["src", "dst"]].values.tolist()
    [[0, 1]]
    """

    method_name = "usvt"

    def __init__(
        self,
        threshold: str | float = "auto",
        shrinkage: str = "optimal",
        normalize: str | bool = "auto",
        rho: float | str = 1.0,
        max_rank: int = 128,
        memory: MemorySize = None,
        random_state: Seed = 0,
    ) -> None:
        self.threshold = threshold
        self.shrinkage = shrinkage
        self.normalize = normalize
        self.rho = rho
        self.max_rank = max_rank
        self.memory = memory
        self.random_state = random_state

    @property
    def rho_(self) -> float:
        """The `rho` of the fit, which cross-validation chose if `rho="cv"`."""
        metadata = self._stored_model.metadata
        return metadata.rho or float(metadata.parameters.rho)

    def refit(self, **changes: Any) -> USVT:
        """Return a model of the same graph with other parameters.

        If this model's components suffice, they are reused and the edges are not read again.

        Parameters
        ----------
        **changes
            Constructor parameters, such as `max_rank` or `shrinkage`.

        Returns
        -------
        USVT
            A new fitted model. This one does not change.

        Raises
        ------
        ValueError
            If a parameter is unknown or invalid.

        Examples
        --------
        >>> from itertools import combinations
        >>> two_cliques = [*combinations(range(30), 2), *combinations(range(30, 60), 2)]
        >>> smaller = USVT().fit(two_cliques).refit(max_rank=1)
        >>> smaller.rank_, smaller.n_passes_
        (1, 0)
        """
        graph = self._model.graph
        estimator: USVT = clone(self).set_params(**changes)
        parameters = estimator._validate_parameters()
        context = prepare_graph_context(create_context(estimator.memory), graph, "the graph")
        with limit_blas_threads():
            model = refit_from_components(context, graph, self._stored_model, parameters)
        if model is None:
            return estimator._fit_in_context(context, graph)
        return estimator._set_fitted(graph.stored, model)

    @property
    def _stored_model(self) -> StoredSpectralModel:
        return cast(StoredSpectralModel, self._model.stored)

    def _fit_model(
        self, context: ExecutionContext, graph: Graph, parameters: SpectralParameters, seed: int
    ) -> StoredSpectralModel:
        return fit_spectral_model(context, graph, parameters, seed)

    def _validate_parameters(self) -> SpectralParameters:
        threshold = self.threshold
        if not isinstance(threshold, str):
            threshold = check_number("threshold", threshold, 0)
        elif threshold not in ("auto", "universal"):
            raise InputError(
                f"threshold must be 'auto', 'universal' or a number; got {threshold!r}."
            )
        check_choice("shrinkage", self.shrinkage, SHRINKAGES)
        check_choice("normalize", self.normalize, ["auto", True, False])
        if self.normalize not in ("auto", False) and threshold != "auto":
            raise InputError(
                f"normalize=True requires threshold='auto', because threshold={threshold!r} is a "
                "singular value of the plain adjacency matrix. Leave one of the two at 'auto'."
            )
        if self.rho == "cv" and threshold != "universal":
            raise InputError(
                f"rho='cv' requires threshold='universal' (--threshold); got {threshold!r}."
            )
        return SpectralParameters(
            threshold=threshold,
            shrinkage=cast(Literal["optimal", "hard", "soft"], str(self.shrinkage)),
            normalize="auto" if self.normalize == "auto" else bool(self.normalize),
            rho="cv" if self.rho == "cv" else check_number("rho", self.rho, _MIN_RHO, 1),
            max_rank=check_integer("max_rank", self.max_rank, 1),
            random_state=validate_seed(self.random_state),
        )
