"""The link metrics of a model and of the baselines, computed from a sample of the sources."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dask_graphon.errors import NoEdgesError
from dask_graphon.evaluation.baselines import DegreeProduct, ResourceAllocation
from dask_graphon.evaluation.pair_metrics import PairSample
from dask_graphon.evaluation.pair_sampling import BatchResult, BatchScorer, read_excluded_targets
from dask_graphon.evaluation.ranking import (
    TiedRanking,
    TieGroup,
    group_untied_hits,
    summarize_ranking,
)
from dask_graphon.evaluation.splits import Split
from dask_graphon.graph.adjacency_list import write_adjacency_list
from dask_graphon.graph.csr_rows import read_rows
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.row_partitioning import split_batches
from dask_graphon.kernels.adjacency import OUT_DEGREE
from dask_graphon.link.features import PathFeatures
from dask_graphon.link.negative_sampling import NonEdgeSampler
from dask_graphon.query.links import create_link_planner
from dask_graphon.query.model import FittedModel
from dask_graphon.readers.ids import normalize_ids
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.protocols import LinkScorer

_TASK_COUNT = 16
_IMPORTANCE_PAIR_COUNT = 400_000
_MAX_DRAWS_PER_SOURCE = 20_000
_MAX_DRAWS_PER_EDGE = 200


def score_links(
    context: ExecutionContext,
    model: FittedModel[LinkScorer],
    split: Split,
    sources: np.ndarray,
    k: int,
    seed: int,
) -> dict[str, Any]:
    """Return the metrics for the test edges of sorted `sources`, under the keys of `evaluate`."""
    batch_scorer = _create_batch_scorer(context, model.scorer, split, len(sources), k, seed)
    batch_results = context.map_tasks(batch_scorer.score_batch, split_batches(sources, _TASK_COUNT))
    result = BatchResult.concatenate_batches(batch_results)
    if not len(result.tested_sources):
        raise NoEdgesError(
            f"No test edge starts at any of the {len(sources):,} sampled nodes. A test edge must "
            "join two nodes of the training graph, and must not be a training edge. Check the test "
            "edges, or increase hide= (--hide) or sample= (--sample)."
        )
    pairs = result.pairs
    out_degrees = batch_scorer.path_features.adjacency.nodes.take(sources)[:, OUT_DEGREE]
    sample = PairSample(pairs.roles, pairs.importance_weights, int(out_degrees.sum()))

    def compute_metrics(
        scores: np.ndarray, groups: list[list[TieGroup]], *, are_probabilities: bool
    ) -> dict[str, float | None]:
        return {
            **sample.compute_auc_metrics(scores),
            **summarize_ranking(groups, result.test_targets, k),
            "log_loss": sample.compute_log_loss(scores) if are_probabilities else None,
        }

    model_ranking = _create_model_ranking(context, model, split, seed)
    model_groups = model_ranking.group_hits(result.tested_sources, result.test_targets, k)
    degree_ranking = _create_degree_ranking(batch_scorer.degree_product, split, seed)
    degree_groups = degree_ranking.group_hits(result.tested_sources, result.test_targets, k)
    allocation_groups = group_untied_hits(result.allocation_top_lists, result.test_targets)
    return {
        "k": k,
        "n_sampled_nodes": len(sources),
        "n_tested_nodes": len(result.tested_sources),
        "n_tested_edges": sample.test_edge_count,
        **compute_metrics(pairs.model_probabilities, model_groups, are_probabilities=True),
        "calibration": sample.compute_calibration(pairs.model_probabilities),
        "baselines": {
            "degree_product": compute_metrics(
                pairs.degree_probabilities, degree_groups, are_probabilities=True
            ),
            "resource_allocation": compute_metrics(
                pairs.allocation_scores, allocation_groups, are_probabilities=False
            ),
        },
    }


def create_features_and_sampler(
    context: ExecutionContext, scorer: LinkScorer, source_count: int, pair_count: int
) -> tuple[PathFeatures, NonEdgeSampler]:
    """Return the path features of the scorer's graph, and a sampler of its non-edges.

    The sampler draws about `pair_count` pairs from `source_count` sources.
    """
    graph = scorer.graph
    matrix = graph.matrices.source
    reranker = scorer.get_reranker(include_known=True)
    if reranker is None:  # the model has no adjacency lists to reuse
        adjacency = write_adjacency_list(context, graph, context.scratch.create_group("lists"))
    else:
        adjacency = reranker.adjacency
    draws_per_edge = min(pair_count / (source_count * matrix.mean_degree), _MAX_DRAWS_PER_EDGE)
    sampler = NonEdgeSampler(
        adjacency, graph.kind, matrix.column_count, matrix.mean_degree, draws_per_edge
    )
    return PathFeatures(adjacency, graph.kind), sampler


def _create_batch_scorer(
    context: ExecutionContext,
    scorer: LinkScorer,
    split: Split,
    source_count: int,
    k: int,
    seed: int,
) -> BatchScorer:
    matrix = split.train.matrices.source
    entry_count = sum(matrix.block_entry_counts)
    path_features, sampler = create_features_and_sampler(
        context, scorer, source_count, _IMPORTANCE_PAIR_COUNT
    )
    return BatchScorer(
        split=split.to_handles(),
        scorer=scorer,
        path_features=path_features,
        sampler=replace(sampler, max_draws=_MAX_DRAWS_PER_SOURCE),
        degree_product=DegreeProduct(path_features, entry_count, matrix.column_count, seed),
        resource_allocation=ResourceAllocation(path_features, matrix.column_count, seed),
        source_count=source_count,
        k=k,
        seed=seed,
    )


def _create_model_ranking(
    context: ExecutionContext, model: FittedModel[LinkScorer], split: Split, seed: int
) -> TiedRanking:
    return TiedRanking(
        find_top_targets=partial(_find_model_top_targets, context, model, split),
        score_pairs=model.scorer.score_pairs,
        read_excluded_targets=partial(read_excluded_targets, split),
        target_count=split.train.matrices.source.column_count,
        seed=seed,
    )


def _create_degree_ranking(baseline: DegreeProduct, split: Split, seed: int) -> TiedRanking:
    def find_top_targets(sources: np.ndarray, k: int) -> list[np.ndarray]:
        return baseline.select_top_targets(read_excluded_targets(split, sources), k)

    return TiedRanking(
        find_top_targets=find_top_targets,
        score_pairs=baseline.score_targets,
        read_excluded_targets=partial(read_excluded_targets, split),
        target_count=baseline.target_count,
        seed=seed,
    )


def _find_model_top_targets(
    context: ExecutionContext,
    model: FittedModel[LinkScorer],
    split: Split,
    sources: np.ndarray,
    k: int,
) -> list[np.ndarray]:
    """Return the targets that `top_links` returns for each of the sorted `sources`."""
    indexes = split.train.indexes
    exclude = _read_reversed_edges(split.train, sources) if split.holds_out_reverse else None
    include_known = False
    planner = create_link_planner(context.replan(), model, include_known, exclude)
    links = planner.plan_top_links(k, indexes.source.take(sources)).to_dataframe().compute()
    source_indices = indexes.source.find_indices(normalize_ids(links["src"], "src"))
    target_indices = indexes.target.find_indices(normalize_ids(links["dst"], "dst"))
    return np.split(target_indices, np.searchsorted(source_indices, sources[1:]))


def _read_reversed_edges(graph: Graph, sources: np.ndarray) -> pa.Table:
    """Return the ids of the pairs (source, target) for which target -> source is an edge."""
    incoming = read_rows(graph.matrices.target, sources)
    source_ids = graph.indexes.source.take(sources[incoming.row_indices])
    target_ids = graph.indexes.target.take(incoming.indices.astype(np.int64))
    return pa.table({"src": source_ids, "dst": target_ids})
