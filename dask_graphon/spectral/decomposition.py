"""The decomposition of a graph's matrix: build the operator, solve, and store the factors."""

from dataclasses import dataclass

import numpy as np

from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kinds import BySide
from dask_graphon.linalg.solver import Solution, solve
from dask_graphon.linalg.spectrum import OperatorStatistics
from dask_graphon.linalg.thresholds import Threshold
from dask_graphon.runtime.checkpoints import Checkpoints
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.spectral.factors import write_factor_arrays
from dask_graphon.spectral.operator import GraphOperator
from dask_graphon.spectral.solver_checkpoints import SolverCheckpointer
from dask_graphon.spectral.vector_panel import VectorPanel
from dask_graphon.storage.manifest import SpectrumRecord
from dask_graphon.storage.zarr_array import ZarrGroup


@dataclass(frozen=True)
class Decomposition:
    """The description of a set of stored factors."""

    eigenvalues: np.ndarray  # the degree term's comes first, if there is one
    component_count: int  # excluding the degree term
    # For each shrinkage, the weight that it gives each component after the degree term.
    component_weights: dict[str, list[float]]
    is_rank_capped: bool  # max_rank, and not the threshold, limited the rank
    is_converged: bool
    pass_count: int
    spectrum: SpectrumRecord
    array_names: list[str]

    @property
    def rank(self) -> int:
        """The number of components, including the degree term."""
        return len(self.eigenvalues)

    @property
    def component_eigenvalues(self) -> np.ndarray:
        """The eigenvalues after the degree term."""
        return self.eigenvalues[self.rank - self.component_count :]


class Decomposer:
    """Computes the dominant components of one matrix, and stores them as factors.

    `normalize` scales the matrix by its regularized degrees and, with `center`, also subtracts the
    degree term. If `is_resumable`, the solver loads and saves checkpoints in `context.checkpoints`.

    Each solve continues from the subspace of the previous one and overwrites its vectors, so write
    a solution's factors before solving again.
    """

    def __init__(
        self,
        context: ExecutionContext,
        matrices: BySide[TiledMatrix],
        seed: int,
        *,
        normalize: bool,
        center: bool = True,
        is_resumable: bool = False,
    ) -> None:
        self._operator = GraphOperator(context, matrices, normalize, center)
        checkpoints = context.checkpoints if is_resumable else Checkpoints()
        self._checkpointer = SolverCheckpointer(self._operator, checkpoints)
        self._subspace = self._checkpointer.start(seed)

    @property
    def statistics(self) -> OperatorStatistics:
        """The statistics of the matrix, which the constructor of each threshold takes."""
        return self._operator.statistics

    def decompose(
        self,
        threshold: Threshold,
        max_rank: int,
        group: ZarrGroup,
        *,
        shrinkage: str,
        gain: float = 1.0,
        prefix: str = "",
        max_passes: int | None = None,
    ) -> Decomposition:
        """Call `find_components`, and then `write_factors`."""
        solution = self.find_components(threshold, max_rank, max_passes=max_passes)
        return self.write_factors(solution, group, shrinkage=shrinkage, gain=gain, prefix=prefix)

    def find_components(
        self,
        threshold: Threshold,
        max_rank: int,
        *,
        max_passes: int | None = None,
        drop_truncated_tie: bool = False,
    ) -> Solution[VectorPanel]:
        """Return up to `max_rank` eigenpairs that pass `threshold`, not counting the degree term.

        `len(solution.columns)` is their number. See `solve` for the other parameters.
        """
        save_checkpoint = self._checkpointer.keep
        return solve(
            self._subspace, threshold, max_rank, save_checkpoint, max_passes, drop_truncated_tie
        )

    def write_factors(
        self,
        solution: Solution[VectorPanel],
        group: ZarrGroup,
        *,
        shrinkage: str,
        gain: float = 1.0,
        prefix: str = "",
        eigenvalue_unit: float = 1.0,
    ) -> Decomposition:
        """Store the factors of `gain` times the estimate, under names that start with `prefix`.

        `eigenvalue_unit` multiplies the returned eigenvalues and spectrum, and nothing else.
        """
        written = write_factor_arrays(self._operator, solution, shrinkage, gain, group, prefix)
        return Decomposition(
            eigenvalues=written.eigenvalues * eigenvalue_unit,
            component_count=len(solution.columns),
            component_weights=written.component_weights,
            is_rank_capped=solution.capped,
            is_converged=solution.converged,
            pass_count=solution.passes,
            spectrum=_record_spectrum(solution, eigenvalue_unit),
            array_names=written.array_names,
        )


def _record_spectrum(solution: Solution[VectorPanel], eigenvalue_unit: float) -> SpectrumRecord:
    selection = solution.selection
    product_norms = solution.spectrum.product_norms
    nonzero_columns = np.flatnonzero(product_norms)
    # A noise vector mixes eigenvalues of both signs, so its Ritz value understates its magnitude.
    magnitudes = np.where(selection.keep, abs(selection.values), product_norms)
    return SpectrumRecord(
        magnitudes=(magnitudes[nonzero_columns] * eigenvalue_unit).tolist(),
        thresholds=(selection.thresholds[nonzero_columns] * eigenvalue_unit).tolist(),
        is_kept=np.isin(nonzero_columns, solution.columns).tolist(),
    )
