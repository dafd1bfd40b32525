"""The experiments of Xu (2017), on the convergence rates of USVT."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import dask_graphon as dg
from experiments.common import sample_graph, sample_pairs, save_figure

NODE_COUNTS = [250, 500, 1000, 2000, 4000]
LARGE_NODE_COUNTS = [1000, 10_000, 100_000, 1_000_000]
RHO_VALUES = [0.4, 0.2, 0.1, 0.05]
_TEST_PAIR_COUNT = 200_000


class Curve(NamedTuple):
    label: str
    create_graphon: Callable[[int, float, int], dg.Graphon]  # from n_nodes, rho and seed
    rho: float
    block_count: int = 1  # The curves of a figure coincide as functions of n * rho / block_count.


class PaperFigure(NamedTuple):
    title: str
    published_slope: float
    curves: list[Curve]


def _vary_rho(create_graphon, block_count=1):
    return [Curve(f"rho = {rho}", create_graphon, rho, block_count) for rho in RHO_VALUES]


PAPER_FIGURES = [
    PaperFigure(
        "Figure 1: blocks, rho = 0.1",
        -1,
        [Curve(f"k = {k}", partial(dg.Graphon.blocks, k), 0.1, k) for k in (2, 4, 8, 16)],
    ),
    PaperFigure("Figure 2: four blocks", -1, _vary_rho(partial(dg.Graphon.blocks, 4), 4)),
    PaperFigure("Figure 3: |x - y|", -0.8, _vary_rho(dg.Graphon.distance)),
    PaperFigure("Figure 4: min(x, y)", -0.7, _vary_rho(dg.Graphon.minimum)),
]


def _compute_errors(graphon):
    """Return the mean squared errors of Algorithm 1 and of the default, as estimates of f."""
    graph = sample_graph(graphon)
    pairs = sample_pairs(graphon.n_nodes, _TEST_PAIR_COUNT)
    expected = graphon.probability(pairs) / graphon.rho
    paper_model = dg.USVT("universal", "hard", normalize=False, rho=graphon.rho)
    default_model = dg.USVT(rho=graphon.rho)
    return [
        np.mean((model.fit(graph).predict_proba(pairs) - expected) ** 2)
        for model in (paper_model, default_model)
    ]


def _compute_mean_errors(curve, node_count, run_count):
    graphons = (curve.create_graphon(node_count, curve.rho, seed) for seed in range(run_count))
    return np.mean([_compute_errors(graphon) for graphon in graphons], axis=0)


def _fit_log_slope(x, y):
    slope, _ = np.polyfit(np.log(x), np.log(y), 1)
    return slope


def _plot_errors(axes, x, errors, label, color):
    paper_errors, default_errors = errors.T
    axes.loglog(x, paper_errors, "o-", color=color, markersize=4, label=label)
    axes.loglog(x, default_errors, ":", color=color)


def _repeat_paper_figure(paper_figure, size_axes, degree_axes, run_count):
    """Plot the errors against n and against n * rho, and print a row of the table of slopes."""
    points = []
    for index, curve in enumerate(paper_figure.curves):
        errors = np.array([_compute_mean_errors(curve, n, run_count) for n in NODE_COUNTS])
        curve_degrees = np.multiply(NODE_COUNTS, curve.rho / curve.block_count)
        _plot_errors(size_axes, NODE_COUNTS, errors, curve.label, f"C{index}")
        _plot_errors(degree_axes, curve_degrees, errors, curve.label, f"C{index}")
        points.append(np.column_stack([curve_degrees, errors]))
    degrees, paper_errors, default_errors = np.concatenate(points).T
    is_right_half = degrees >= np.median(degrees)  # The published rates are asymptotic.
    paper_slope = _fit_log_slope(degrees[is_right_half], paper_errors[is_right_half])

    size_axes.set(title=paper_figure.title, xlabel="n", ylabel="mean squared error")
    size_axes.set_xticks(NODE_COUNTS[::2], map(str, NODE_COUNTS[::2]))
    size_axes.set_xticks([], minor=True)
    degree_axes.legend(frameon=False, loc="upper right")
    degree_axes.set(
        xlabel="n rho / k" if "blocks" in paper_figure.title else "n rho",
        title=f"slope {paper_slope:.2f} on the right half",
    )
    cells = [
        paper_figure.published_slope,
        paper_slope,
        _fit_log_slope(degrees, paper_errors),
        _fit_log_slope(degrees[is_right_half], default_errors[is_right_half]),
        np.exp(np.log(default_errors / paper_errors).mean()),
    ]
    print(f"| {paper_figure.title} |", *(f"{cell:.2f} |" for cell in cells), flush=True)


def plot_convergence_rates(run_count):
    figure = Figure((13, 6.4), layout="constrained")
    axes_columns = figure.subplots(2, len(PAPER_FIGURES)).T
    for paper_figure, (size_axes, degree_axes) in zip(PAPER_FIGURES, axes_columns, strict=True):
        _repeat_paper_figure(paper_figure, size_axes, degree_axes, run_count)
    save_figure(figure, "rates")


def plot_large_graph_errors():
    """Plot the error for min(x, y), with up to a million nodes.

    The mean degree grows as the cube root of n, because a fixed rho would give 1e11 edges.
    """
    graphons = [dg.Graphon.minimum(n, 3 * n ** (-2 / 3)) for n in LARGE_NODE_COUNTS]
    errors = np.array([_compute_errors(graphon) for graphon in graphons])
    paper_errors, default_errors = errors.T
    degrees = [graphon.n_nodes * graphon.rho for graphon in graphons]

    figure = Figure((4.6, 3.6), layout="constrained")
    axes = figure.subplots()
    _plot_errors(axes, degrees, errors, "Algorithm 1", "C0")
    for node_count, degree, error in zip(LARGE_NODE_COUNTS, degrees, paper_errors, strict=True):
        axes.annotate(f" {node_count:,}", (degree, error))
    axes.set(
        title="min(x, y), up to a million nodes",
        xlabel="n rho",
        ylabel="mean squared error",
        xlim=(25, 600),
    )
    print(
        f"million: errors {errors.round(4).tolist()}, slopes"
        f" {_fit_log_slope(degrees, paper_errors):.2f}"
        f" and {_fit_log_slope(degrees, default_errors):.2f}"
    )
    save_figure(figure, "million")


def _print_spectrum(graphon, expected_eigenvalues):
    model = dg.USVT(threshold=0, max_rank=len(expected_eigenvalues)).fit(sample_graph(graphon))
    sampled_eigenvalues = model.eigenvalues_ / graphon.n_nodes
    print("operator", np.round(expected_eigenvalues, 4), "sampled", sampled_eigenvalues.round(4))


def print_spectra():
    """Compare the eigenvalues of two graphon operators with those of sampled graphs."""
    node_count = 4000
    distance_eigenvalues = [0.5, *np.repeat(-2 / (np.pi * np.array([1, 3])) ** 2, 2)]
    minimum_eigenvalues = (2 / (np.pi * np.array([1, 3, 5]))) ** 2
    _print_spectrum(dg.Graphon.distance(node_count), distance_eigenvalues)
    _print_spectrum(dg.Graphon.minimum(node_count), minimum_eigenvalues)
