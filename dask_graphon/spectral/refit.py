"""Refitting without a new decomposition, by dropping or reweighting a model's components.

The first component of a normalized model is the degree term: the product of the two nodes'
degrees, which was subtracted before the decomposition. It is never dropped or shrunk.
"""

from functools import partial

import numpy as np
from msgspec.structs import replace

from dask_graphon.graph.graph import Graph
from dask_graphon.graph.row_partitioning import split_row_batches, split_row_ranges
from dask_graphon.graph.saving import copy_arrays
from dask_graphon.linalg.shrinkage import SHRINKAGES
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.spectral.fit import (
    StoredSpectralModel,
    add_link_function,
    get_fixed_threshold,
    should_normalize,
)
from dask_graphon.storage.manifest import (
    ArrayName,
    SpectralParameters,
    USVTMetadata,
    get_array_name,
)
from dask_graphon.storage.store import StoreGroup
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup

_WORKING_BYTES_PER_VALUE = 16  # the stored float32, its float64 product, and the result
_THRESHOLD_TOLERANCE = 1e-6  # relative; an eigenvalue at the threshold is kept despite rounding


def refit_from_components(
    context: ExecutionContext,
    graph: Graph,
    model: StoredSpectralModel,
    parameters: SpectralParameters,
) -> StoredSpectralModel | None:
    """Return the model for `parameters`, or None if it needs a new decomposition."""
    old = model.metadata
    if not _has_same_decomposition(old, parameters):
        return None
    threshold = get_fixed_threshold(graph, parameters, float(parameters.rho))
    component_count = _count_reusable_components(graph, old, parameters, threshold)
    if component_count is None:
        return None
    metadata = _truncate_metadata(graph, old, parameters, threshold, component_count)
    new_weights = _get_applied_weights(metadata)
    gains = new_weights / _get_applied_weights(old)[:component_count]
    if old.is_normalized:
        gains = np.r_[1, gains]  # the degree term is never shrunk
    gains = gains * float(old.parameters.rho) / float(parameters.rho)
    group = _write_rescaled_factors(context, graph, model.group, gains)
    return add_link_function(context, graph, StoreGroup(metadata, group))


def _get_applied_weights(metadata: USVTMetadata) -> np.ndarray:
    """Return the weight of each component after the degree term, under the model's shrinkage."""
    assert metadata.component_weights is not None
    return np.array(metadata.component_weights[metadata.parameters.shrinkage])


def _has_same_decomposition(old: USVTMetadata, parameters: SpectralParameters) -> bool:
    return (
        old.component_weights is not None  # a store of format 1 has none
        and "cv" not in (parameters.rho, old.parameters.rho)
        and parameters.random_state == old.parameters.random_state
        and (parameters.threshold == "auto") == (old.parameters.threshold == "auto")
        and should_normalize(parameters) == old.is_normalized
        and bool(_get_applied_weights(old).all())  # a weight of 0 has erased its component
    )


def _count_reusable_components(
    graph: Graph, old: USVTMetadata, parameters: SpectralParameters, threshold: float | None
) -> int | None:
    """Return how many components the new model has, or None if it may have more than `old`."""
    old_count = len(_get_applied_weights(old))
    count = old_count
    may_need_more = old.is_rank_capped
    old_threshold = get_fixed_threshold(graph, old.parameters, float(old.parameters.rho))
    if threshold is not None and old_threshold is not None:
        is_kept = np.abs(old.eigenvalues) >= threshold * (1 - _THRESHOLD_TOLERANCE)
        count = int(np.count_nonzero(is_kept))
        may_need_more = may_need_more or threshold < old_threshold
    max_count = parameters.max_rank - 1 if old.is_normalized else parameters.max_rank
    if may_need_more and count == old_count < max_count:
        return None
    return min(count, max_count)


def _truncate_metadata(
    graph: Graph,
    old: USVTMetadata,
    parameters: SpectralParameters,
    threshold: float | None,
    component_count: int,
) -> USVTMetadata:
    assert old.spectrum is not None and old.component_weights is not None
    was_kept = np.array(old.spectrum.is_kept, bool)
    is_kept = was_kept & (was_kept.cumsum() <= component_count)
    spectrum = replace(old.spectrum, is_kept=is_kept.tolist())
    weights = {name: values[:component_count] for name, values in old.component_weights.items()}
    if threshold is not None:
        spectrum = replace(spectrum, thresholds=[threshold] * len(spectrum.thresholds))
        magnitudes = np.abs(old.eigenvalues[:component_count])
        weights = {
            name: (shrink(magnitudes, threshold, 0) / graph.weight_unit).tolist()
            for name, shrink in SHRINKAGES.items()
        }
    rank = component_count + 1 if old.is_normalized else component_count
    had_more_components = old.is_rank_capped or old.rank > parameters.max_rank
    return replace(
        old,
        parameters=parameters,
        rho=float(parameters.rho),
        rank=rank,
        eigenvalues=old.eigenvalues[:rank],
        spectrum=spectrum,
        component_weights=weights,
        pass_count=0,
        is_rank_capped=rank == parameters.max_rank and had_more_components,
    )


def _write_rescaled_factors(
    context: ExecutionContext, graph: Graph, old_group: ZarrGroup, gains: np.ndarray
) -> ZarrGroup:
    """Store the first `len(gains)` components, with each one's weight multiplied by its gain."""
    group = context.scratch.create_group("model")
    # A score is the product of two rows, and a model of rank 0 has one column of zeros.
    scales = np.sqrt(gains) if len(gains) else np.zeros(1)
    inverse_scales = np.divide(1, scales, out=np.zeros(len(scales)), where=scales > 0)
    # The fold-in matrix multiplies a constant, a total weight, and a sum of the neighbors' factors.
    # Only the factors are rescaled, so only their rows need the inverse.
    sum_scales = np.r_[1, 1, inverse_scales]
    for side in graph.sides:
        old_factors = old_group.open(get_array_name(ArrayName.FACTORS, side))
        row_count = old_factors.shape[0]
        shape = (row_count, len(scales))
        factors = group.create(old_factors.name, shape, np.float32, old_factors.chunk_rows)
        rescale = partial(_rescale_rows, old_factors, scales, factors)
        context.map_tasks(rescale, split_row_ranges(row_count))
        matrix_name = get_array_name(ArrayName.FOLD_IN_MATRIX, side)
        fold_in_matrix = old_group.read(matrix_name)[: len(sum_scales), : len(scales)]
        group.write(matrix_name, sum_scales[:, None] * fold_in_matrix * scales)
    weight_names = [get_array_name(ArrayName.NEIGHBOR_WEIGHTS, side) for side in graph.sides]
    copy_arrays(context, [(old_group, group, name) for name in weight_names])
    return group


def _rescale_rows(old: ZarrArray, scales: np.ndarray, new: ZarrArray, row_range: slice) -> None:
    for rows in split_row_batches(row_range, _WORKING_BYTES_PER_VALUE * old.shape[1]):
        new.write(rows.start, old[rows][:, : len(scales)] * scales)
