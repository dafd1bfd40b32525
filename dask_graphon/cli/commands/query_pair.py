"""`query U V`: print the prediction for one pair, without Dask."""

from argparse import Namespace
from typing import cast

from dask_graphon.cli.formatting import print_probability
from dask_graphon.errors import InputError
from dask_graphon.query.model import open_model
from dask_graphon.scoring.protocols import LabelScorer
from dask_graphon.storage.manifest import LinkMetadata
lazy from dask_graphon.link.explanation import explain_link
lazy from dask_graphon.readers.ids import normalize_ids


def check_query_options(args: Namespace) -> None:
    if args.pairs is not None and args.u is not None:
        raise InputError("Give either two node ids or --pairs, not both.")
    if args.explain and (args.pairs or args.new_edges):
        raise InputError("--explain applies only to U V, without --pairs and --new-edges.")
    if args.pairs is None and args.v is None:
        raise InputError("Give two node ids, U V, or a file of pairs with --pairs FILE.")
    if args.pairs is None and args.out is not None:
        raise InputError("--out requires --pairs. The result for U V is printed.")


def print_pair(args: Namespace) -> None:
    model = open_model(args.model)
    if args.explain:
        if not isinstance(model.metadata, LinkMetadata):
            raise InputError("--explain requires a model that was fitted with --method links.")
        print(explain_link(model.scorer, args.u, args.v))
    elif model.predicts_labels:
        _print_label_probabilities(cast(LabelScorer, model.scorer), args.u, args.v)
    else:
        print_probability(model.scorer.predict_one(args.u, args.v))


def _print_label_probabilities(scorer: LabelScorer, source_id: str, target_id: str) -> None:
    source_ids = normalize_ids([source_id], "U")
    target_ids = normalize_ids([target_id], "V")
    (probabilities,) = scorer.predict(source_ids, target_ids, True)
    for label, probability in zip(scorer.classes, probabilities, strict=True):
        print(label, end="\t")
        print_probability(probability)
