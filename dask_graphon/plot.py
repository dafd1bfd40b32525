"""Plots of fitted models, drawn with Matplotlib."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import LogLocator, MaxNLocator

from dask_graphon.analysis.clustering import sample_rows
from dask_graphon.errors import InputError, check_integer
from dask_graphon.evaluation.calibration import compute_self_calibration
from dask_graphon.kinds import GraphKind
from dask_graphon.scoring.factors import NodeFactors
lazy from dask_graphon.estimators.base import get_fitted_model
lazy from dask_graphon.estimators.label_predictor import LabelPredictor
lazy from dask_graphon.estimators.link_predictor import LinkPredictor
lazy from dask_graphon.estimators.usvt import USVT

type LinkEstimator = USVT | LinkPredictor
type Estimator = LinkEstimator | LabelPredictor

_SIGNAL_COLOR = "#1f6fb2"
_NOISE_COLOR = "#9aa3ab"
_GUIDE_COLOR = "#c8442c"
_COLOR_LIMIT_QUANTILE = 0.999
_MAX_LARGE_MARKERS = 500
_MIN_PREDICTED_EDGES = 5  # A decade of probability with fewer is too noisy to plot.
_ZERO_COUNT_SUBSTITUTE = 0.5  # A logarithmic axis cannot show 0.
_CALIBRATED_RATIOS = (0.8, 1.25)


def graphon(model: LinkEstimator, resolution: int = 200, ax: Axes | None = None) -> Axes:
    """Plot the step-function estimate, on a square-root color scale that shows faint blocks.

    Parameters
    ----------
    model : USVT or LinkPredictor
        A fitted model.
    resolution : int, default 200
        The maximum number of steps along each axis.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `model` predicts labels.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> model = dg.USVT().fit(dg.BlockModel(200, 20, blocks=2).edges())
    >>> dg.plot.graphon(model).get_title()
    'Graphon'
    """
    summary = model.summary()
    _check_link_method(summary, "model")
    ax = _resolve_axes(ax)
    values = model.graphon(resolution).values
    color_limit = float(np.quantile(values, _COLOR_LIMIT_QUANTILE)) or 1
    norm = PowerNorm(0.5, 0, color_limit)
    image = ax.imshow(
        values, extent=(0, 1, 1, 0), cmap="magma_r", norm=norm, interpolation="nearest"
    )
    quantity = "weight" if summary["weighted"] else "probability"
    ax.figure.colorbar(image, ax=ax, label=f"mean {quantity}")
    is_undirected = summary["kind"] == GraphKind.UNDIRECTED
    column_name = "nodes" if is_undirected else "targets"
    row_name = "nodes" if is_undirected else "sources"
    ax.set(title="Graphon", xlabel=f"{column_name}, ordered by the embedding", ylabel=row_name)
    return ax


def spectrum(model: Estimator, ax: Axes | None = None) -> Axes:
    """Plot the singular values that the solver computed, and the threshold of each.

    Parameters
    ----------
    model : USVT or LinkPredictor
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `model` has no stored spectrum.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> model = dg.USVT().fit(dg.BlockModel(200, 20, blocks=2).edges())
    >>> dg.plot.spectrum(model).get_title()
    'Spectrum'
    """
    summary = model.summary()
    stored_spectrum = summary.get("spectrum")
    if stored_spectrum is None:
        raise InputError(
            f"model (method={summary.get('method')!r}) has no stored spectrum. "
            "Fit a USVT or a LinkPredictor again."
        )
    ax = _resolve_axes(ax)
    singular_values = np.array(stored_spectrum["sizes"])
    is_kept = np.array(stored_spectrum["kept"], bool)
    ranks = np.arange(1, len(singular_values) + 1)
    for mask, color, label in (
        (is_kept, _SIGNAL_COLOR, "kept"),
        (~is_kept, _NOISE_COLOR, "discarded (approximate)"),
    ):
        ax.plot(ranks[mask], singular_values[mask], "o", color=color, markersize=4, label=label)
    is_automatic = summary["params"].get("threshold", "auto") == "auto"
    threshold_label = "noise floor" if is_automatic else "threshold"
    ax.step(ranks, stored_spectrum["bars"], color=_GUIDE_COLOR, where="mid", label=threshold_label)
    is_normalized = summary["normalized"]
    ax.set(
        title="Spectrum",
        xlabel="component, after the degree term" if is_normalized else "component",
        ylabel="singular value, scaled" if is_normalized else "singular value",
    )
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return ax


def embedding(
    model: Estimator,
    components: tuple[int, int] | None = None,
    n_nodes: int = 5000,
    ax: Axes | None = None,
) -> Axes:
    """Plot a random sample of the nodes on two columns of `embedding_`.

    Parameters
    ----------
    model : USVT, LinkPredictor or LabelPredictor
        A fitted model.
    components : tuple of two ints, optional
        The column indices. The default is (1, 2) or, with fewer than three columns, the first and
        the last.
    n_nodes : int, default 5000
        The maximum number of nodes to plot.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If a component is out of range, or `n_nodes` is not a positive integer.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> model = dg.USVT().fit(dg.BlockModel(200, 20, blocks=2).edges())
    >>> dg.plot.embedding(model, n_nodes=50).get_title()
    'Embedding of 50 nodes'
    """
    ax = _resolve_axes(ax)
    rows = sample_rows(_get_source_nodes(model), check_integer("n_nodes", n_nodes, 1))
    source_scales, *_ = model.summary().get("column_scales", [1])
    rows = rows * source_scales
    last_column = rows.shape[1] - 1
    default_components = (1, 2) if last_column >= 2 else (0, last_column)
    x_column, y_column = (
        check_integer("Each of components", component, 0, last_column)
        for component in components or default_components
    )
    ax.scatter(
        rows[:, x_column],
        rows[:, y_column],
        s=4 if len(rows) > _MAX_LARGE_MARKERS else 14,
        color=_SIGNAL_COLOR,
        alpha=0.4,
        linewidths=0,
        rasterized=True,
    )
    ax.set(
        title=f"Embedding of {len(rows):,} nodes",
        xlabel=f"component {x_column}",
        ylabel=f"component {y_column}",
    )
    ax.locator_params(nbins=5)
    return ax


def _get_source_nodes(model: Estimator) -> NodeFactors:
    if isinstance(model, LabelPredictor):
        return get_fitted_model(model).scorer.sides.source
    return get_fitted_model(model).scorer.factors.sides.source


def calibration(scores: dict[str, Any] | LinkEstimator, ax: Axes | None = None) -> Axes:
    """Plot the ratio of observed to predicted edges in each decade of probability.

    Parameters
    ----------
    scores : dict, USVT or LinkPredictor
        The result of `evaluate`, or a fitted model. Each of a model's training edges is scored as
        if it were unobserved.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `scores` comes from a model of labels.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> model = dg.USVT().fit(dg.BlockModel(200, 20, blocks=2).edges())
    >>> dg.plot.calibration(model).get_title()
    'Calibration'
    """
    _check_link_method(scores if isinstance(scores, dict) else scores.summary(), "scores")
    ax = _resolve_axes(ax)
    rows = scores["calibration"] if isinstance(scores, dict) else compute_self_calibration(scores)
    rows = [row for row in rows if row["predicted"] >= _MIN_PREDICTED_EDGES]
    upper_bounds = np.array([row["to"] for row in rows], float)
    predicted_counts = np.array([row["predicted"] for row in rows], float)
    observed_counts = np.array([row["found"] for row in rows], float)
    ratios = np.maximum(observed_counts, _ZERO_COUNT_SUBSTITUTE) / predicted_counts
    standard_errors = np.sqrt(observed_counts) / predicted_counts
    decade_centers = upper_bounds / np.sqrt(10)

    ax.axhspan(*_CALIBRATED_RATIOS, color=_NOISE_COLOR, alpha=0.2, linewidth=0)
    ax.axhline(1, color=_GUIDE_COLOR, linewidth=1)
    ax.errorbar(decade_centers, ratios, 2 * standard_errors, fmt="o-", color=_SIGNAL_COLOR)
    _format_calibration_axes(ax, upper_bounds, ratios)
    return ax


def _format_calibration_axes(ax: Axes, upper_bounds: np.ndarray, ratios: np.ndarray) -> None:
    ax.set(
        title="Calibration",
        xscale="log",
        yscale="log",
        xlabel="predicted probability",
        ylabel="edges found / edges predicted",
    )
    ax.set_xlim(min(upper_bounds, default=1) / 10, max(upper_bounds, default=1))
    ax.set_ylim(min(0.4, 0.8 * ratios.min(initial=1)), max(2.5, 1.25 * ratios.max(initial=1)))
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("")


def _resolve_axes(ax: Axes | None) -> Axes:
    """Return `ax` or, if it is None, the axes of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # This selects a backend, so it is imported only if needed.

    return pyplot.figure().add_subplot()


def _check_link_method(summary: dict[str, Any], parameter_name: str) -> None:
    if summary.get("method") == "labels":
        raise InputError(
            f"This plot is of links, not labels, but {parameter_name} has method='labels'. "
            "Use a USVT or a LinkPredictor."
        )
