"""`evaluate`: fit without some edges, and print how well the model finds them."""

import json
from argparse import Namespace

from dask_graphon.cli.estimator_options import create_estimator
from dask_graphon.cli.formatting import format_scores
from dask_graphon.cli.graph_options import get_reading_options
from dask_graphon.errors import InputError
from dask_graphon.evaluation.evaluate import evaluate


def run_command(args: Namespace) -> list[str]:
    if args.weight:
        raise InputError("evaluate scores links, not weights. Leave out --weight.")
    scores = evaluate(
        args.edges,
        create_estimator(args),
        hide=args.hide,
        test=args.test,
        time=args.time,
        cutoff=args.cutoff,
        sample=args.sample,
        k=args.top,
        random_state=args.seed,
        **get_reading_options(args),
    )
    print(json.dumps(scores, indent=2) if args.json else "\n".join(format_scores(scores)))
    return []
