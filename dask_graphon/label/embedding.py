"""The joint embedding of `method="blend"`, from the edges and from their labels.

A contrast assigns a number to each label. For each contrast, every node gets a bias, and the
residuals that the biases leave are embedded. The joint embedding concatenates these parts after
those of the adjacency matrix, each scaled to about unit length.

A node's label statistics are its bias for each contrast and its log norm in all parts but the
first.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dask_graphon.graph.graph import Graph
from dask_graphon.graph.row_partitioning import ROW_ALIGNMENT, split_row_batches, split_row_ranges
from dask_graphon.graph.tiled_matrix import TiledMatrix
from dask_graphon.kinds import BySide, Side
from dask_graphon.label.biases import fit_biases, read_biases, write_residuals
from dask_graphon.linalg.thresholds import LeadingComponents, NoiseFloor, Threshold
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.tall_array import TallArray
from dask_graphon.spectral.decomposition import Decomposer
from dask_graphon.storage.manifest import ArrayName, get_array_name
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup

_LEADING_RANK = 8
_NORM_SAMPLE_ROWS = 8 * ROW_ALIGNMENT
_NORM_OFFSET_FRACTION = 0.05  # of the mean squared norm
_MIN_NORM_OFFSET = 1e-30
_BYTES_PER_VALUE = 16


@dataclass(frozen=True)
class EmbeddingOptions:
    contrasts: np.ndarray  # (contrasts, classes)
    max_rank: int  # of each part
    has_leading_parts: bool  # each matrix also gives its leading components, noise or not
    seed: int


@dataclass(frozen=True)
class _EmbeddingPart:
    """The factors of one decomposition, in scratch space. Any degree term is ignored."""

    group: ZarrGroup
    signs: list[float]  # of the eigenvalues

    def read_rows(self, side: Side, rows: slice) -> np.ndarray:
        factors = self.group.open(get_array_name(ArrayName.FACTORS, side))
        return factors[rows][:, factors.shape[1] - len(self.signs) :]


def assign_label_values(graph: Graph, values: tuple[float, ...] | None) -> BySide[TiledMatrix]:
    """Return the matrices in which an edge has the value `values[code]`, or 1 if it is None."""
    return graph.matrices.map(lambda matrix: replace(matrix, label_values=values))


def write_joint_embedding(
    context: ExecutionContext, graph: Graph, group: ZarrGroup, options: EmbeddingOptions
) -> list[list[float]]:
    """Store each side's embedding and label statistics. Return the signs of each part's columns."""
    parts = _embed_matrix(context, graph.matrices, options, center=True)
    bias_tables = []
    for contrast in options.contrasts:
        matrices = assign_label_values(graph, (0, *contrast))
        tables = fit_biases(context, matrices)
        bias_tables.append(tables)
        residuals = write_residuals(context, matrices, tables)
        parts += _embed_matrix(context, residuals, options, center=False)
    for side, matrix in graph.matrices.items():
        side_tables = [tables[side] for tables in bias_tables]
        _write_side(context, group, side, matrix.row_count, parts, side_tables)
    return [part.signs for part in parts]


def _embed_matrix(
    context: ExecutionContext,
    matrices: BySide[TiledMatrix],
    options: EmbeddingOptions,
    center: bool,
) -> list[_EmbeddingPart]:
    """Return the components above the noise and, optionally, the leading ones as a second part."""
    decomposer = Decomposer(context, matrices, options.seed, normalize=True, center=center)

    def write_part(threshold: Threshold, max_rank: int, shrinkage: str) -> _EmbeddingPart:
        group = context.scratch.create_group("part")
        decomposition = decomposer.decompose(threshold, max_rank, group, shrinkage=shrinkage)
        return _EmbeddingPart(group, np.sign(decomposition.component_eigenvalues).tolist())

    parts = [write_part(NoiseFloor(decomposer.statistics), options.max_rank, "optimal")]
    if options.has_leading_parts:
        leading_rank = min(_LEADING_RANK, options.max_rank)
        parts.append(write_part(LeadingComponents(decomposer.statistics), leading_rank, "hard"))
    return parts


def _write_side(
    context: ExecutionContext,
    group: ZarrGroup,
    side: Side,
    row_count: int,
    parts: list[_EmbeddingPart],
    bias_tables: list[TallArray],
) -> None:
    def create_array(name: ArrayName, width: int) -> ZarrArray:
        shape = (row_count, max(width, 1))  # zarr chunks cannot be empty
        chunk_rows = min(ROW_ALIGNMENT, row_count)
        return group.create(get_array_name(name, side), shape, np.float32, chunk_rows)

    factors = create_array(ArrayName.FACTORS, sum(len(part.signs) for part in parts))
    statistics = create_array(ArrayName.LABEL_STATISTICS, len(bias_tables) + len(parts) - 1)
    norm_offsets = [_compute_norm_offset(part, side, row_count) for part in parts]
    task = partial(_write_rows, side, parts, norm_offsets, bias_tables, factors, statistics)
    context.map_tasks(task, split_row_ranges(row_count))


def _compute_norm_offset(part: _EmbeddingPart, side: Side, row_count: int) -> np.float64:
    """Return what is added to each squared norm, so that scaling does not amplify short rows.

    It is a NumPy scalar, which makes the scaling run in double precision.
    """
    if not part.signs:
        return np.float64(1)
    sample = part.read_rows(side, slice(0, min(_NORM_SAMPLE_ROWS, row_count)))
    mean_square = np.mean(sample**2, dtype=float)
    return np.float64(_NORM_OFFSET_FRACTION * mean_square * len(part.signs) + _MIN_NORM_OFFSET)


def _write_rows(
    side: Side,
    parts: list[_EmbeddingPart],
    norm_offsets: list[np.float64],
    bias_tables: list[TallArray],
    factors: ZarrArray,
    statistics: ZarrArray,
    row_range: slice,
) -> None:
    for rows in split_row_batches(row_range, _BYTES_PER_VALUE * factors.shape[1]):
        scaled_parts = []
        log_norms = []
        for part, norm_offset in zip(parts, norm_offsets, strict=True):
            values = part.read_rows(side, rows)
            norms = np.sqrt(np.einsum("ij,ij->i", values, values) + norm_offset)
            scaled_parts.append(values / norms[:, None])
            log_norms.append(np.log(norms / np.sqrt(norm_offset)))
        embedding = np.hstack(scaled_parts)
        columns = [*(read_biases(table, rows) for table in bias_tables), *log_norms[1:]]
        placeholder = np.zeros((len(embedding), 1))
        factors.write(rows.start, embedding if embedding.size else placeholder)
        statistics.write(rows.start, np.column_stack(columns) if columns else placeholder)
