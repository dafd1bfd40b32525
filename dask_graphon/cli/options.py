"""Groups of options that several commands accept."""

import argparse
from argparse import ArgumentParser

from dask_graphon.kinds import GraphKind, Side

GRAPH_KINDS = [kind.value for kind in GraphKind]


def add_execution_options(parser: ArgumentParser) -> None:
    add_option = parser.add_argument_group("execution").add_argument
    add_option(
        "--scheduler",
        metavar="ADDRESS",
        help="the address of a dask.distributed scheduler (default: threads in this process)",
    )
    add_option(
        "--memory", metavar="SIZE", help="the resident memory limit of each process, such as 4GB"
    )
    add_option(
        "--scratch",
        metavar="DIRECTORY",
        help="the directory for temporary data, which all workers must be able to access",
    )
    add_option("--overwrite", action="store_true", help="replace an existing output")
    add_option("--quiet", action="store_true", help="do not print progress or the summary")


def add_column_options(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--columns",
        nargs=2,
        metavar=("A", "B"),
        help="the source and target id columns, by name or zero-based index",
    )
    group.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether text input starts with a header row (default: detected)",
    )
    group.add_argument(
        "--separator",
        metavar="CHARACTER",
        help="the field separator of text input (default: detected)",
    )


def add_input_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading edges")
    add_column_options(group)
    group.add_argument(
        "--kind",
        choices=GRAPH_KINDS,
        help="the kind of graph (default: bipartite if the input declares two id spaces, "
        "otherwise undirected)",
    )
    group.add_argument(
        "--weight", metavar="COLUMN", help="the column of edge weights, by name or zero-based index"
    )
    group.add_argument(
        "--duplicates",
        choices=["sum", "max", "mean"],
        help="how to combine the weights of repeated rows (default: sum; a list that gives every "
        "edge in both directions counts once)",
    )
    group.add_argument("--label", metavar="COLUMN", help="the column of edge labels")
    group.add_argument(
        "--nodes",
        action="append",
        metavar="FILE",
        help="node ids to include even if they have no edges; for a bipartite graph, give the "
        "option twice: for the sources, then for the targets",
    )


def add_new_edge_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--new-edges",
        metavar="EDGES",
        help="edges of nodes that are not in the model, to predict for those nodes without a refit",
    )
    parser.add_argument(
        "--weight",
        metavar="COLUMN",
        help="with --new-edges: the column of weights, if its name differs from the graph's",
    )


def add_link_filter_options(parser: ArgumentParser) -> None:
    add_option = parser.add_argument_group("selecting links").add_argument
    add_option("--candidates", metavar="FILE", help="with --top: link only to the nodes in FILE")
    add_option(
        "--exclude", metavar="PAIRS", help="additional pairs to exclude, in any edge list format"
    )
    add_option(
        "--side",
        choices=[side.value for side in Side],
        default="source",
        help="with --top: the side whose nodes each get a list of links (default: source)",
    )


def add_fit_options(parser: ArgumentParser, default_method: str) -> None:
    add_option = parser.add_argument_group("fitting").add_argument
    add_option(
        "--method",
        choices=["usvt", "links", "labels"],
        help=f"the model to fit (default: {default_method})",
    )
    add_option(
        "--threshold",
        type=_parse_number_or_keyword,
        help="for usvt: the singular value threshold, as auto (default), universal or a number",
    )
    add_option(
        "--shrinkage",
        choices=["optimal", "hard", "soft"],
        help="for usvt: how to shrink the retained singular values (default: optimal)",
    )
    add_option(
        "--rho",
        type=_parse_number_or_keyword,
        help="for usvt: the probability that an edge was observed (default: 1), or cv to select it "
        "by cross-validation",
    )
    add_option(
        "--max-rank", type=int, metavar="N", help="the maximum number of components (default: 128)"
    )
    add_option("--seed", type=int, default=0, help="the random seed (default: 0)")


def _parse_number_or_keyword(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text
