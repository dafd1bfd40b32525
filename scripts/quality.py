"""Measure the default models' prediction quality on real graphs, and print Markdown tables.

    python scripts/quality.py DIRECTORY [links] [labels] [--splits 5]

DIRECTORY holds each graph as NAME.parquet or, if it has a published split, as NAME_train.parquet
and NAME_test.parquet. docs/quality.md lists the graphs.
"""

import argparse
import math
import statistics
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.linalg import svds

import dask_graphon as dg

SEAL_GRAPHS = ["usair", "ns", "pb", "yeast", "celegans", "power", "router", "ecoli"]
LARGER_GRAPHS = [
    *("cora", "pubmed", "ppi", "astroph", "blogcatalog"),
    *("enron", "ego_twitter", "wiki_vote", "cit_hepth", "gowalla"),
]
LABELED_GRAPHS = ["bitcoin_alpha", "wiki_elec", "douban", "filmtrust"]
GRAPH_KINDS = {
    **dict.fromkeys(["wiki_vote", "cit_hepth", "bitcoin_alpha"], "directed"),
    **dict.fromkeys(["gowalla", "douban", "filmtrust"], "bipartite"),
}
NODE_COUNTS = {"ns": 1589}  # The published results count this graph's isolated nodes.
EVALUATION_SAMPLES = {"gowalla": 30_000}  # This covers all of its users.
DEFAULT_EVALUATION_SAMPLE = 5000
LINK_TEST_FRACTION = 0.1
LABEL_TEST_FRACTION = 0.2
TOP_COUNT = 20
MAX_QUERY_NODES = 1000
MAX_EXHAUSTIVE_PAIRS = 2_000_000  # These are all scored, to measure what the candidates miss.
MAX_BATCH_SCORES = 20_000_000
SVD_RANK = 32
MIN_PREDICTED_EDGES = 100  # per split, for a calibration bin to count
BASELINE_NAMES = ["resource_allocation", "three_step_paths", "svd"]


def split_edges(directory, name, test_fraction, seed):
    """Return the training and test tables: the published split if there is one, else random."""
    test_path = directory / f"{name}_test.parquet"
    if test_path.exists():
        return pd.read_parquet(directory / f"{name}_train.parquet"), pd.read_parquet(test_path)
    table = pd.read_parquet(directory / f"{name}.parquet")
    is_test = np.random.default_rng(seed).random(len(table)) < test_fraction
    return table[~is_test], table[is_test]


def build_matrices(train_table, test_table, name, kind):
    """Return the training and test adjacency matrices, with the same node indices."""
    edges = np.concatenate([table[["src", "dst"]] for table in (train_table, test_table)])
    if kind == "bipartite":
        shape = edges.max(axis=0) + 1
    else:
        edges = np.unique_inverse(edges).inverse_indices
        node_count = NODE_COUNTS.get(name, edges.max() + 1)
        shape = (node_count, node_count)
    matrices = []
    for subset in np.split(edges, [len(train_table)]):
        matrix = sp.csr_array((np.ones(len(subset), np.float32), subset.T), shape=shape)
        matrices.append(matrix + matrix.T if kind == "undirected" else matrix)
    return matrices


def select_top_targets(scores, train, nodes, kind):
    """Return each node's best targets, without known edges, and with ties broken at random."""
    scores = scores + 1e-12 * np.random.default_rng(0).random(scores.shape)
    scores[train[nodes].nonzero()] = -np.inf
    if kind != "bipartite":
        scores[np.arange(len(nodes)), nodes] = -np.inf
    return np.argpartition(-scores, TOP_COUNT, axis=1)[:, :TOP_COUNT]


def compute_recall(top_targets, test, nodes):
    hits = test[np.repeat(nodes, TOP_COUNT), top_targets.ravel()].reshape(-1, TOP_COUNT)
    return np.mean(hits.sum(axis=1) / test[nodes].sum(axis=1))


def build_degree_scaling(matrix, axis, exponent):
    return sp.diags_array(np.maximum(matrix.sum(axis=axis), 1) ** exponent)


