"""Leading lines that give a graph's size, such as `34` or `34 78`, before its edges."""

from collections.abc import Callable, Sequence

_MAX_COUNT_DIGITS = 18
_MAX_SIZE_LINES = 2  # One has the node count, and one has the edge count.
_MIN_CONCLUSIVE_ROWS = 10  # With fewer, an edge can equal the counts by coincidence.


def count_size_lines(
    rows: Sequence[Sequence[str]], field_count: int, count_file_rows: Callable[[], int]
) -> int:
    """Return how many of a file's first rows are counts of its nodes or edges.

    `count_file_rows` reads the whole file, so it is called only if the first row could be counts.
    """
    single_count = 0
    while single_count < min(_MAX_SIZE_LINES, len(rows) - 1) and _is_single_count(
        rows[single_count]
    ):
        single_count += 1
    size_rows = rows[: max(single_count, 1)]
    edge_rows = rows[len(size_rows) :]
    if field_count < 2 or not edge_rows or not all(_is_count(field) for field in size_rows[0]):
        return 0
    ids = {field for row in edge_rows for field in row[:2]}
    max_id = max((int(field) for field in ids if _is_count(field)), default=0)
    counts = [int(field) for row in size_rows for field in row]
    if single_count:
        return single_count if min(counts) >= min(len(edge_rows), len(ids)) else 0

    *node_counts, edge_count = counts
    if len(node_counts) > 2 or edge_count < len(edge_rows):
        return 0
    if max(node_counts, default=0) < max(max_id, len(ids) // len(counts)):
        return 0
    is_conclusive = (
        edge_count >= _MIN_CONCLUSIVE_ROWS
        or len(counts) != field_count
        or node_counts[0] == len(ids) == max_id + 1
    )
    return 1 if is_conclusive and count_file_rows() == edge_count + 1 else 0


def _is_count(field: str) -> bool:
    return field.isascii() and field.isdecimal() and len(field) <= _MAX_COUNT_DIGITS


def _is_single_count(row: Sequence[str]) -> bool:
    return len(row) == 1 and _is_count(row[0])
