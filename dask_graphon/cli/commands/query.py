"""`query` with --pairs or --new-edges."""

import sys
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from dask_graphon.cli.formatting import print_probability
from dask_graphon.cli.graph_options import get_text_options
from dask_graphon.cli.job import start_table_job
from dask_graphon.cli.new_edges import format_new_edges, read_new_edges
from dask_graphon.graph.schemas import get_pair_schema
from dask_graphon.ingest.sources import EdgeSource, open_source
from dask_graphon.query.model import open_model
from dask_graphon.query.pair_scoring import score_pair_partitions
from dask_graphon.runtime.context import ExecutionContext, create_context
from dask_graphon.runtime.table_output import print_table, write_table
from dask_graphon.scoring.protocols import PairScorer
from dask_graphon.storage.path import resolve_path
from dask_graphon.writers.atomic_output import get_output_format


def run_command(args: Namespace) -> list[str]:
    model = open_model(args.model)
    text_options = get_text_options(args)
    if args.pairs is None:
        new_nodes = read_new_edges(create_context(args.memory), args, model, text_options)
        print_probability((new_nodes or model.scorer).predict_one(args.u, args.v))
        return format_new_edges(new_nodes)
    pairs = open_source(args.pairs, get_pair_schema(model.graph, **text_options))
    with _start_context(args) as context:
        new_nodes = read_new_edges(context, args, model, {})  # the text options describe --pairs
        row_count = _write_predictions(context, args, new_nodes or model.scorer, pairs)
    destination = args.out or "standard output"
    return [*format_new_edges(new_nodes), f"wrote    {row_count:,} pairs to {destination}"]


def _start_context(args: Namespace) -> AbstractContextManager[ExecutionContext]:
    if args.out is None:
        return nullcontext(create_context(args.memory))
    return start_table_job(args, [args.model, args.pairs, args.new_edges])


def _write_predictions(
    context: ExecutionContext, args: Namespace, scorer: PairScorer, pairs: EdgeSource
) -> int:
    context = pairs.prepare_context(context)
    # Even an empty input gets a task, which writes the header.
    task_inputs = pairs.split_into_tasks(context.plan.max_concurrent_tasks) or [[]]
    is_csv = args.out is None or get_output_format(resolve_path(args.out)) == "csv"
    produce_part = partial(score_pair_partitions, scorer, args.unknown == "error", is_csv)
    with context.track_stage("Scoring pairs"):
        if args.out is None:
            context.check_scratch_shared()
            return print_table(context, produce_part, task_inputs, sys.stdout.buffer)
        resume_key = f"{context.checkpoints.job_id}-{len(task_inputs)}"
        output = resolve_path(args.out)
        return write_table(context, produce_part, task_inputs, output, args.overwrite, resume_key)
