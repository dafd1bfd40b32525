"""Random graphs from any function of latent positions, with or without edge labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from dask_graphon.datasets.base import MAX_NODE_COUNT, Sampler
from dask_graphon.datasets.graphon_functions import (
    GraphonFunction,
    check_symmetry,
    compute_circle_distance,
    compute_cosine_series,
    create_block_function,
    evaluate_function,
)
from dask_graphon.errors import InputError, check_integer, check_number
from dask_graphon.kernels.sampling import draw_pairs

type LabelDistribution = Mapping[Any, float]

_MAX_BLOCK_COUNT = 4096
_COORDINATES_PER_BATCH = 1 << 16
# These distinguish the random streams that derive from one seed.
_POSITION_STREAM = 0
_EDGE_STREAM = 1
_LABEL_STREAM = 2
_BLOCK_STREAM = 3


@dataclass(frozen=True)
class Graphon(Sampler):
    """An undirected graph that links u and v independently with probability rho * f(x[u], x[v]).

    Pairs are drawn at the rate rho and accepted with probability f, so the cost of sampling is
    proportional to the number of edges divided by the mean of f.

    Parameters
    ----------
    function : callable
        The symmetric function f(x, y), with values from 0 to 1. It receives two arrays of
        positions, of shape (m,) or, if `dimensions` is above 1, (m, dimensions).
    n_nodes : int
        The number of nodes.
    rho : float, default 1.0
        The factor that scales every probability, above 0 and at most 1.
    dimensions : int, default 1
        The dimension of the positions, which are uniform on the unit cube.
    seed : int, default 0
        The seed of the positions, the edges and the labels.
    labels : dict, optional
        For each label, a function like f that returns the probability that an edge has that
        label. The functions must sum to 1.

    Raises
    ------
    InputError
        If a parameter is out of range, or `function` is asymmetric or has values outside [0, 1].

    Examples
    --------
    >>> Graphon(lambda x, y: x * y, 1000, rho=0.1).edges().shape[1]
    2
    """

    function: GraphonFunction
    n_nodes: int
    rho: float = 1.0
    dimensions: int = 1
    seed: int = 0
    labels: Mapping[Any, GraphonFunction] | None = None

    def __post_init__(self) -> None:
        check_integer("n_nodes", self.n_nodes, 2, MAX_NODE_COUNT)
        check_number("rho", self.rho, 0, 1, exclusive=True)
        check_integer("dimensions", self.dimensions, 1)
        check_integer("seed", self.seed, 0)
        check_symmetry(self.function, self.dimensions)

    @classmethod
    def blocks(cls, blocks: ArrayLike, n_nodes: int, rho: float = 1.0, seed: int = 0) -> Graphon:
        """Return a stochastic block model with blocks of equal size.

        Parameters
        ----------
        blocks : int or array-like of shape (k, k)
            The symmetric matrix of f between blocks, or the size of a random one whose entries are
            uniform on [0, 1].
        n_nodes, rho, seed
            See `Graphon`.

        Returns
        -------
        Graphon

        Raises
        ------
        InputError
            If `blocks` is neither an integer from 1 to 4096 nor a symmetric matrix.

        Examples
        --------
        >>> len(Graphon.blocks([[1, 0], [0, 1]], 6).edges())
        6
        """
        if np.ndim(blocks) == 0:
            size = check_integer("blocks", blocks, 1, _MAX_BLOCK_COUNT)
            upper = np.triu(np.random.default_rng([seed, _BLOCK_STREAM]).random((size, size)))
            blocks = upper + np.triu(upper, 1).T
        return cls(create_block_function(blocks), n_nodes, rho, seed=seed)

    @classmethod
    def distance(cls, n_nodes: int, rho: float = 1.0, seed: int = 0) -> Graphon:
        """Return the graphon whose f is the distance between two points on a circle of length 2.

        Parameters
        ----------
        n_nodes, rho, seed
            See `Graphon`.

        Returns
        -------
        Graphon
            Its eigenvalues are 1 / 2 and, twice for each odd k, ``-2 / (pi * k) ** 2``.

        Examples
        --------
        >>> Graphon.distance(100).function(0.25, 0.5)
        0.5
        """
        return cls(compute_circle_distance, n_nodes, rho, seed=seed)

    @classmethod
    def minimum(cls, n_nodes: int, rho: float = 1.0, seed: int = 0) -> Graphon:
        """Return the graphon whose f is min(x, y).

        Parameters
        ----------
        n_nodes, rho, seed
            See `Graphon`.

        Returns
        -------
        Graphon
            Its eigenvalues are ``(2 / (pi * k)) ** 2`` for each odd k.

        Examples
        --------
        >>> float(Graphon.minimum(100).function(0.25, 0.5))
        0.25
        """
        return cls(np.minimum, n_nodes, rho, seed=seed)

    @classmethod
    def fourier(
        cls, coefficients: Sequence[float], n_nodes: int, rho: float = 1.0, seed: int = 0
    ) -> Graphon:
        """Return the graphon whose f is the sum over k of c[k] * cos(2 * pi * k * (x - y)).

        Parameters
        ----------
        coefficients : sequence of float
            The coefficients c. The series must have values from 0 to 1.
        n_nodes, rho, seed
            See `Graphon`.

        Returns
        -------
        Graphon
            Its eigenvalues are c[0] and, twice for each k above 0, c[k] / 2.

        Examples
        --------
        >>> float(Graphon.fourier([0.5, 0.25], 100).function(0.1, 0.1))
        0.75
        """
        function = partial(compute_cosine_series, np.array(coefficients, float))
        return cls(function, n_nodes, rho, seed=seed)

    @classmethod
    def labelled_blocks(
        cls,
        n_nodes: int,
        omega: float,
        blocks: int,
        a: float,
        b: float,
        within: LabelDistribution,
        across: LabelDistribution,
        seed: int = 0,
    ) -> Graphon:
        """Return a block model with edge labels, and blocks of equal size.

        Parameters
        ----------
        n_nodes, seed
            See `Graphon`.
        omega : float
            The density: rho is ``omega / n_nodes``.
        blocks : int
            The number of blocks.
        a, b : float
            f is ``a / (a + b)`` within a block and ``b / (a + b)`` across blocks.
        within, across : dict
            The probability of each label on an edge within a block, and across blocks.

        Returns
        -------
        Graphon

        Raises
        ------
        InputError
            If a parameter is out of range.

        Examples
        --------
        >>> graphon = Graphon.labelled_blocks(100, 20, 2, 1, 1, {"+": 1}, {"-": 1})
        >>> sorted(set(graphon.table()["label"]))
        ['+', '-']
        """
        check_integer("n_nodes", n_nodes, 2)
        check_number("omega", omega, 0, n_nodes, exclusive=True)
        is_same_block = np.eye(check_integer("blocks", blocks, 1, _MAX_BLOCK_COUNT), dtype=bool)
        function = create_block_function(np.where(is_same_block, *_normalize_rates(a, b)))
        labels = {}
        for label in {**within, **across}:
            matrix = np.where(is_same_block, within.get(label, 0), across.get(label, 0))
            labels[label] = create_block_function(matrix)
        return cls(function, n_nodes, omega / n_nodes, seed=seed, labels=labels)

    @cached_property
    def positions(self) -> np.ndarray:
        """The position of each id. One dimension is stratified, so that blocks have equal sizes."""
        rng = np.random.default_rng([self.seed, _POSITION_STREAM])
        if self.dimensions > 1:
            return rng.random((self.n_nodes, self.dimensions))
        return (rng.permutation(self.n_nodes) + rng.random(self.n_nodes)) / self.n_nodes

    def label_probability(self, pairs: ArrayLike) -> np.ndarray:
        """Return the true distribution of each pair's label, given that the pair is linked.

        Parameters
        ----------
        pairs : array-like of shape (m, 2)
            The two ids of each pair.

        Returns
        -------
        ndarray of shape (m, number of labels)
            The columns follow the sorted order of the labels.

        Raises
        ------
        InputError
            If `pairs` is invalid, there are no labels, or their probabilities do not sum to 1.

        Examples
        --------
        >>> labels = {"a": lambda x, y: 0.25, "b": lambda x, y: 0.75}
        >>> Graphon(np.minimum, 10, labels=labels).label_probability([(0, 1)]).tolist()
        [[0.25, 0.75]]
        """
        if not self.labels:
            raise InputError(f"label_probability requires labels; got labels={self.labels!r}.")
        x, y = self.positions[self._validate_pairs(pairs).T]
        columns = [evaluate_function(self.labels[label], x, y) for label in sorted(self.labels)]
        probabilities: np.ndarray = np.column_stack(columns)
        sums = probabilities.sum(axis=1)
        if not np.allclose(sums, 1):
            raise InputError(
                "The functions in labels must sum to 1 for every pair; "
                f"got sums from {sums.min():g} to {sums.max():g}."
            )
        return probabilities

    def __getstate__(self) -> dict[str, object]:
        """Omit the positions, which each process derives from the seed."""
        return {name: value for name, value in vars(self).items() if name != "positions"}

    @property
    def _output_formats(self) -> tuple[str, ...]:
        return ("parquet",) if self.labels else super()._output_formats

    @property
    def _expected_draw_count(self) -> float:
        return self.rho * self.n_nodes**2 / 2 + self.n_nodes

    def _compute_probabilities(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        values = evaluate_function(self.function, self.positions[sources], self.positions[targets])
        probabilities: np.ndarray = self.rho * values
        return probabilities

    def _sample_edges(self, part_index: int) -> np.ndarray:
        # The candidates come from a block model with one block and equal weights.
        block_bounds = np.array([0, self.n_nodes])
        candidates, rng = draw_pairs(
            np.arange(part_index, self.n_nodes, self._part_count),
            [(block_bounds, np.ones(self.n_nodes))],
            np.full((1, 1), float(self.rho)),
            self._expected_draw_count / self._part_count,
            [self.seed, _EDGE_STREAM, part_index],
        )
        batch_count = len(candidates) * self.dimensions // _COORDINATES_PER_BATCH + 1
        edges = []
        for batch in np.array_split(candidates, batch_count):
            is_accepted = rng.random(len(batch)) * self.rho < self._compute_probabilities(*batch.T)
            edges.append(batch[is_accepted])
        return np.concatenate(edges)

    def _sample_table(self, part_index: int) -> pa.Table:
        table = super()._sample_table(part_index)
        if not self.labels:
            return table
        probabilities = self.label_probability(np.column_stack(table.columns))
        rng = np.random.default_rng([self.seed, _LABEL_STREAM, part_index])
        draws = rng.random((len(probabilities), 1))
        label_indices = np.count_nonzero(draws > probabilities.cumsum(axis=1)[:, :-1], axis=1)
        return table.append_column("label", pa.array(sorted(self.labels)).take(label_indices))


def impossibility_threshold(
    blocks: int, a: float, b: float, within: LabelDistribution, across: LabelDistribution
) -> float:
    """Return the omega below which no method infers labels better than guessing does.

    Parameters
    ----------
    blocks, a, b, within, across
        See `Graphon.labelled_blocks`.

    Returns
    -------
    float
        The threshold, which is infinite if pairs within and across blocks do not differ.

    Raises
    ------
    InputError
        If `a` or `b` is negative, both are 0, or `blocks` is not a positive integer.

    Examples
    --------
    >>> impossibility_threshold(2, 1, 1, {"+": 1}, {"-": 1})
    2.0
    """
    within_rate, across_rate = _normalize_rates(a, b)
    difference = sum(
        abs(within_rate * within.get(label, 0) - across_rate * across.get(label, 0))
        for label in {**within, **across}
    )
    return check_integer("blocks", blocks, 1) / difference if difference else np.inf


def _normalize_rates(a: float, b: float) -> tuple[float, float]:
    total = check_number("a", a, 0) + check_number("b", b, 0)
    check_number("a + b", total, 0, exclusive=True)
    return a / total, b / total
