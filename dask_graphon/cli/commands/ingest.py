"""`ingest`: store an edge list as a graph."""

from argparse import Namespace

from dask_graphon.cli.graph_options import get_graph_paths, read_graph
from dask_graphon.cli.job import start_store_job
from dask_graphon.graph.saving import copy_to_store
from dask_graphon.graph.summary_text import format_summary
from dask_graphon.storage.path import resolve_path


def run_command(args: Namespace) -> list[str]:
    with start_store_job(args, args.graph, get_graph_paths(args)) as context:
        graph = read_graph(context, args)
        copy_to_store(context.replan(), graph, None, resolve_path(args.graph), args.overwrite)
    return [*format_summary(graph.summary()), f"wrote    {args.graph}"]
