"""The option --new-edges."""

from argparse import Namespace
from typing import Any

from dask_graphon.errors import InputError
from dask_graphon.link.fold_in import FoldInScorer
from dask_graphon.query.links import fold_in_new_edges, summarize_new_edges
from dask_graphon.query.model import FittedModel
from dask_graphon.runtime.context import ExecutionContext

_EDGES_LINE = (
    "new      {n_new_nodes:,} nodes and {n_edges:,} edges: {n_new_old_edges:,} new-old, "
    "{n_new_new_edges:,} new-new, {n_old_old_edges:,} old-old"
)
_DROPPED_ROWS_LINE = (
    "         dropped {n_duplicates:,} repeated and {n_self_loops:,} self loops, "
    "of {n_rows:,} new rows"
)
_UNUSED_EDGES_LINE = "unused   {n_unused_edges:,} edges between old nodes; fit again to use them"


def read_new_edges(
    context: ExecutionContext, args: Namespace, model: FittedModel[Any], options: dict[str, Any]
) -> FoldInScorer | None:
    """Return the scorer of the new nodes, or None without --new-edges."""
    if args.new_edges is None:
        return None
    if model.predicts_labels:
        raise InputError(
            f"--new-edges requires a model of links, but {args.model} predicts labels. "
            "Fit it again with the new edges."
        )
    return fold_in_new_edges(context, model, args.new_edges, weight=args.weight, **options)


def format_new_edges(new_nodes: FoldInScorer | None) -> list[str]:
    if new_nodes is None:
        return []
    summary = summarize_new_edges(new_nodes)
    lines = [_EDGES_LINE, _DROPPED_ROWS_LINE]
    if summary["n_unused_edges"]:
        lines.append(_UNUSED_EDGES_LINE)
    return [line.format(**summary) for line in lines]
