"""The benchmark graphs, and the error of an estimate on each of them."""

import uuid
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score

import dask_graphon as dg

BLOCK_MODEL_PARAMETERS = {
    "thousand": {"n_nodes": 1_000},
    "ten-thousand": {"n_nodes": 10_000},
    "hundred-thousand": {"n_nodes": 100_000},
    "million": {"n_nodes": 1_000_000},
    "named": {"n_nodes": 1_000_000},
    "weighted": {"n_nodes": 1_000_000},
    "directed": {"n_nodes": 1_000_000, "mean_degree": 25, "kind": "directed"},
    "bipartite": {
        "n_nodes": 1_000_000,
        "mean_degree": 25,
        "kind": "bipartite",
        "n_targets": 100_000,
    },
    "lopsided": {"n_nodes": 2_500_000, "mean_degree": 10, "kind": "bipartite", "n_targets": 2_500},
    "hubs": {"n_nodes": 5_000_000, "mean_degree": 40, "exponent": 2.5},
    "billion": {"n_nodes": 20_000_000, "mean_degree": 100, "exponent": 2.5},
}
_DEFAULT_MAX_RANK = 128
_WEB_MAX_RANK = 64
_NAMED_FILE_COUNT = 200
_MAX_IN_MEMORY_ENTRIES = 400_000_000
_TEST_PAIR_COUNT = 1_000_000
_RANDOM_PAIRS_PER_HELD_OUT_EDGE = 10


@dataclass(frozen=True)
class Workload:
    description: str
    edges_path: str
    # This Parquet file has src, dst and truth: a probability or, for a real graph, a boolean.
    test_pairs_path: str
    max_rank: int = _DEFAULT_MAX_RANK
    fits_in_memory: bool = True
    kind: str = "undirected"
    weight_column: str | None = None
    block_model: dg.BlockModel | None = None  # None for a real graph

    def compute_error(self, predict_proba):
        """Return the relative squared error or, for a real graph, 1 - AUC on held-out edges."""
        table = pq.read_table(self.test_pairs_path)
        estimates = np.nan_to_num(predict_proba(table.select(["src", "dst"])))
        truth = table["truth"].to_numpy()
        if self.block_model is None:
            return 1 - roc_auc_score(truth, estimates)
        weights = table["weight"].to_numpy()
        return float(weights @ (estimates - truth) ** 2 / (weights @ truth**2))


def prepare_workload(name, directory, graphs_directory, seed, scale):
    """Write the edges and the test pairs of the workload `name` into `directory`."""
    edges_path = directory / "edges.parquet"
    test_pairs_path = directory / "test-pairs.parquet"
    if name in BLOCK_MODEL_PARAMETERS:
        return _prepare_block_model(name, edges_path, test_pairs_path, seed, scale)
    graph_name = "cnr2000" if name == "web" else name
    graph_path = graphs_directory / f"{graph_name}.parquet"
    edge_count = _split_real_graph(graph_path, edges_path, test_pairs_path, seed)
    return Workload(
        description=f"{edge_count:,} edges, and 1% more held out",
        edges_path=str(edges_path),
        test_pairs_path=str(test_pairs_path),
        max_rank=_WEB_MAX_RANK if name == "web" else _DEFAULT_MAX_RANK,
    )


def _prepare_block_model(name, edges_path, test_pairs_path, seed, scale):
    rng = np.random.default_rng(seed)
    parameters = dict(BLOCK_MODEL_PARAMETERS[name])
    for key in parameters.keys() & {"n_nodes", "n_targets"}:
        parameters[key] = int(parameters[key] * scale)
    block_model = dg.BlockModel(**parameters, seed=seed)
    node_count = block_model.n_nodes
    weight_column = "weight" if name == "weighted" else None
    has_text_ids = name == "named"
    if has_text_ids:
        ids = pa.array([str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(node_count)])
    else:
        ids = pa.array(np.arange(node_count))

    fits_in_memory = has_text_ids or node_count * block_model.mean_degree <= _MAX_IN_MEMORY_ENTRIES
    if fits_in_memory:
        edges = block_model.edges()
        edge_count = len(edges)
        file_count = _NAMED_FILE_COUNT if has_text_ids else 1
        _write_shuffled_edges(edges, ids, edges_path, file_count, weight_column, rng)
    else:
        edge_count = block_model.write(edges_path)
    _write_test_pairs(block_model, ids, test_pairs_path, rng)
    return Workload(
        description=f"{node_count:,} nodes, {edge_count:,} edges, seed {seed}",
        edges_path=str(edges_path),
        test_pairs_path=str(test_pairs_path),
        fits_in_memory=fits_in_memory,
        kind=block_model.kind,
        weight_column=weight_column,
        block_model=block_model,
    )


def _write_shuffled_edges(edges, ids, directory, file_count, weight_column, rng):
    directory.mkdir()
    for file_index, rows in enumerate(np.array_split(rng.permutation(len(edges)), file_count)):
        table = _build_pair_table(ids, edges[rows])
        if weight_column:
            # The mean weight is 1, so that a pair's expected weight equals its probability.
            table = table.append_column(weight_column, [rng.gamma(4, 1 / 4, len(rows))])
        pq.write_table(table, directory / f"{file_index:03}.parquet")


def _write_test_pairs(block_model, ids, path, rng):
    """Sample pairs by importance: pairs of hubs are rare, but carry much of the squared error."""
    source_rates = block_model.weights**2 / (block_model.weights**2).sum()
    target_rates = block_model.target_weights**2 / (block_model.target_weights**2).sum()
    sources = rng.choice(len(source_rates), size=_TEST_PAIR_COUNT, p=source_rates)
    targets = rng.choice(len(target_rates), size=_TEST_PAIR_COUNT, p=target_rates)
    pairs = np.column_stack([sources, targets])
    table = _build_pair_table(ids, pairs)
    table = table.append_column("truth", [block_model.probability(pairs)])
    table = table.append_column("weight", [1 / (source_rates[sources] * target_rates[targets])])
    pq.write_table(table, path)


def _split_real_graph(graph_path, edges_path, test_pairs_path, seed):
    """Hold out 1% of the edges as test pairs, and return the number of training edges."""
    rng = np.random.default_rng(seed)
    id_pairs = pq.read_table(graph_path).to_pandas().to_numpy()[:, :2]
    distinct_ids, edges = np.unique(id_pairs, return_inverse=True)
    ids = pa.array(distinct_ids)
    test_edges, train_edges = np.split(rng.permutation(edges), [len(edges) // 100])
    pq.write_table(_build_pair_table(ids, train_edges), edges_path)

    train_nodes = np.unique(train_edges)
    test_edges = test_edges[np.isin(test_edges, train_nodes).all(axis=1)]
    random_pair_count = _RANDOM_PAIRS_PER_HELD_OUT_EDGE * len(test_edges)
    test_pairs = np.concatenate([test_edges, rng.choice(train_nodes, size=(random_pair_count, 2))])
    is_edge = np.arange(len(test_pairs)) < len(test_edges)
    table = _build_pair_table(ids, test_pairs).append_column("truth", [is_edge])
    pq.write_table(table, test_pairs_path)
    return len(train_edges)


def _build_pair_table(ids, index_pairs):
    return pa.table({"src": ids.take(index_pairs[:, 0]), "dst": ids.take(index_pairs[:, 1])})
