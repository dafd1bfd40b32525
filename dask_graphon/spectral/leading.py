"""The leading components of a graph, whether or not they are above the noise floor."""

from dask_graphon.graph.graph import Graph
from dask_graphon.linalg.thresholds import LeadingComponents
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.spectral.decomposition import Decomposer, Decomposition
from dask_graphon.spectral.outliers import cap_outlier_weights
from dask_graphon.storage.zarr_array import ZarrGroup

_MAX_PASSES = 40  # in a path or a tree, clustered eigenvalues of both signs would take hundreds


def write_leading_components(
    context: ExecutionContext,
    graph: Graph,
    group: ZarrGroup,
    rank: int,
    seed: int,
    gain: float = 1.0,
    prefix: str = "",
) -> Decomposition:
    """Store the degree term and up to `rank` components, under names that start with `prefix`."""
    weights = cap_outlier_weights(context, graph)
    decomposer = Decomposer(context, weights.matrices, seed, normalize=True)
    return decomposer.decompose(
        LeadingComponents(decomposer.statistics),
        rank,
        group,
        shrinkage="hard",
        gain=gain * weights.unit,
        prefix=prefix,
        max_passes=_MAX_PASSES,
    )
