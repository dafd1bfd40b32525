"""`predict`: fit a model to an edge list, and write each node's most probable new links."""

from argparse import Namespace

from dask_graphon.cli.estimator_options import create_estimator
from dask_graphon.cli.graph_options import get_graph_paths, read_graph
from dask_graphon.cli.job import start_table_job
from dask_graphon.errors import InputError, check_integer
from dask_graphon.estimators.base import fit_in_context
from dask_graphon.estimators.label_predictor import LabelPredictor
from dask_graphon.graph.summary_text import format_summary
from dask_graphon.kinds import Side
from dask_graphon.query.links import create_link_planner
from dask_graphon.storage.path import resolve_path


def run_command(args: Namespace) -> list[str]:
    check_integer("--top", args.top, 1)
    if args.method == "labels":
        raise InputError(
            "predict finds links, and labels them if --label is given. Leave out --method labels."
        )
    estimator = create_estimator(args, requires_links=True)
    with start_table_job(args, [*get_graph_paths(args), args.candidates, args.exclude]) as context:
        graph = read_graph(context, args)
        model = fit_in_context(context, estimator, graph)
        planner = create_link_planner(context.replan(), model, exclude=args.exclude)
        links = planner.plan_top_links(args.top, None, args.candidates, Side(args.side))
        if graph.classes:
            label_estimator = LabelPredictor(memory=args.memory, random_state=args.seed)
            links = links.with_labels(fit_in_context(context, label_estimator, graph).scorer)
        link_count = links.write(resolve_path(args.out), args.overwrite, context.checkpoints.job_id)
    return [*format_summary(model.summarize()), f"wrote    {link_count:,} links to {args.out}"]
