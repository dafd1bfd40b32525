"""Fitting `method="blend"`: an embedding of the labels, and a network trained on held-out edges."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from dask_graphon.graph.adjacency_list import AdjacencyList
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.holdout import EdgeFold, remove_edge_fold, split_edge_folds
from dask_graphon.graph.saving import copy_arrays
from dask_graphon.kinds import BySide, GraphKind
from dask_graphon.label.affinities import write_affinity_forms
from dask_graphon.label.blend_training import (
    LabelExamples,
    choose_smoothing,
    compute_examples,
    train_label_network,
)
from dask_graphon.label.counts import compute_label_frequencies, write_label_counts
from dask_graphon.label.edge_sample import LabeledEdges, sample_labeled_edges
from dask_graphon.label.embedding import EmbeddingOptions, write_joint_embedding
from dask_graphon.label.encoding import choose_contrasts, has_text_labels
from dask_graphon.label.features import BlendFeatures
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.storage.manifest import (
    ArrayName,
    BlendLabelMetadata,
    LabelParameters,
    get_array_name,
)
from dask_graphon.storage.zarr_array import ZarrGroup

_DEFAULT_RANK = 24
_MAX_SMALL_EDGES = 2_000_000  # a small graph is embedded again with its held-out edges
_TARGET_EXAMPLE_COUNT = 60_000
_MIN_LABELED_EDGES = 50  # with fewer, no network is trained
_SMALL_FOLD_FRACTION = 0.1
_MAX_SMALL_FOLDS = 10
_LARGE_FOLD_FRACTION = 0.02
_SMALL_TEXT_CONTRASTS = 3
_SMALL_NUMERIC_CONTRASTS = 2


@dataclass(frozen=True)
class _TrainingSet:
    batches: list[LabelExamples]
    smoothing: BySide[float]
    last_fold_group: ZarrGroup  # holds the arrays that were fitted without the last fold
    last_part_signs: list[list[float]]


def fit_blend_model(
    context: ExecutionContext,
    graph: Graph,
    group: ZarrGroup,
    adjacency: AdjacencyList,
    parameters: LabelParameters,
    seed: int,
) -> BlendLabelMetadata:
    """Write the model's arrays to `group`, and return its metadata."""
    is_small = graph.n_edges <= _MAX_SMALL_EDGES
    options = EmbeddingOptions(
        contrasts=choose_contrasts(graph, _choose_contrast_count(graph, is_small), seed),
        max_rank=parameters.rank or _DEFAULT_RANK,
        has_leading_parts=is_small,
        seed=seed,
    )
    edges = sample_labeled_edges(context, graph, adjacency, seed)
    return _BlendFit(context, graph, group, adjacency, edges, options, is_small).fit(parameters)


def _choose_contrast_count(graph: Graph, is_small: bool) -> int:
    if not is_small:
        return 1
    return _SMALL_TEXT_CONTRASTS if has_text_labels(graph.classes) else _SMALL_NUMERIC_CONTRASTS


