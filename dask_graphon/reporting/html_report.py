"""A self-contained HTML page about a fitted model."""

import base64
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from html import escape
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dask_graphon import plot
from dask_graphon.estimators.base import GraphEstimator, get_fitted_model
from dask_graphon.estimators.label_predictor import LabelPredictor
from dask_graphon.evaluation.calibration import compute_self_calibration
from dask_graphon.graph.csr_rows import read_rows, sample_sources
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.summary_text import format_summary_html
from dask_graphon.reporting.findings import CalibrationTable, Summary, list_findings
from dask_graphon.runtime.progress import ProgressReporter
from dask_graphon.storage.path import PathLike, resolve_path
from dask_graphon.writers.atomic_output import get_output_format, stage_output
from dask_graphon.writers.ownership import REPORT_PREAMBLE

_SAMPLE_NODE_COUNT = 5
_SAMPLE_LINKS_PER_NODE = 3
_SAMPLE_SEED = 0
_FIGURE_INCHES = (5.4, 4.2)
_FIGURE_DPI = 130
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2329;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2rem; border-bottom: 1px solid #d5dae0 }
table { border-collapse: collapse }
th, td { padding: .15rem 1.2rem .15rem 0; text-align: left; overflow-wrap: anywhere }
main { display: grid; gap: 1rem 2rem;
       grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)) }
figure { margin: 0 }
img { width: 100%; max-width: 34rem }
figcaption { color: #55606a; font-size: .9rem }
"""


class _Plot(NamedTuple):
    draw: Callable[..., Axes]  # takes the keyword argument `ax`
    caption: str


def write_report(model: plot.Estimator, path: PathLike, overwrite: bool = False) -> None:
    """Write a model's summary, findings, plots and sample predictions to one HTML file.

    Parameters
    ----------
    model : USVT, LinkPredictor or LabelPredictor
        A fitted model. The report contains some of its node ids.
    path : str or path-like
        The file to write, with the suffix `.html`.
    overwrite : bool, default False
        Whether to replace an earlier report.

    Raises
    ------
    InputError
        If `path` has another suffix.
    OutputExistsError
        If `path` exists and cannot be replaced.

    Examples
    --------
    >>> import dask_graphon as dg
    >>> model = dg.USVT().fit(dg.BlockModel(200, 20, blocks=2).edges())
    >>> dg.write_report(model, "report.html")
    """
    location = resolve_path(path)
    get_output_format(location, ("html",))
    with (
        ProgressReporter().track_stage("Drawing the report"),
        stage_output(location, overwrite) as output,
    ):
        output.write(_render_page(model).encode())


def _render_page(model: plot.Estimator) -> str:
    summary = model.summary()
    calibration: CalibrationTable = []
    # Drawing uses one core, so it runs beside the computations.
    with ThreadPoolExecutor(1) as pool:
        figures = [pool.submit(_render_figure, item) for item in _list_plots(model, summary)]
        if "spectrum" in summary and not summary["weighted"]:
            calibration = compute_self_calibration(model)
            draw = partial(plot.calibration, {"calibration": calibration})
            caption = "Each edge is scored as if unobserved. For a stricter test, run evaluate."
            figures.append(pool.submit(_render_figure, _Plot(draw, caption)))
        predictions = _sample_predictions(model)
    findings = list_findings(summary, calibration)
    class_name = type(model).__name__
    return f"""{REPORT_PREAMBLE}<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{class_name} report</title><style>{_STYLE}</style>
<h1>{class_name} on {summary["n_nodes"]:,} nodes</h1>{format_summary_html(summary)}
<h2>Findings</h2><ul>{"".join(f"<li>{escape(finding)}</li>" for finding in findings)}</ul>
<h2>Pictures</h2><main>{"".join(figure.result() for figure in figures)}</main>
<h2>Sample predictions</h2>
{predictions.to_html(index=False, border=0, float_format="{:.3g}".format)}
</html>
"""


def _list_plots(model: plot.Estimator, summary: Summary) -> list[_Plot]:
    plots = []
    if not isinstance(model, LabelPredictor):
        caption = "Similar nodes are adjacent. Dark squares are groups that link to each other."
        plots.append(_Plot(partial(plot.graphon, model), caption))
    if "spectrum" in summary:
        caption = "Components above the line are treated as signal."
        plots.append(_Plot(partial(plot.spectrum, model), caption))
    plots.append(_Plot(partial(plot.embedding, model), "Nearby nodes behave similarly."))
    return plots


def _render_figure(item: _Plot) -> str:
    """Return an HTML figure with the plot as an embedded PNG."""
    figure = Figure(_FIGURE_INCHES, dpi=_FIGURE_DPI, layout="constrained")
    title = item.draw(ax=figure.subplots()).get_title()
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    encoded_png = base64.b64encode(png.getvalue()).decode()
    return (
        f'<figure><img alt="{title}" src="data:image/png;base64,{encoded_png}">'
        f"<figcaption>{item.caption}</figcaption></figure>"
    )


def _sample_predictions(model: plot.Estimator) -> pd.DataFrame:
    """Return the top new links of a few nodes, or the labels predicted for a few edges."""
    graph = get_fitted_model(cast(GraphEstimator[Any, Any], model)).graph
    source_indices = sample_sources(graph, _SAMPLE_NODE_COUNT, _SAMPLE_SEED)
    if not isinstance(model, LabelPredictor):
        source_ids = graph.indexes.source.take(source_indices)
        links = model.top_links(_SAMPLE_LINKS_PER_NODE, source_ids)
        return links.compute()
    edges = _read_first_edges(graph, source_indices)
    if edges.empty or not graph.classes:
        return edges
    return edges.assign(
        label=np.asarray(model.predict(edges)),
        label_probability=np.asarray(model.predict_proba(edges)).max(axis=1),
    )


def _read_first_edges(graph: Graph, source_indices: np.ndarray) -> pd.DataFrame:
    """Return the ids of the first few edges of each source."""
    rows = read_rows(graph.matrices.source, source_indices)
    offsets_in_row = np.arange(len(rows.indices)) - rows.indptr[rows.row_indices]
    is_selected = offsets_in_row < _SAMPLE_LINKS_PER_NODE
    source_ids = graph.indexes.source.take(source_indices[rows.row_indices[is_selected]])
    target_ids = graph.indexes.target.take(rows.indices[is_selected].astype(np.int64))
    return pd.DataFrame({"src": source_ids.to_pylist(), "dst": target_ids.to_pylist()})
