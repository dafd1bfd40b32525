"""Fitting `method="paper"`: an embedding of the matrix of the edges' label weights."""

from collections.abc import Sequence

import numpy as np

from dask_graphon.errors import InputError, check_number
from dask_graphon.graph.csr_rows import sample_sources
from dask_graphon.graph.graph import Graph
from dask_graphon.label.counts import compute_label_frequencies
from dask_graphon.label.embedding import assign_label_values
from dask_graphon.linalg.thresholds import FixedThreshold, NoiseFloor
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import open_node_factors
from dask_graphon.spectral.decomposition import Decomposer
from dask_graphon.storage.manifest import ArrayName, Label, LabelParameters, SpectralLabelMetadata
from dask_graphon.storage.zarr_array import ZarrGroup

_DEFAULT_RANK = 3
_SAMPLED_NODES = 4096
_SAMPLED_DISTANCES = 50_000
_MIN_EPS = 1e-6
_MAX_LABEL_WEIGHT = 1e6
_MIN_WEIGHT_RANGE = 1e-9


def fit_spectral_label_model(
    context: ExecutionContext,
    graph: Graph,
    group: ZarrGroup,
    parameters: LabelParameters,
    seed: int,
) -> SpectralLabelMetadata:
    """Write the model's arrays to `group`, and return its metadata."""
    rng = np.random.default_rng(seed)
    if parameters.label_weights is None:
        weights = rng.random(len(graph.classes))
    else:
        weights = _validate_label_weights(graph.classes, parameters.label_weights)
    mean_weight = float(compute_label_frequencies(graph) @ weights)  # for edges without a label
    matrices = assign_label_values(graph, (mean_weight, *weights) if graph.classes else None)
    decomposer = Decomposer(context, matrices, seed, normalize=False)
    threshold = FixedThreshold(decomposer.statistics, 0)
    max_rank = parameters.rank or _DEFAULT_RANK
    decomposition = decomposer.decompose(threshold, max_rank, group, shrinkage="hard")
    eigenvalues = decomposition.eigenvalues
    scales = matrices.map(lambda matrix: _compute_column_scales(eigenvalues, matrix.row_count))

    sampled_indices = sample_sources(graph, _SAMPLED_NODES, seed)
    sample = open_node_factors(graph, group).source.factors.take(sampled_indices) * scales.source
    group.write(ArrayName.EMBEDDING_SAMPLE, sample)
    return SpectralLabelMetadata(
        parameters=parameters,
        rank=decomposition.rank,
        has_label_structure=_detect_label_structure(context, graph, weights - mean_weight, seed),
        array_names=[*decomposition.array_names, ArrayName.EMBEDDING_SAMPLE.value],
        eps=_choose_eps(sample, rng) if parameters.eps == "auto" else float(parameters.eps),
        label_weights=weights.tolist(),
        column_scales=[side_scales.tolist() for side_scales in scales.values()],
        eigenvalues=eigenvalues.tolist(),
    )


def _validate_label_weights(classes: Sequence[Label], pairs: list[list[Label]]) -> np.ndarray:
    """Return the weights of the (label, weight) `pairs`, in the order of `classes`."""
    label_weights = {label: weight for label, weight in pairs}
    weights = []
    for label in classes:
        if label not in label_weights:
            raise InputError(
                f"label_weights has no weight for the label {label!r}. "
                f"Give one for each of {classes}."
            )
        name = f"label_weights[{label!r}]"
        weight = check_number(name, label_weights[label], -_MAX_LABEL_WEIGHT, _MAX_LABEL_WEIGHT)
        weights.append(weight)
    if classes and not any(weights):
        raise InputError(
            "label_weights must contain a non-zero value for one of the graph's labels; "
            f"got {label_weights!r}."
        )
    return np.array(weights)


def _compute_column_scales(eigenvalues: np.ndarray, node_count: int) -> np.ndarray:
    """Return the scales that convert factors to the paper's embedding.

    A factor is an eigenvector times sqrt(|eigenvalue|). The paper multiplies the eigenvector by
    sqrt(node_count) and by the ratio of its eigenvalue to the first.
    """
    signed_roots = np.sign(eigenvalues) * np.sqrt(node_count * abs(eigenvalues))
    scales: np.ndarray = signed_roots / eigenvalues[0]
    return scales


def _choose_eps(sample: np.ndarray, rng: np.random.Generator) -> float:
    """Return half of the median distance between random rows of `sample`."""
    first_rows, second_rows = sample[rng.integers(len(sample), size=(2, _SAMPLED_DISTANCES))]
    distances = np.linalg.norm(first_rows - second_rows, axis=1)
    return max(float(np.median(distances)) / 2, _MIN_EPS)


def _detect_label_structure(
    context: ExecutionContext, graph: Graph, centered_weights: np.ndarray, seed: int
) -> bool:
    """Return whether the matrix of `centered_weights` has a component above its noise floor."""
    code_values = np.array([0, *centered_weights])
    value_range = np.ptp(code_values)
    if value_range < _MIN_WEIGHT_RANGE:
        return False
    matrices = assign_label_values(graph, tuple(code_values / value_range))
    decomposer = Decomposer(context, matrices, seed, normalize=True, center=False)
    solution = decomposer.find_components(NoiseFloor(decomposer.statistics), max_rank=1)
    return len(solution.columns) > 0