@dataclass(frozen=True)
class _BlendFit:
    """The steps of the fit, and the values that they share."""

    context: ExecutionContext
    graph: Graph
    group: ZarrGroup
    adjacency: AdjacencyList
    edges: LabeledEdges
    options: EmbeddingOptions
    is_small: bool

    def fit(self, parameters: LabelParameters) -> BlendLabelMetadata:
        with self.context.track_stage("Holding out edges"):
            training_set = self._build_training_set()
        if self.is_small or training_set is None:
            with self.context.track_stage("Computing the spectrum"):
                part_signs = self._write_arrays(self.graph, self.group, self.edges)
        else:
            part_signs = self._reuse_last_fold(training_set)
        count_names = [get_array_name(ArrayName.LABEL_COUNTS, side) for side in self.graph.sides]
        metadata = BlendLabelMetadata(
            parameters=parameters,
            rank=sum(map(len, part_signs)),
            has_label_structure=False,
            array_names=[*self._list_embedding_names(), *count_names],
            part_signs=part_signs,
        )
        if training_set is None:
            return metadata
        with self.context.track_stage("Training"):
            return self._train_network(metadata, training_set)

    def _build_training_set(self) -> _TrainingSet | None:
        """Compute each fold's features from a fit without it. Return None if no fold is usable."""
        batches = []
        smoothing = None
        training_set = None
        for fold in self._split_folds():
            is_held_out = fold.contains_pairs(self.edges.sources, self.edges.targets)
            if not is_held_out.any() or is_held_out.all():
                continue
            group = self.context.scratch.create_group("fold")
            part_signs = self._write_arrays(
                remove_edge_fold(self.context, self.graph, fold),
                group,
                self.edges.select(~is_held_out),
            )
            features = BlendFeatures(self.graph, group, self.adjacency, part_signs, fold)
            if smoothing is None:
                smoothing = choose_smoothing(features, self.edges.subsample(_TARGET_EXAMPLE_COUNT))
            held_out_edges = self.edges.select(is_held_out)
            batches += compute_examples(self.context, features, smoothing, held_out_edges)
            training_set = _TrainingSet(batches, smoothing, group, part_signs)
        return training_set

    def _split_folds(self) -> list[EdgeFold]:
        if len(self.edges) < _MIN_LABELED_EDGES or len(self.options.contrasts) == 0:
            return []
        if self.is_small:
            fold_fraction = _SMALL_FOLD_FRACTION
            required_folds = np.ceil(_TARGET_EXAMPLE_COUNT / (fold_fraction * self.graph.n_edges))
            fold_count = int(np.clip(required_folds, 1, _MAX_SMALL_FOLDS))
        else:
            fold_fraction = _LARGE_FOLD_FRACTION
            fold_count = 1
        return split_edge_folds(
            fold_count,
            unordered=self.graph.kind is GraphKind.UNDIRECTED,
            seed=self.options.seed,
            fold_fraction=fold_fraction,
        )

    def _write_arrays(
        self, training_graph: Graph, group: ZarrGroup, training_edges: LabeledEdges
    ) -> list[list[float]]:
        """Store what `BlendFeatures` reads, and return the signs of the embedding parts."""
        part_signs = write_joint_embedding(self.context, training_graph, group, self.options)
        write_label_counts(self.context, training_graph, group)
        write_affinity_forms(self.graph, group, training_edges)
        return part_signs

    def _reuse_last_fold(self, training_set: _TrainingSet) -> list[list[float]]:
        """Keep the embedding without a large graph's one small fold, but count every label."""
        fold_group = training_set.last_fold_group
        copies = [(fold_group, self.group, name) for name in self._list_embedding_names()]
        copy_arrays(self.context, copies)
        write_label_counts(self.context, self.graph, self.group)
        return training_set.last_part_signs

    def _list_embedding_names(self) -> list[str]:
        side_names = [
            get_array_name(name, side)
            for side in self.graph.sides
            for name in (ArrayName.FACTORS, ArrayName.LABEL_STATISTICS)
        ]
        return [*side_names, ArrayName.LABEL_AFFINITIES.value]

    def _train_network(
        self, metadata: BlendLabelMetadata, training_set: _TrainingSet
    ) -> BlendLabelMetadata:
        smoothing = training_set.smoothing
        metadata = replace(metadata, smoothing=[smoothing.source, smoothing.target])
        frequencies = compute_label_frequencies(self.graph)
        result = train_label_network(training_set.batches, frequencies, self.options.seed)
        if result is None:
            return metadata
        self.group.write(ArrayName.NETWORK, result.network.values)
        return replace(
            metadata,
            array_names=[*metadata.array_names, ArrayName.NETWORK.value],
            has_label_structure=result.is_significant,
            min_label_counts=result.min_label_counts,
            logit_scale=result.logit_scale,
            label_gain=result.label_gain,
        )
