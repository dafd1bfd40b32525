"""`export`: write a stored model's links, embedding or communities as a table."""

from argparse import Namespace
from typing import Any

from dask_graphon.cli.graph_options import get_text_options
from dask_graphon.cli.job import start_table_job
from dask_graphon.cli.new_edges import format_new_edges, read_new_edges
from dask_graphon.errors import InputError
from dask_graphon.estimators.seeds import draw_seed
from dask_graphon.graph.access import prepare_graph_context
from dask_graphon.graph.row_partitioning import split_row_ranges
from dask_graphon.graph.summary_text import format_summary
from dask_graphon.kinds import Side
from dask_graphon.link.fold_in import FoldInScorer
from dask_graphon.query.embedding_export import write_embedding
from dask_graphon.query.links import create_link_planner
from dask_graphon.query.model import FittedModel, open_model
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.table_output import write_table
from dask_graphon.scoring.factors import open_node_factors
from dask_graphon.scoring.protocols import LinkScorer
from dask_graphon.storage.path import resolve_path
lazy from dask_graphon.analysis.communities import find_communities  # imports scikit-learn

_LINK_MODES = ("--top", "--above", "--best")


def run_command(args: Namespace) -> list[str]:
    _check_options(args)
    model = open_model(args.model)
    inputs = [args.model, args.nodes, args.candidates, args.exclude, args.new_edges, args.labels]
    with start_table_job(args, inputs) as context:
        new_nodes = read_new_edges(context, args, model, get_text_options(args))
        if args.embedding:
            written = _export_embedding(context, args, model, new_nodes)
        elif model.predicts_labels:
            raise InputError(
                f"{args.model} predicts labels, not links. "
                f"Export a model of links with --labels {args.model}."
            )
        elif args.communities is not None:
            written = _export_communities(context, args, model)
        else:
            written = _export_links(context, args, model, new_nodes)
    summary_lines = format_summary(model.summarize()) + format_new_edges(new_nodes)
    return [*summary_lines, f"wrote    {written} to {args.out}"]


def _check_options(args: Namespace) -> None:
    mode = _get_mode(args)
    for option, is_given, allowed_modes in [
        ("--nodes", args.nodes, ["--top"]),
        ("--candidates", args.candidates, ["--top"]),
        ("--new-edges", args.new_edges, ["--top", "--embedding"]),
        ("--side", args.side != "source", ["--top", "--embedding", "--communities"]),
        ("--labels", args.labels, _LINK_MODES),
        ("--exclude", args.exclude, _LINK_MODES),
    ]:
        if is_given and mode not in allowed_modes:
            raise InputError(f"{option} requires {' or '.join(allowed_modes)}; got {mode}.")


def _get_mode(args: Namespace) -> str:
    """Return the option that selects what to export. The parser requires exactly one."""
    if args.embedding:
        return "--embedding"
    names = ("communities", "top", "best", "above")
    return next(f"--{name}" for name in names if getattr(args, name) is not None)


def _export_embedding(
    context: ExecutionContext,
    args: Namespace,
    model: FittedModel[Any],
    new_nodes: FoldInScorer | None,
) -> str:
    sides = new_nodes.new_sides if new_nodes else open_node_factors(model.graph, model.stored.group)
    nodes = sides[Side(args.side)]
    if nodes is None:
        raise InputError(f"None of the new nodes is a {args.side}. Choose the other --side.")
    return f"{write_embedding(context, nodes, resolve_path(args.out), args.overwrite):,} nodes"


def _export_communities(
    context: ExecutionContext, args: Namespace, model: FittedModel[LinkScorer]
) -> str:
    context = prepare_graph_context(context, model.graph)
    seed = draw_seed(model.metadata.parameters.random_state)
    count = args.communities or None  # the option without a value gives 0
    communities = find_communities(context, model.scorer.factors, Side(args.side), count, seed)
    row_ranges = split_row_ranges(len(communities.nodes))
    output = resolve_path(args.out)
    node_count = write_table(context, communities.read_tables, row_ranges, output, args.overwrite)
    return f"{node_count:,} nodes in {len(communities.centroids)} communities"


def _export_links(
    context: ExecutionContext,
    args: Namespace,
    model: FittedModel[LinkScorer],
    new_nodes: FoldInScorer | None,
) -> str:
    planner = create_link_planner(context, model, args.include_known, args.exclude, new_nodes)
    if args.top is not None:
        links = planner.plan_top_links(args.top, args.nodes, args.candidates, Side(args.side))
    elif args.best is not None:
        links = planner.plan_best_links(args.best)
    else:
        links = planner.plan_links_above(args.above)
    if args.labels:
        label_model = open_model(args.labels)
        if not label_model.predicts_labels:
            raise InputError(f"{args.labels} does not predict labels. Fit it with --method labels.")
        links = links.with_labels(label_model.scorer)
    link_count = links.write(resolve_path(args.out), args.overwrite, context.checkpoints.job_id)
    return f"{link_count:,} links"
