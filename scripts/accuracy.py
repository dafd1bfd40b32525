"""Compare USVT's squared error on known graphons with that of the best truncated SVD."""

import statistics
import sys

from environment import ROOT

import dask_graphon as dg

sys.path.insert(0, str(ROOT))
from tests.helpers.reference import (
    GRAPHONS,
    compute_best_truncation_error,
    read_matrix,
    sample_graph,
)

NODE_COUNT = 1000
MEAN_DEGREES = (8, 20, 60, 150, 400)
SEEDS = range(100, 105)


def compute_error_ratio(graphon_name, mean_degree, seed):
    """Return USVT's error over that of hard truncation at the rank with the lowest true error."""
    probabilities, adjacency = sample_graph(graphon_name, NODE_COUNT, mean_degree, seed)
    estimate = dg.USVT().fit(read_matrix(adjacency)).probability_matrix().compute()
    squared_error = ((estimate - probabilities) ** 2).sum()
    return squared_error / compute_best_truncation_error(probabilities, adjacency)


def main():
    print(f"Mean (worst) of {len(SEEDS)} graphs of {NODE_COUNT} nodes, at degrees {MEAN_DEGREES}")
    for graphon_name in GRAPHONS:
        cells = []
        for mean_degree in MEAN_DEGREES:
            ratios = [compute_error_ratio(graphon_name, mean_degree, seed) for seed in SEEDS]
            cells.append(f"{statistics.fmean(ratios):.2f} ({max(ratios):.3f})")
        print(f"{graphon_name:15}", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    main()
