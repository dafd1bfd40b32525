"""The method that `fit`, `predict` and `evaluate` use when none is given."""

from typing import Any

from dask_graphon.ingest.api import find_stored_graph
from dask_graphon.readers.schema import Column


def choose_default_method(
    edges: Any,
    *,
    weight: Column | None = None,
    label: Column | None = None,
    has_usvt_options: bool = False,
    requires_links: bool = False,
) -> str:
    """Return "usvt" for weights or its own options, else "labels" for labels, else "links".

    A stored graph's weights and labels count like `weight` and `label`. With `requires_links`,
    the model must rank links, so labels are ignored.
    """
    graph = find_stored_graph(edges)
    has_weights = weight is not None or (graph is not None and graph.weighted)
    has_labels = label is not None or (graph is not None and bool(graph.classes))
    if has_weights or has_usvt_options:
        return "usvt"
    if has_labels and not requires_links:
        return "labels"
    return "links"
