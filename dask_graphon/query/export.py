"""A planned export of links, computed lazily as a Dask DataFrame or written directly to files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain

import numpy as np
import pandas as pd
import pyarrow as pa
from dask.delayed import Delayed, delayed
lazy import dask.dataframe as dd

from dask_graphon.graph.node_index import NodeIndex
from dask_graphon.kinds import BySide, Side
from dask_graphon.readers.ids import TEXT_TYPE, cast_ids
from dask_graphon.runtime.checkpoints import hash_json
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.table_output import write_table
from dask_graphon.scoring.protocols import Columns, LabelScorer
from dask_graphon.search.cone_index import ConeIndex
from dask_graphon.search.links import Links, select_top_links
from dask_graphon.storage.path import StoragePath

type LinkFinder = Callable[[], Iterable[Links]]  # finds the links of one partition, in chunks


@dataclass(frozen=True)
class LinkTableFormatter:
    """Converts links, which have node indices and scores, to tables of ids and probabilities."""

    query_side: Side
    query_index: NodeIndex
    target_index: NodeIndex
    id_types: BySide[pa.DataType]
    value_name: str
    to_probabilities: Callable[[np.ndarray], np.ndarray]
    has_rank_column: bool
    label_scorer: LabelScorer | None = None

    def format_tables(self, chunks: Iterable[Links]) -> Iterator[pa.Table]:
        """Yield a table for each chunk, and at least one, so that an empty result has columns."""
        is_empty = True
        for links in chunks:
            is_empty = False
            yield self._format_table(links)
        if is_empty:
            yield self._format_table(Links.create_empty())

    def format_dataframe(self, chunks: Iterable[Links]) -> pd.DataFrame:
        return concatenate_to_pandas(self.format_tables(chunks))

    def _format_table(self, links: Links) -> pa.Table:
        ids = {
            self.query_side: self.query_index.take(links.query_indices),
            self.query_side.opposite: self.target_index.take(links.target_indices),
        }
        source_ids = cast_ids(ids[Side.SOURCE], self.id_types.source)
        target_ids = cast_ids(ids[Side.TARGET], self.id_types.target)
        columns: Columns = {"src": source_ids, "dst": target_ids}
        columns[self.value_name] = self.to_probabilities(links.scores)
        if self.has_rank_column:
            columns["rank"] = links.compute_ranks()
        if self.label_scorer is not None:
            columns |= self.label_scorer.predict_best_label(source_ids, target_ids)
        return pa.table(columns)


@dataclass(frozen=True)
class LinkExport:
    """The tasks that find some links, and how to turn their results into a table."""

    context: ExecutionContext
    index: ConeIndex  # must be built before the finders run
    finders: Sequence[LinkFinder]  # one for each partition
    formatter: LinkTableFormatter
    partitioning: object  # JSON data that determines the contents of each partition
    best_count: int | None = None  # if given, the partitions are merged into so many best links

    def with_labels(self, label_scorer: LabelScorer) -> LinkExport:
        """Return an export that also has each link's most probable label."""
        return replace(self, formatter=replace(self.formatter, label_scorer=label_scorer))

    def to_dataframe(self) -> dd.DataFrame:
        """Return the links as a Dask DataFrame, without computing anything."""
        format_dataframe = self.formatter.format_dataframe
        meta = format_dataframe([])
        frame: dd.DataFrame
        if not self.finders:
            frame = dd.from_pandas(meta, npartitions=1)
            return frame
        index_task = self.index.create_build_task(self.context)
        if self.best_count is None:
            partitions = self._create_finder_tasks(format_dataframe, index_task)
        else:
            merge_task = self._create_merge_task(self.best_count, index_task)
            partitions = [self._create_task(format_dataframe, merge_task)]
        frame = dd.from_delayed(partitions, meta, verify_meta=False)
        return frame

    def write(self, location: StoragePath, overwrite: bool, job_id: str | None) -> int:
        """Write the links, and return their number.

        An interrupted write with the same `job_id` resumes, if its partitioning is the same.
        """
        index_task = self.index.create_build_task(self.context)
        with self.context.track_stage("Indexing the embedding"):
            self.context.map_tasks(bool, [index_task] if self.finders else [])
        with self.context.track_stage("Finding links"):
            finders = self.finders or [list]  # an empty export has one part, for the columns
            if self.best_count is not None:
                merge_task = self._create_merge_task(self.best_count, index_task)
                best_links = merge_task.compute()
                finders = [partial(list, best_links)]
            produce_part = partial(_run_finder, self.formatter.format_tables)
            resume_key = hash_json([job_id, self.partitioning])
            return write_table(self.context, produce_part, finders, location, overwrite, resume_key)

    def _create_task(self, function: Callable[..., object], *inputs: Delayed) -> Delayed:
        task: Delayed = delayed(partial(self.context.plan.run_task, function))(*inputs)
        return task

    def _create_finder_tasks(
        self, convert: Callable[[Iterable[Links]], object], index_task: Delayed
    ) -> list[Delayed]:
        return [
            self._create_task(partial(_run_finder, convert, finder), index_task)
            for finder in self.finders
        ]

    def _create_merge_task(self, count: int, index_task: Delayed) -> Delayed:
        """Merge the finders' results two at a time, so that no task holds more than two."""
        tasks = self._create_finder_tasks(list, index_task)
        merge = partial(_merge_best_links, count)
        while len(tasks) > 1:
            tasks = [self._create_task(merge, *pair) for pair in batched(tasks, 2, strict=False)]
        (root_task,) = tasks
        return root_task


def concatenate_to_pandas(tables: Iterable[pa.Table]) -> pd.DataFrame:
    """Return the tables as one DataFrame, whose text columns stay in Arrow memory."""
    pandas_types = {TEXT_TYPE: pd.StringDtype("pyarrow")}
    table = pa.concat_tables(tables)
    frame: pd.DataFrame = table.to_pandas(types_mapper=pandas_types.get, use_threads=False)
    return frame


def _run_finder[Result](
    convert: Callable[[Iterable[Links]], Result], finder: LinkFinder, _index_built: None = None
) -> Result:
    """The last parameter only makes Dask build the index first."""
    return convert(finder())


def _merge_best_links(count: int, *results: list[Links]) -> list[Links]:
    return [select_top_links(chain.from_iterable(results), count)]
