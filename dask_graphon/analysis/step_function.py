"""The low-rank estimate as a step function on the unit square."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from dask_graphon.analysis.node_ordering import order_nodes
from dask_graphon.graph.row_partitioning import split_row_batches, split_row_ranges
from dask_graphon.kinds import BySide, Side
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.scoring.protocols import LinkScorer

MAX_RESOLUTION = 10_000


@dataclass(frozen=True)
class StepFunction:
    """The mean estimate between equally large groups of nodes, ordered by similarity.

    Attributes
    ----------
    values : ndarray of shape (resolution, resolution)
        The mean low-rank score from each group to each group, clipped to the valid range.
    order : ndarray
        The indices into `nodes_` along the rows.
    target_order : ndarray
        The indices into `target_nodes_` along the columns.
    """

    values: np.ndarray
    order: np.ndarray
    target_order: np.ndarray

    def __call__(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Return the values at the points (x, y) of the unit square."""
        values: np.ndarray = self.values[self._find_steps(x), self._find_steps(y)]
        return values

    def _find_steps(self, coordinates: ArrayLike) -> np.ndarray:
        resolution = len(self.values)
        return np.asarray(np.multiply(coordinates, resolution)).astype(int).clip(0, resolution - 1)


def compute_step_function(
    context: ExecutionContext, scorer: LinkScorer, resolution: int
) -> StepFunction:
    """The mean score between two groups is the score of their mean factors."""
    factors = scorer.factors
    orders = factors.sides.map(partial(order_nodes, context))

    def compute_means(side: Side) -> np.ndarray:
        return _compute_step_means(context, factors.sides[side], orders[side], resolution)

    means = BySide.build(orders.sides, compute_means)
    values = (means.source * factors.signs @ means.target.T).clip(0, scorer.max_value)
    return StepFunction(values, orders.source, orders.target)


def _compute_step_means(
    context: ExecutionContext, nodes: NodeFactors, order: np.ndarray, resolution: int
) -> np.ndarray:
    node_count = len(nodes)
    if resolution >= node_count:  # each step takes the node at its midpoint
        midpoints = (np.arange(resolution) + 0.5) * node_count / resolution
        return nodes.factors.take(order[midpoints.astype(int)])
    steps = np.empty(node_count, np.int16)
    steps[order] = np.arange(node_count) * resolution // node_count
    task_inputs = [(row_range, steps[row_range]) for row_range in split_row_ranges(node_count)]
    sums = sum(context.map_tasks(partial(_sum_rows_by_step, nodes, resolution), task_inputs))
    means: np.ndarray = sums / np.bincount(steps)[:, None]
    return means


def _sum_rows_by_step(
    nodes: NodeFactors, resolution: int, task_input: tuple[slice, np.ndarray]
) -> np.ndarray:
    row_range, steps = task_input
    sums = np.zeros((resolution, nodes.factors.shape[1]))
    for rows in split_row_batches(row_range, 16 * sums.shape[1]):
        batch_steps = steps[rows.start - row_range.start : rows.stop - row_range.start]
        for column_index, column in enumerate(nodes.factors[rows].T):
            sums[:, column_index] += np.bincount(batch_steps, column, resolution)
    return sums
