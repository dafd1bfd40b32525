"""Link probabilities for graphs too large for memory."""

from dask_graphon.errors import GraphonError

# Lazy, so that `--help` and single queries do not import Numba, pandas and scikit-learn.
lazy import dask_graphon.plot as plot
lazy from dask_graphon.datasets.block_model import BlockModel
lazy from dask_graphon.datasets.graphon import Graphon, impossibility_threshold
lazy from dask_graphon.estimators.label_predictor import LabelPredictor
lazy from dask_graphon.estimators.link_predictor import LinkPredictor
lazy from dask_graphon.estimators.persistence import load
lazy from dask_graphon.estimators.usvt import USVT
lazy from dask_graphon.evaluation.evaluate import evaluate
lazy from dask_graphon.evaluation.grid_search import grid_search
lazy from dask_graphon.graph.graph import Graph, open_graph
lazy from dask_graphon.ingest.api import read_edges
lazy from dask_graphon.reporting.html_report import write_report

__version__ = "0.1.0"
__all__ = [
    "USVT",
    "BlockModel",
    "Graph",
    "Graphon",
    "GraphonError",
    "LabelPredictor",
    "LinkPredictor",
    "evaluate",
    "grid_search",
    "impossibility_threshold",
    "load",
    "open_graph",
    "plot",
    "read_edges",
    "write_report",
]
