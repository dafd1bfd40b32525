"""`sample`: write the edges of a random graph."""

from argparse import Namespace
from functools import partial

import numpy as np

from dask_graphon.datasets.block_model import BlockModel
from dask_graphon.datasets.graphon import Graphon
from dask_graphon.errors import InputError

_PAIRS_FOR_MEAN = 100_000


def run_command(args: Namespace) -> list[str]:
    block_model = BlockModel(
        args.nodes,
        args.degree,
        args.blocks,
        args.mixing,
        args.exponent,
        args.seed,
        args.kind,
        args.targets,
    )
    generator = _create_graphon(args) if args.graphon else block_model
    edge_count = generator.write(args.out, args.overwrite, memory=args.memory)
    return [f"wrote    {edge_count:,} edges to {args.out}"]


def _create_graphon(args: Namespace) -> Graphon:
    """Return a graphon of the family `args.graphon`, scaled to the mean degree `args.degree`."""
    if args.kind != "undirected" or args.exponent is not None:
        raise InputError(
            "A --graphon is undirected and has no degree weights. Leave out --kind and --exponent."
        )
    sizes = [args.blocks, args.nodes] if args.graphon == "blocks" else [args.nodes]
    create_graphon = partial(getattr(Graphon, args.graphon), *sizes, seed=args.seed)
    pairs = np.random.default_rng(0).integers(args.nodes, size=(_PAIRS_FOR_MEAN, 2))
    mean_probability = create_graphon().probability(pairs).mean()
    graphon: Graphon = create_graphon(rho=min(args.degree / (mean_probability * args.nodes), 1))
    return graphon
