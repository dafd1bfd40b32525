"""Fitting a low-rank estimate by singular value thresholding."""

from functools import partial

from msgspec.structs import replace

from dask_graphon.graph.graph import Graph
from dask_graphon.linalg.thresholds import FixedThreshold, NoiseFloor, Threshold
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import LowRankFactors
from dask_graphon.spectral.decomposition import Decomposer
from dask_graphon.spectral.link_function_fit import fit_link_function
from dask_graphon.spectral.outliers import CappedWeights, cap_outlier_weights
from dask_graphon.spectral.rho_selection import choose_rho, compute_universal_threshold
from dask_graphon.storage.manifest import SpectralParameters, USVTMetadata
from dask_graphon.storage.store import StoreGroup

type StoredSpectralModel = StoreGroup[USVTMetadata]


def should_normalize(parameters: SpectralParameters) -> bool:
    """Return whether the fit removes the degree term and scales the matrix by the degrees."""
    return parameters.threshold == "auto" and bool(parameters.normalize)


def get_fixed_threshold(graph: Graph, parameters: SpectralParameters, rho: float) -> float | None:
    """Return the threshold as a singular value, or None if it is the measured noise floor."""
    match parameters.threshold:
        case "auto":
            return None
        case "universal":
            return float(compute_universal_threshold(graph, rho))
    return float(parameters.threshold)


def fit_spectral_model(
    context: ExecutionContext, graph: Graph, parameters: SpectralParameters, seed: int
) -> StoredSpectralModel:
    """Fit the factors, and the link function that turns their scores into probabilities."""
    model = fit_factors(context, graph, parameters, seed)
    return add_link_function(context.replan(), graph, model)


def fit_factors(
    context: ExecutionContext, graph: Graph, parameters: SpectralParameters, seed: int
) -> StoredSpectralModel:
    """Fit a model without a link function."""
    if parameters.rho == "cv":
        with context.track_stage("Choosing rho"):
            fit_fold = partial(_fit_hard_threshold, context.without_checkpoints(), parameters, seed)
            rho = choose_rho(context, graph, fit_fold, parameters.shrinkage, seed)
        observed_fraction = 1.0  # this rho only sets the threshold
    else:
        rho = float(parameters.rho)
        observed_fraction = rho
    fixed_threshold = get_fixed_threshold(graph, parameters, rho)
    # A fixed threshold promises the exact decomposition, so only the noise floor caps outliers.
    weights = CappedWeights(graph.matrices, graph.weight_unit)
    if fixed_threshold is None:
        weights = cap_outlier_weights(context, graph)
    is_normalized = should_normalize(parameters)
    group = context.create_result_group("model")

    with context.track_stage("Computing the spectrum"):
        decomposer = Decomposer(
            context, weights.matrices, seed, normalize=is_normalized, is_resumable=True
        )
        threshold: Threshold
        if fixed_threshold is None:
            threshold = NoiseFloor(decomposer.statistics)
        else:
            threshold = FixedThreshold(decomposer.statistics, fixed_threshold / weights.unit)
        # The degree term counts toward max_rank.
        max_components = parameters.max_rank - 1 if is_normalized else parameters.max_rank
        solution = decomposer.find_components(
            threshold, max_components, drop_truncated_tie=fixed_threshold is None
        )
    with context.track_stage("Writing the factors"):
        decomposition = decomposer.write_factors(
            solution,
            group,
            shrinkage=parameters.shrinkage,
            gain=weights.unit / observed_fraction,
            eigenvalue_unit=1 if is_normalized else weights.unit,
        )
    metadata = USVTMetadata(
        parameters=parameters,
        rho=rho,
        rank=decomposition.rank,
        is_rank_capped=decomposition.is_rank_capped,
        is_converged=decomposition.is_converged,
        pass_count=decomposition.pass_count,
        is_normalized=is_normalized,
        eigenvalues=decomposition.eigenvalues.tolist(),
        component_weights=decomposition.component_weights,
        spectrum=decomposition.spectrum,
        weight_cap=weights.unit if weights.outlier_count else None,
        capped_weight_count=weights.outlier_count or None,
        array_names=decomposition.array_names,
    )
    return StoreGroup(metadata, group)


def add_link_function(
    context: ExecutionContext, graph: Graph, model: StoredSpectralModel
) -> StoredSpectralModel:
    """Restore the sum that clipping would inflate. An unnormalized estimate only clips."""
    metadata = model.metadata
    if not metadata.is_normalized:
        return model
    # A few edges can be most of the total weight, so expected weights keep their own sum.
    expected_sum = None
    if not graph.weighted:
        expected_sum = sum(graph.matrices.source.block_entry_counts) / (metadata.rho or 1.0)
    factors = LowRankFactors.from_metadata(graph, model.group, metadata)
    link_function = fit_link_function(context, factors, expected_sum)
    return StoreGroup(replace(metadata, link_function=link_function), model.group)


def _fit_hard_threshold(
    context: ExecutionContext,
    parameters: SpectralParameters,
    seed: int,
    graph: Graph,
    threshold: float,
) -> StoredSpectralModel:
    hard_parameters = replace(parameters, threshold=float(threshold), shrinkage="hard", rho=1.0)
    return fit_factors(context, graph, hard_parameters, seed)
