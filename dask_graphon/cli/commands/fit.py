"""`fit`: fit a model and store it."""

from argparse import Namespace

from dask_graphon.cli.estimator_options import create_estimator
from dask_graphon.cli.graph_options import get_graph_paths, read_graph
from dask_graphon.cli.job import start_store_job
from dask_graphon.estimators.base import fit_in_context
from dask_graphon.graph.summary_text import format_summary


def run_command(args: Namespace) -> list[str]:
    estimator = create_estimator(args)
    with start_store_job(args, args.model, get_graph_paths(args)) as context:
        graph = read_graph(context, args, reads_label_column=args.method == "labels")
        model = fit_in_context(context, estimator, graph)
        estimator.save(args.model, args.overwrite)
    return [*format_summary(model.summarize()), f"wrote    {args.model}"]
