"""The commands of the command line, and their arguments."""

from argparse import ArgumentParser
from typing import NoReturn

from dask_graphon import __version__
from dask_graphon.cli import options

_EDGES_HELP = "an edge list: a file, directory, glob or URL of Parquet, zarr or delimited text"
_EDGES_OR_GRAPH_HELP = f"{_EDGES_HELP}; or a stored graph"
_MODEL_HELP = "a saved model"
_TABLE_HELP = "a directory of Parquet parts (.parquet) or one CSV file (.csv)"
_DEFAULT_LINK_METHOD = "links; usvt for a weighted graph or if a usvt option is given"
_DEFAULT_METHOD = f"{_DEFAULT_LINK_METHOD}; otherwise labels for a graph with labels"


class _Parser(ArgumentParser):
    """Reports a usage error in one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


def build_parser() -> ArgumentParser:
    """Return the parser of all commands. The name of the selected one is stored as `command`."""
    parser = _Parser(
        prog="dask-graphon",
        description="Estimate link probabilities in graphs too large for memory.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_arguments in (
        (
            "predict",
            "fit a model and write each node's most probable new links",
            _add_predict_arguments,
        ),
        ("ingest", "convert an edge list to a stored graph", _add_ingest_arguments),
        ("fit", "fit a model and save it", _add_fit_arguments),
        ("query", "print the probability that two nodes are linked", _add_query_arguments),
        ("export", "write a saved model's predicted links", _add_export_arguments),
        ("evaluate", "measure a model's accuracy on held-out edges", _add_evaluate_arguments),
        ("report", "write an HTML report on a saved model", _add_report_arguments),
        ("info", "print a summary of a stored graph or model", _add_info_arguments),
        ("sample", "sample a random graph from a block model or a graphon", _add_sample_arguments),
    ):
        description = f"{summary[0].upper()}{summary[1:]}."
        add_arguments(commands.add_parser(name, help=summary, description=description))
    return parser


def _add_predict_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("edges", metavar="EDGES", help=_EDGES_HELP)
    parser.add_argument("out", metavar="OUT", help=_TABLE_HELP)
    parser.add_argument(
        "--top",
        type=int,
        default=10,
        metavar="K",
        help="the number of links for each node (default: 10)",
    )
    options.add_input_options(parser)
    options.add_link_filter_options(parser)
    options.add_fit_options(parser, _DEFAULT_LINK_METHOD)
    options.add_execution_options(parser)


def _add_ingest_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("edges", metavar="EDGES", help=_EDGES_HELP)
    parser.add_argument("graph", metavar="GRAPH", help="the path of the graph store to write")
    options.add_input_options(parser)
    options.add_execution_options(parser)


def _add_fit_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("edges", metavar="EDGES", help=_EDGES_OR_GRAPH_HELP)
    parser.add_argument("model", metavar="MODEL", help="the path of the model store to write")
    options.add_input_options(parser)
    options.add_fit_options(parser, _DEFAULT_METHOD)
    options.add_execution_options(parser)


def _add_query_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("u", nargs="?", metavar="U", help="the id of the source node")
    parser.add_argument("v", nargs="?", metavar="V", help="the id of the target node")
    parser.add_argument(
        "--pairs", metavar="FILE", help="pairs to score instead of U and V, in any edge list format"
    )
    parser.add_argument(
        "--out", help=f"with --pairs: {_TABLE_HELP} (default: CSV on standard output)"
    )
    parser.add_argument(
        "--unknown",
        choices=["error", "nan"],
        default="error",
        help="with --pairs: the result for an id that is not in the graph (default: error)",
    )
    parser.add_argument(
        "--explain",
        action="store_true",
        help="also print the low-rank estimate and the common neighbours",
    )
    options.add_column_options(parser)
    options.add_new_edge_options(parser)
    options.add_execution_options(parser)


def _add_export_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("out", metavar="OUT", help=_TABLE_HELP)
    add_mode = parser.add_mutually_exclusive_group(required=True).add_argument
    add_mode("--top", type=int, metavar="K", help="write each node's K most probable new links")
    add_mode(
        "--above", type=float, metavar="P", help="write every new link with probability at least P"
    )
    add_mode("--best", type=int, metavar="M", help="write the graph's M most probable new links")
    add_mode(
        "--communities",
        type=int,
        nargs="?",
        const=0,
        metavar="N",
        help="write each node's community, out of N (default: the model's rank)",
    )
    add_mode("--embedding", action="store_true", help="write each node's embedding")
    parser.add_argument(
        "--nodes", metavar="FILE", help="with --top: write links only for the nodes in FILE"
    )
    parser.add_argument(
        "--labels",
        metavar="MODEL",
        help="a saved label model, to add each link's most probable label",
    )
    parser.add_argument(
        "--include-known", action="store_true", help="include pairs that are already edges"
    )
    options.add_new_edge_options(parser)
    options.add_link_filter_options(parser)
    options.add_column_options(parser)
    options.add_execution_options(parser)


def _add_evaluate_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("edges", metavar="EDGES", help=_EDGES_OR_GRAPH_HELP)
    add_split = parser.add_mutually_exclusive_group().add_argument
    add_split(
        "--hide",
        type=float,
        metavar="FRACTION",
        help="hold out this fraction of the pairs, at random (default: 0.1)",
    )
    add_split("--test", metavar="EDGES", help="test on this edge list")
    add_split(
        "--time",
        metavar="COLUMN",
        help="test on the edges whose time in COLUMN is at or after --cutoff",
    )
    parser.add_argument(
        "--cutoff", metavar="TIME", help="with --time: a number, or an ISO date such as 2024-05-01"
    )
    parser.add_argument(
        "--top",
        type=int,
        default=20,
        metavar="K",
        help="the number of links to rank for each node (default: 20)",
    )
    parser.add_argument(
        "--sample",
        type=int,
        default=5000,
        metavar="N",
        help="the maximum number of nodes to score (default: 5000)",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    options.add_input_options(parser)
    options.add_fit_options(parser, _DEFAULT_METHOD)
    options.add_execution_options(parser)


def _add_report_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("out", metavar="OUT", help="the .html file to write")
    options.add_execution_options(parser)


def _add_info_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="a stored graph or a saved model")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")


def _add_sample_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument(
        "out",
        metavar="OUT",
        help="a directory of Parquet parts (.parquet) or an (m, 2) array (.zarr)",
    )
    add_argument(
        "--nodes",
        type=int,
        default=100_000,
        metavar="N",
        help="the number of nodes (default: 100000)",
    )
    add_argument("--degree", type=float, default=50, help="the mean degree (default: 50)")
    add_argument(
        "--blocks", type=int, default=16, help="the number of equal communities (default: 16)"
    )
    add_argument(
        "--mixing",
        type=float,
        default=0.3,
        help="from 0, for no links between blocks, to 1, for no block structure (default: 0.3)",
    )
    add_argument(
        "--exponent",
        type=float,
        help="the exponent of the Pareto degree weights, such as 2.5 (default: equal weights)",
    )
    add_argument(
        "--graphon",
        choices=["blocks", "distance", "minimum"],
        help="sample from a random block matrix, |x - y| or min(x, y) "
        "(default: a degree-corrected block model)",
    )
    add_argument(
        "--kind",
        choices=options.GRAPH_KINDS,
        default="undirected",
        help="the kind of graph (default: undirected)",
    )
    add_argument(
        "--targets",
        type=int,
        metavar="N",
        help="the number of targets of a bipartite graph (default: the same as --nodes)",
    )
    add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")
    options.add_execution_options(parser)
