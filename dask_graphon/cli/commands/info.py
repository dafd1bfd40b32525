"""`info`: print the summary of a stored graph or model."""

import json
from argparse import Namespace

from dask_graphon.graph.summary_text import format_summary
from dask_graphon.storage.manifest import summarize_metadata
from dask_graphon.storage.path import resolve_path
from dask_graphon.storage.store import open_store


def print_info(args: Namespace) -> None:
    graph, model = open_store(resolve_path(args.store))
    summary = summarize_metadata(graph.metadata, model.metadata if model else None)
    print(json.dumps(summary, indent=2) if args.json else "\n".join(format_summary(summary)))
