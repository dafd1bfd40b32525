"""Fitting a `LinkPredictor`: a low-rank estimate and, if paths help, a network over both."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import asdict, replace

from dask_graphon.graph.adjacency_list import write_adjacency_list
from dask_graphon.graph.graph import Graph
from dask_graphon.graph.holdout import EdgeFold, remove_edge_fold
from dask_graphon.kernels.adjacency import count_triangles
from dask_graphon.learning.mlp import Network, train_network
from dask_graphon.link.calibration import fit_calibration_curve
from dask_graphon.link.fallback import estimate_path_gain, should_use_paths
from dask_graphon.link.features import PathFeatures
from dask_graphon.link.recalibration import recalibrate_network
from dask_graphon.link.scorer import PathFeatureScorer, StoredNetwork
from dask_graphon.link.training_set import TrainingSet, build_training_set
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import LowRankFactors
from dask_graphon.spectral.decomposition import Decomposition
from dask_graphon.spectral.fit import StoredSpectralModel, fit_factors, fit_spectral_model
from dask_graphon.spectral.leading import write_leading_components
from dask_graphon.spectral.scorer import LowRankScorer, open_low_rank_scorer
from dask_graphon.storage.manifest import (
    AUXILIARY_PREFIX,
    ArrayName,
    LinkMetadata,
    LinkParameters,
    SpectralParameters,
    USVTMetadata,
    convert_metadata,
)
from dask_graphon.storage.store import StoreGroup
from dask_graphon.storage.zarr_array import ZarrGroup

# In a small graph it is cheap to count triangles, and to compute components under the noise floor.
_MAX_SMALL_EDGES = 500_000
_MAX_TRIANGLE_NODES = 2_000_000
_AUXILIARY_RANK = 64
_MIN_TRAINING_EDGES = 100
_STEPS_PER_DISTINCT_PAIR = 0.3
_MIN_TRAINING_STEPS = 50
_MAX_TRAINING_STEPS = 1500


def fit_link_model(
    context: ExecutionContext, graph: Graph, parameters: LinkParameters, seed: int
) -> StoreGroup[LinkMetadata]:
    spectral_parameters = SpectralParameters(
        threshold="auto",
        shrinkage="optimal",
        normalize="auto",
        rho=1.0,
        max_rank=parameters.max_rank,
        random_state=seed,
    )
    spectral_model = context.checkpoints.load_or_compute_group(
        "model",
        partial(convert_metadata, USVTMetadata),
        partial(fit_spectral_model, context, graph, spectral_parameters, seed),
    )
    context.checkpoints.clear("solver")
    context = context.for_training(graph.n_edges).without_checkpoints()
    metadata = _LinkFit(context, graph, spectral_model, seed).fit(parameters)
    return StoreGroup(metadata, spectral_model.group)


@dataclass(frozen=True)
class _LinkFit:
    """The steps after the low-rank fit. They add their arrays to that model's group."""

    context: ExecutionContext
    graph: Graph
    spectral_model: StoredSpectralModel
    seed: int

    @property
    def _group(self) -> ZarrGroup:
        return self.spectral_model.group

    @property
    def _is_small(self) -> bool:
        return self.graph.n_edges <= _MAX_SMALL_EDGES

    @property
    def _uses_auxiliary_factors(self) -> bool:
        """In a sparse graph, components under the noise floor still show which nodes are near."""
        return self._is_small and self.spectral_model.metadata.rank < _AUXILIARY_RANK

    def fit(self, parameters: LinkParameters) -> LinkMetadata:
        low_rank = open_low_rank_scorer(self.graph, self.spectral_model)
        with self.context.track_stage("Listing neighbors"):
            adjacency = write_adjacency_list(self.context, self.graph, self._group)
        low_rank_fields = asdict(self.spectral_model.metadata)
        low_rank_fields["parameters"] = parameters
        metadata = LinkMetadata(
            **low_rank_fields,
            max_intermediate_degree=adjacency.max_intermediate_degree,
            feature_count=0,
            path_gain=None,
            calibration_curve=None,
        )
        metadata = _add_array_names(metadata, adjacency.list_array_names())
        paths = PathFeatures(adjacency, self.graph.kind)
        if self.graph.n_edges < _MIN_TRAINING_EDGES:
            return replace(metadata, calibration_curve=fit_calibration_curve(low_rank, None))

        with self.context.track_stage("Holding out edges"):
            has_few_nodes = self.graph.n_nodes <= _MAX_TRIANGLE_NODES
            if self._is_small and self.graph.has_one_id_space and has_few_nodes:
                paths = self._add_triangle_counts(paths)
                metadata = _add_array_names(metadata, [ArrayName.TRIANGLE_COUNTS])
            examples, path_gain = self._build_examples(low_rank.factors, paths)
        metadata = replace(metadata, path_gain=path_gain)
        if not should_use_paths(path_gain, low_rank.factors.density):
            curve = fit_calibration_curve(low_rank, examples.drop_masked_copies())
            return replace(metadata, calibration_curve=curve)
        with self.context.track_stage("Training"):
            return self._train(metadata, low_rank, paths, examples)

    def _add_triangle_counts(self, paths: PathFeatures) -> PathFeatures:
        nodes, entries, *_ = paths.adjacency.read_all()
        counts = np.zeros(self.graph.n_nodes, np.float32)
        count_triangles(nodes, entries, counts)
        self._group.write(ArrayName.TRIANGLE_COUNTS, counts)
        triangle_counts = self._group.open(ArrayName.TRIANGLE_COUNTS)
        return PathFeatures(paths.adjacency, self.graph.kind, triangle_counts)

    def _build_examples(
        self, factors: LowRankFactors, paths: PathFeatures
    ) -> tuple[TrainingSet, float]:
        """Return held-out examples, and how much paths improve on the low-rank estimate there."""
        build = partial(build_training_set, self.context.with_max_cache(), self.graph, paths)
        spectral = self.spectral_model.metadata
        if not self._is_small and not spectral.is_rank_capped and spectral.rank < _AUXILIARY_RANK:
            # One edge barely affects a few broad components, so a first test needs no refit.
            examples = build(factors, self.seed)
            path_gain = estimate_path_gain(examples)
            if not should_use_paths(path_gain, factors.density):
                return examples, path_gain
        examples = build(self._fit_without_fold, self.seed)
        return examples, estimate_path_gain(examples)

    def _fit_without_fold(self, fold: EdgeFold) -> list[LowRankFactors]:
        """Return the factors, and any auxiliary ones, of the graph less the fold's edges."""
        training_graph = remove_edge_fold(self.context, self.graph, fold)
        rho = training_graph.n_edges / self.graph.n_edges
        parameters = replace(self.spectral_model.metadata.parameters, rho=rho)
        # In a nested stage, the solver's iterations are not counted as folds.
        with self.context.track_stage("Fitting without a fold"):
            model = fit_factors(self.context, training_graph, parameters, self.seed)
        all_factors = [LowRankFactors.from_metadata(self.graph, model.group, model.metadata)]
        if self._uses_auxiliary_factors:
            auxiliary = self._write_auxiliary_factors(training_graph, model.group, 1 / rho)
            all_factors.append(self._open_auxiliary_factors(model.group, auxiliary))
        return all_factors

    def _write_auxiliary_factors(
        self, graph: Graph, group: ZarrGroup, gain: float
    ) -> Decomposition:
        with self.context.track_stage("Computing auxiliary factors"):
            return write_leading_components(
                self.context, graph, group, _AUXILIARY_RANK, self.seed, gain, AUXILIARY_PREFIX
            )

    def _open_auxiliary_factors(self, group: ZarrGroup, auxiliary: Decomposition) -> LowRankFactors:
        eigenvalues = auxiliary.eigenvalues.tolist()
        return LowRankFactors.open(self.graph, group, eigenvalues, True, AUXILIARY_PREFIX)

    def _train(
        self,
        metadata: LinkMetadata,
        low_rank: LowRankScorer,
        paths: PathFeatures,
        examples: TrainingSet,
    ) -> LinkMetadata:
        auxiliary_factors = []
        if self._uses_auxiliary_factors:
            auxiliary = self._write_auxiliary_factors(self.graph, self._group, 1)
            auxiliary_factors.append(self._open_auxiliary_factors(self._group, auxiliary))
            metadata = replace(metadata, auxiliary_eigenvalues=auxiliary.eigenvalues.tolist())
            metadata = _add_array_names(metadata, auxiliary.array_names)
        step_count = _choose_step_count(examples)
        labels = examples.is_edge.astype(np.int64)
        network = train_network(
            examples.features, labels, examples.offsets[None], step_count, self.seed
        )
        feature_count = len(examples.features)
        unsaved = StoredNetwork(
            self._group, feature_count, has_edge_scores=False, unsaved_network=network
        )
        scorer = PathFeatureScorer(low_rank, paths, auxiliary_factors, unsaved)
        network = recalibrate_network(self.context.with_max_cache(), scorer, network, examples)
        metadata = _add_array_names(metadata, self._write_network(network, examples))
        return replace(metadata, feature_count=feature_count)

    def _write_network(self, network: Network, examples: TrainingSet) -> list[str]:
        """Store the network and, if all edges were held out, their scores. Return the names."""
        arrays = {ArrayName.NETWORK: network.values}
        if examples.has_every_edge:
            edge_keys = examples.pair_keys[examples.is_edge]
            keys, first_rows = np.unique(edge_keys, return_index=True)
            edge_features = examples.features[:, examples.is_edge][:, first_rows]
            arrays[ArrayName.KNOWN_PAIR_KEYS] = keys
            arrays[ArrayName.KNOWN_PAIR_SCORES] = network(edge_features)[0]
        for name, values in arrays.items():
            self._group.write(name, values)
        return list(arrays)


def _choose_step_count(examples: TrainingSet) -> int:
    """Return fewer training steps for fewer distinct pairs, which the network would overfit."""
    edge_count = len(np.unique(examples.pair_keys[examples.is_edge]))
    non_edge_count = len(np.unique(examples.pair_keys[~examples.is_edge]))
    step_count = _STEPS_PER_DISTINCT_PAIR * min(edge_count, non_edge_count)
    return int(np.clip(step_count, _MIN_TRAINING_STEPS, _MAX_TRAINING_STEPS))


def _add_array_names(metadata: LinkMetadata, names: list[str]) -> LinkMetadata:
    return replace(metadata, array_names=[*metadata.array_names, *map(str, names)])
