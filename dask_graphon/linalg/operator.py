"""The interface between the solver and the matrix that it decomposes."""

from typing import NamedTuple, Protocol

import numpy as np

from dask_graphon.linalg.spectrum import WeightedRowStatistics


class Product[Panel](NamedTuple):
    block: list[Panel]
    column_norms: np.ndarray


class Projection(NamedTuple):
    gram: np.ndarray  # block.T @ block
    projected: np.ndarray  # block.T @ product


class Rotation[Panel](NamedTuple):
    blocks: list[list[Panel]]
    residual_norms: np.ndarray  # of the columns of (last block - first block * values)
    row_statistics: WeightedRowStatistics  # of the first block


class Operator[Panel](Protocol):
    """A symmetric matrix L. A block of vectors is a list of opaque panels of equal width.

    A two-sided operator maps vectors on either side to the other side. Its eigenvalues are the
    singular values of a rectangular matrix, with both signs. The solver then searches the smaller
    side only, and finds each singular value once.
    """

    size: int  # the number of rows on the searched side
    is_two_sided: bool
    panel_width: int

    def random(self, panel_indices: range, seed: int) -> list[Panel]:
        """Return columns of about unit norm that depend only on `seed` and their panel's index."""

    def multiply(
        self,
        block: list[Panel],
        gain: float = 1.0,
        previous: list[Panel] | None = None,
        decay: float = 0.0,
        reduced_precision: bool = False,
    ) -> Product[Panel]:
        """Return gain * L @ block - decay * previous.

        With `reduced_precision`, three significant digits suffice. `previous` may be overwritten,
        unless it is `block`.
        """

    def project(self, block: list[Panel], product: list[Panel]) -> Projection:
        """Return the inner products of the columns, in float64."""

    def rotate(
        self, blocks: list[list[Panel]], basis: np.ndarray, values: np.ndarray
    ) -> Rotation[Panel]:
        """Multiply one or two blocks by `basis`. They may be overwritten."""

    def report_iteration(self, iteration_count: int) -> None:
        """Report that the solver has finished `iteration_count` iterations."""
