"""Detect a repeated eigenvalue whose eigenspace is far larger than the solver's block.

Many identical components share one eigenvalue. The block then holds an arbitrary small subspace of
its eigenspace, which gives a random score to each pair of components. Those scores depend only on
the seed, and an exact search among them takes quadratic time.
"""

import numpy as np

from dask_graphon.linalg.spectrum import OVERSAMPLING, Spectrum

# Tolerances are relative to the first eigenvalue that is not kept.
_TIE_TOLERANCE = 5e-5
_NEAR_TIE_TOLERANCE = 0.02
# A Ritz value's error is its squared residual over the gap to the rest of the spectrum.
_MIN_RELATIVE_GAP = 0.05
# Vectors that explain more than this fraction of their rows' squared norms are worth keeping.
_MAX_EXPLAINED_FRACTION = 0.05


def find_truncated_tie(spectrum: Spectrum, columns: np.ndarray) -> np.ndarray:
    """Return the `columns` that span a negligible part of their eigenvalue's eigenspace."""
    return _find_trailing_cluster(spectrum, columns, _TIE_TOLERANCE)


def has_unresolved_tie(spectrum: Spectrum, columns: np.ndarray) -> bool:
    """Return whether the last eigenvalues differ, but by no more than their convergence error."""
    cluster = _find_trailing_cluster(spectrum, columns, _NEAR_TIE_TOLERANCE)
    if len(cluster) == len(find_truncated_tie(spectrum, columns)):
        return False
    cluster = np.append(cluster, columns[-1] + 1)
    magnitudes = abs(spectrum.values[cluster])
    errors = spectrum.residuals[cluster] ** 2 / (_MIN_RELATIVE_GAP * magnitudes)
    return bool(np.ptp(magnitudes) <= errors.max())


def _find_trailing_cluster(spectrum: Spectrum, columns: np.ndarray, tolerance: float) -> np.ndarray:
    """Return the `columns` tied with the first omitted pair, if they are many and negligible."""
    if not len(columns):
        return columns
    magnitudes = abs(spectrum.values)
    first_omitted_magnitude = magnitudes[columns[-1] + 1]
    is_tied = magnitudes[columns] <= first_omitted_magnitude * (1 + tolerance)
    cluster: np.ndarray = columns[is_tied]
    if len(cluster) <= OVERSAMPLING:
        return columns[:0]
    for side in spectrum.row_statistics:
        explained = side.overlap[np.ix_(cluster, cluster)] @ magnitudes[cluster] ** 2
        if explained.sum() > _MAX_EXPLAINED_FRACTION * side.energy[cluster].sum():
            return columns[:0]
    return cluster
