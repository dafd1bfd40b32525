"""The search index: the targets' factors, grouped into cones, in shards that each fit in a task.

The rows of largest norm in every cone of every shard are moved to one more shard, the *head*.
Most searches end there. The *summary* has one row of limits for each cone, which bounds all the
other shards, so a search can rule them out without reading them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from dask.delayed import Delayed, delayed

from dask_graphon.kernels.search import Cones
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.scoring.factors import NodeFactors
from dask_graphon.search.cones import (
    LIMIT_SIGNS,
    MAX_NORM_COLUMN,
    build_cones,
    compute_row_norms,
    find_axes,
    group_rows_by_cone,
)
from dask_graphon.storage.zarr_array import ZarrArray, ZarrGroup

type Shard = int | str  # a shard's number, `HEAD` or `SUMMARY`

HEAD = "head"
SUMMARY = "summary"
MAX_SHARD_ROWS = 1 << 20  # the maximum; a small memory plan lowers it

_BUILD_BYTES_PER_FACTOR = 16
_BUILD_BYTES_PER_ROW = 100
_MAX_CONES = 128
_MAX_CONES_PER_COMPONENT = 4
_SAMPLED_ROWS_PER_CONE = 64
_LEAVES_PER_CHUNK = 64
_AXES_ARRAY = "axes"
_COMPLETION_MARKER = "done"


def get_max_shard_rows(context: ExecutionContext, nodes: NodeFactors) -> int:
    """Return the number of rows of `nodes` that one task can index."""
    rank = nodes.factors.shape[1]
    row_bytes = _BUILD_BYTES_PER_FACTOR * rank + _BUILD_BYTES_PER_ROW
    return min(context.plan.task_bytes // row_bytes, MAX_SHARD_ROWS)


@dataclass(frozen=True)
class ConeIndex:
    """A handle to an index in scratch space. Tasks build it on first use, and reuse it later."""

    nodes: NodeFactors
    group: ZarrGroup
    shard_rows: int
    candidates: ZarrArray | None  # the sorted indices of the nodes to index, or None for all

    @classmethod
    def create(
        cls, context: ExecutionContext, nodes: NodeFactors, candidates: np.ndarray | None = None
    ) -> ConeIndex:
        """Return an index that is not yet built. See `create_build_task`."""
        group = context.scratch.create_group("cones")
        shard_rows = get_max_shard_rows(context, nodes)
        if candidates is None:
            return cls(nodes, group, shard_rows, None)
        chunk_rows = max(min(shard_rows, len(candidates)), 1)
        stored_candidates = group.create("candidates", candidates.shape, np.int64, chunk_rows)
        stored_candidates.write(0, candidates)
        return cls(nodes, group, shard_rows, stored_candidates)

    def __len__(self) -> int:
        return len(self.nodes) if self.candidates is None else self.candidates.shape[0]

    @property
    def shards(self) -> range:
        return range(math.ceil(len(self) / self.shard_rows))

    def create_build_task(self, context: ExecutionContext) -> Delayed:
        """Return a task that builds the index, and does nothing if it is already built."""

        def create_task(step: Callable[..., object], shard: Shard, *inputs: object) -> Delayed:
            key = f"{step.__name__.strip('_')}-{self.group.location.name}-{shard}"
            run_step = partial(context.plan.run_task, self._run_unless_built, step)
            task: Delayed = delayed(run_step)(*inputs, dask_key_name=key)
            return task

        samples = [create_task(self._sample_directions, shard, shard) for shard in self.shards]
        axes_task = create_task(self._write_axes, SUMMARY, samples)
        shard_tasks = [
            create_task(self._write_shard, shard, shard, axes_task) for shard in self.shards
        ]
        return create_task(self._finish_index, HEAD, shard_tasks)

    def read_axes(self) -> np.ndarray:
        return self.group.read(_AXES_ARRAY)

    def read_head(self) -> Cones:
        return Cones(*(self.group.read(f"{HEAD}-{field}") for field in Cones._fields))

    def read_limits(self, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        """Return `Cones.first_leaf` and `Cones.limits` of a shard."""
        return self.group.read(f"{shard}-first_leaf"), self.group.read(f"{shard}-limits")

    def read_max_norm(self) -> np.float32:
        """Return the largest norm of an indexed row."""
        _, limits = self.read_limits(HEAD)
        max_norm: np.float32 = limits[:, MAX_NORM_COLUMN].max(initial=0)
        return max_norm

    def read_leading_leaves(self, shard: int, stop_leaves: np.ndarray) -> Cones:
        """Return a shard's cones, each cut before its leaf in `stop_leaves`."""
        first_leaf, limits = self.read_limits(shard)
        start_leaves = first_leaf[:-1]
        leaf_ranges = zip(start_leaves, stop_leaves, strict=True)
        leaf_indices = np.concatenate([np.arange(start, stop) for start, stop in leaf_ranges])
        return Cones(
            np.r_[0, np.cumsum(stop_leaves - start_leaves)],
            limits[leaf_indices],
            self.group.open(f"{shard}-leaves").take(leaf_indices),
            self.group.open(f"{shard}-targets").take(leaf_indices),
        )

    @property
    def _cone_count(self) -> int:
        rank = self.nodes.factors.shape[1]
        max_count = min(_MAX_CONES, _MAX_CONES_PER_COMPONENT * rank)
        return int(np.clip(np.sqrt(len(self)) / 4, 1, max_count))

    def _run_unless_built(self, step: Callable[..., object], *inputs: object) -> object:
        is_built = (self.group.location / _COMPLETION_MARKER).exists()
        return None if is_built else step(*inputs)

    def _read_shard_rows(self, shard: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the factors and the node indices of a shard's rows."""
        start = shard * self.shard_rows
        stop = min(start + self.shard_rows, len(self))
        if self.candidates is None:
            return self.nodes.factors.read(start, stop), np.arange(start, stop)
        node_indices = self.candidates.read(start, stop)
        return self.nodes.factors.take(node_indices), node_indices

    def _sample_directions(self, shard: int) -> np.ndarray:
        """Sample unit vectors in proportion to the norms, since searches mostly visit long rows."""
        vectors, _ = self._read_shard_rows(shard)
        norms = compute_row_norms(vectors)
        if not norms.any():
            return np.eye(1, vectors.shape[1], dtype=np.float32)
        sample_size = math.ceil(_SAMPLED_ROWS_PER_CONE * self._cone_count / len(self.shards))
        rows = np.random.default_rng(shard).choice(len(vectors), sample_size, p=norms / norms.sum())
        directions: np.ndarray = (vectors[rows] / norms[rows, None]).astype(np.float32)
        return directions

    def _write_axes(self, samples: list[np.ndarray]) -> None:
        self.group.write(_AXES_ARRAY, find_axes(np.concatenate(samples), self._cone_count))

    def _write_shard(self, shard: int, _axes_written: None) -> None:
        """Write a shard's cones, and separately the rows that it contributes to the head."""
        vectors, node_indices = self._read_shard_rows(shard)
        axes = self.read_axes()
        head_rows_by_cone = []
        remaining_rows_by_cone = []
        for rows in group_rows_by_cone(vectors, axes):
            head_row_count = math.ceil(len(rows) / len(self.shards))
            head_rows_by_cone.append(rows[:head_row_count])
            remaining_rows_by_cone.append(rows[head_row_count:])
        head_rows = np.concatenate(head_rows_by_cone)
        self.group.write(f"{shard}-head-vectors", vectors[head_rows])
        self.group.write(f"{shard}-head-nodes", node_indices[head_rows])
        cones = build_cones(vectors, node_indices, axes, remaining_rows_by_cone)
        for field, array in cones._asdict().items():
            is_read_in_part = field in ("leaves", "targets")
            chunk_rows = _LEAVES_PER_CHUNK if is_read_in_part else max(len(array), 1)
            stored = self.group.create(f"{shard}-{field}", array.shape, array.dtype, chunk_rows)
            stored.write(0, array)

    def _finish_index(self, _shards_written: list[None]) -> None:
        axes = self.read_axes()
        self._write_head(axes)
        self._write_summary(len(axes))
        (self.group.location / _COMPLETION_MARKER).write(b"")

    def _write_head(self, axes: np.ndarray) -> None:
        vectors = self._concatenate_shard_arrays("head-vectors")
        node_indices = self._concatenate_shard_arrays("head-nodes")
        cones = build_cones(vectors, node_indices, axes, group_rows_by_cone(vectors, axes))
        for field, array in cones._asdict().items():
            self.group.write(f"{HEAD}-{field}", array, cache=True)

    def _concatenate_shard_arrays(self, name: str) -> np.ndarray:
        return np.concatenate([self.group.open(f"{shard}-{name}").read() for shard in self.shards])

    def _write_summary(self, cone_count: int) -> None:
        upper_bounds = np.full((cone_count, len(LIMIT_SIGNS)), -np.inf, np.float32)
        has_leaves = np.zeros(cone_count, bool)
        for shard in self.shards:
            first_leaf, limits = self.read_limits(shard)
            is_in_shard = np.diff(first_leaf) > 0
            # The limits of a cone's first leaf cover the whole cone.
            shard_bounds = limits[first_leaf[:-1][is_in_shard]] * LIMIT_SIGNS
            upper_bounds[is_in_shard] = np.maximum(upper_bounds[is_in_shard], shard_bounds)
            has_leaves |= is_in_shard
        self.group.write(f"{SUMMARY}-first_leaf", np.r_[0, np.cumsum(has_leaves)])
        self.group.write(f"{SUMMARY}-limits", upper_bounds[has_leaves] * LIMIT_SIGNS)
