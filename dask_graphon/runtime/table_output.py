"""Tables that tasks write in parts, directly to their destination."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import IO

import pyarrow as pa

from dask_graphon.runtime.checkpoints import Checkpoints
from dask_graphon.runtime.context import ExecutionContext
from dask_graphon.runtime.progress import Notice
from dask_graphon.storage.path import StoragePath
from dask_graphon.writers.atomic_output import get_output_format, stage_output
from dask_graphon.writers.table_parts import PartWriter

type PartProducer[Item] = Callable[[Item], Iterable[pa.Table]]  # the tables of one item's part


def write_table[Item](
    context: ExecutionContext,
    produce_part: PartProducer[Item],
    items: Sequence[Item],
    location: StoragePath,
    overwrite: bool,
    resume_key: str | None = None,
) -> int:
    """Write a Parquet directory or one CSV file, by the path's suffix. Return the row count.

    Parts that an interrupted call with the same `resume_key` finished are not produced again.
    """
    output_format = get_output_format(location)
    context.executor.check_shared(location, "the output")
    with stage_output(location, overwrite, resume_key) as output:
        staging_directory = output.parent
        part_directory = output if output_format == "parquet" else staging_directory / "parts"
        writer = PartWriter(part_directory.make_directory(), output_format)
        checkpoints = Checkpoints(staging_directory if resume_key else None)
        _report_finished_parts(context, staging_directory, len(items))
        row_count = _write_parts(context, produce_part, items, writer, checkpoints)
        writer.directory.remove_temporary_files()
        if output_format == "csv":
            context.map_tasks(partial(_concatenate_parts, writer, len(items)), [output])
    return row_count


def print_table[Item](
    context: ExecutionContext,
    produce_part: PartProducer[Item],
    items: Sequence[Item],
    output: IO[bytes],
) -> int:
    """Print CSV, but only once every part is complete. Return the row count."""
    directory = context.scratch.create_directory()
    writer = PartWriter(directory.location, "csv")
    row_count = _write_parts(context, produce_part, items, writer, Checkpoints())
    writer.concatenate_parts(len(items), output)
    output.flush()
    return row_count


def _report_finished_parts(
    context: ExecutionContext, checkpoint_directory: StoragePath, part_count: int
) -> None:
    names = checkpoint_directory.list_names() if checkpoint_directory.exists() else []
    finished_count = sum(1 for name in names if name.endswith(".json"))
    if finished_count:
        message = f"Resuming from a checkpoint: {finished_count} of {part_count} parts"
        context.progress.report(Notice(message))


def _write_parts[Item](
    context: ExecutionContext,
    produce_part: PartProducer[Item],
    items: Sequence[Item],
    writer: PartWriter,
    checkpoints: Checkpoints,
) -> int:
    """Write one part for each item, and return the total row count."""
    write_part = partial(_write_part, produce_part, writer, checkpoints)
    return sum(context.map_tasks(write_part, enumerate(items)))


def _write_part[Item](
    produce_part: PartProducer[Item],
    writer: PartWriter,
    checkpoints: Checkpoints,
    indexed_item: tuple[int, Item],
) -> int:
    index, item = indexed_item
    row_count = checkpoints.load(f"part-{index}", int)
    if row_count is None or not writer.get_part_path(index).exists():
        row_count = writer(index, produce_part(item))
        checkpoints.save(f"part-{index}", row_count)
    return row_count


def _concatenate_parts(writer: PartWriter, part_count: int, output: StoragePath) -> None:
    parts = writer.directory.fs.ls(writer.directory.path, detail=True)
    total_bytes = sum(part["size"] or 0 for part in parts)
    with output.open_writer(expected_size=total_bytes) as file:
        writer.concatenate_parts(part_count, file)