def compute_baseline_recalls(train, test, nodes, kind):
    """Return the recall of each baseline, by name."""
    left_vectors, singular_values, right_vectors = svds(train, SVD_RANK, random_state=0)
    links = train if kind == "bipartite" else (train + train.T).sign()
    first_steps = train @ build_degree_scaling(train, 0, -0.5)
    top_targets = {name: [] for name in BASELINE_NAMES}
    for batch in np.array_split(nodes, len(nodes) * train.shape[1] // MAX_BATCH_SCORES + 1):
        allocation = links[batch] @ build_degree_scaling(links, 0, -1.0) @ links.T
        if kind == "bipartite":  # A third step returns to the targets' side.
            allocation = allocation @ build_degree_scaling(links, 1, -1.0) @ links
        paths = first_steps[batch] @ train.T @ build_degree_scaling(train, 1, -0.5) @ train
        scores_by_baseline = {
            "resource_allocation": allocation.toarray(),
            "three_step_paths": paths.toarray(),
            "svd": left_vectors[batch] * singular_values @ right_vectors,
        }
        for name, scores in scores_by_baseline.items():
            top_targets[name].append(select_top_targets(scores, train, batch, kind))
    return {
        name: compute_recall(np.concatenate(batches), test, nodes)
        for name, batches in top_targets.items()
    }


def compute_exhaustive_recall(model, train, test, nodes, kind):
    """Return the recall when the model scores every target, without generating candidates."""
    target_count = train.shape[1]
    sources = np.repeat(nodes, target_count)
    targets = np.tile(np.arange(target_count), len(nodes))
    scores = model.predict_proba(np.column_stack([sources, targets])).reshape(-1, target_count)
    return compute_recall(select_top_targets(scores, train, nodes, kind), test, nodes)


def evaluate_link_split(directory, name, seed):
    kind = GRAPH_KINDS.get(name, "undirected")
    tables = split_edges(directory, name, LINK_TEST_FRACTION, seed)
    train, test = build_matrices(*tables, name, kind)
    graph = dg.read_edges(train, kind=kind)
    sample_size = EVALUATION_SAMPLES.get(name, DEFAULT_EVALUATION_SAMPLE)
    metrics = dg.evaluate(graph, test=test, sample=sample_size, random_state=seed)

    test_nodes = np.random.default_rng(seed).permutation(np.flatnonzero(test.sum(axis=1)))
    nodes = np.sort(test_nodes[:MAX_QUERY_NODES])
    model = dg.LinkPredictor(random_state=seed).fit(graph)
    top_targets = model.top_links(TOP_COUNT, nodes).compute().dst.to_numpy().reshape(-1, TOP_COUNT)
    subset = slice(None, None, math.ceil(len(nodes) * train.shape[1] / MAX_EXHAUSTIVE_PAIRS))
    return {
        "auc": 100 * metrics["auc"],
        "recall": compute_recall(top_targets, test, nodes),
        "evaluation_recall": metrics["recall"],
        **compute_baseline_recalls(train, test, nodes, kind),
        "candidate_recall": compute_recall(top_targets[subset], test, nodes[subset]),
        "exhaustive_recall": compute_exhaustive_recall(model, train, test, nodes[subset], kind),
        "calibration": metrics["calibration"],
    }


def compute_calibration_ratios(calibrations):
    """Return observed over predicted test edges for each bin, pooled over the splits."""
    bins = pd.concat(map(pd.DataFrame, calibrations)).groupby("to").sum()
    bins = bins[bins["predicted"] >= MIN_PREDICTED_EDGES * len(calibrations)]
    return bins["found"] / bins["predicted"]


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_link_table(directory, split_count):
    print_header(
        *("Graph", "AUC (%)", "Recall@20", "Resource allocation", "Three-step paths", "SVD"),
        *("Candidate recall", "Lowest calibration", "Highest calibration"),
    )
    means_by_graph = {}
    for name in SEAL_GRAPHS + LARGER_GRAPHS:
        seeds = range(split_count if name in SEAL_GRAPHS else math.ceil(split_count / 3))
        results = pd.DataFrame(evaluate_link_split(directory, name, seed) for seed in seeds)
        means = results.drop(columns="calibration").mean()
        means_by_graph[name] = means
        ratios = compute_calibration_ratios(results.calibration)
        print_row(
            name,
            f"{means.auc:.1f}",
            *(f"{means[column]:.3f}" for column in ("recall", *BASELINE_NAMES)),
            f"{means.candidate_recall / means.exhaustive_recall:.1%}",
            f"{ratios.min():.2f}",
            f"{ratios.max():.2f}",
        )
    table = pd.DataFrame(means_by_graph).T
    recall_ratio = statistics.geometric_mean(table.recall / table.resource_allocation)
    print(f"\nMean AUC of the first eight graphs: {table.auc[SEAL_GRAPHS].mean():.2f}")
    print(f"Recall over that of resource allocation, geometric mean: {recall_ratio:.2f}")
    print(f"Recall@20 over all of gowalla's users: {table.evaluation_recall['gowalla']:.4f}\n")


def evaluate_label_split(directory, name, seed):
    """Return the cells of a table row. Binary labels have an AUC, and others have an RMSE."""
    train, test = split_edges(directory, name, LABEL_TEST_FRACTION, seed)
    if name == "bitcoin_alpha":
        train = train.assign(label=np.sign(train.label))
        test = test.assign(label=np.sign(test.label))
    metrics = dg.evaluate(
        train, test=test, kind=GRAPH_KINDS.get(name), label="label", sample=10**6, random_state=seed
    )
    is_binary = metrics["auc"] is not None
    return [
        metrics["log_loss"],
        metrics["baselines"]["per_node"]["log_loss"],
        metrics["baselines"]["global"]["log_loss"],
        metrics["auc"] if is_binary else np.nan,
        np.nan if is_binary else metrics["rmse"],
    ]


def print_label_table(directory, split_count):
    print_header("Graph", "Log loss", "Per-node log loss", "Global log loss", "Sign AUC", "RMSE")
    for name in LABELED_GRAPHS:
        seeds = range(math.ceil(split_count / 2))
        means = np.mean([evaluate_label_split(directory, name, seed) for seed in seeds], axis=0)
        print_row(name, *("" if np.isnan(mean) else f"{mean:.3f}" for mean in means))


def main():
    printers = {"links": print_link_table, "labels": print_label_table}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("directory", type=Path)
    parser.add_argument("tables", nargs="*", choices=list(printers))
    parser.add_argument(
        "--splits", type=int, default=5, help="splits of the smallest graphs; the others get fewer"
    )
    options = parser.parse_args()
    for table_name in options.tables or printers:
        printers[table_name](options.directory, options.splits)


if __name__ == "__main__":
    main()
