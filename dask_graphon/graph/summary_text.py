"""The result of a graph's or a model's `summary()`, formatted as text or as HTML."""

from collections.abc import Mapping
from html import escape
from typing import Any, NamedTuple

from dask_graphon.kinds import GraphKind

type Summary = Mapping[str, Any]  # the documented result of `summary()`

_MAX_LISTED_CLASSES = 12
_TITLE_WIDTH = 9
_DUPLICATE_RULE_DESCRIPTIONS = {
    "sum": "weights added",
    "max": "largest weight kept",
    "mean": "weights averaged",
    "mirrored": "both directions listed, so each weight counts once",
}


class _Row(NamedTuple):
    title: str
    text: str


def format_summary(summary: Summary) -> list[str]:
    """Return `summary` as lines of plain text."""
    return [f"{row.title:{_TITLE_WIDTH}}{row.text}" for row in _build_rows(summary)]


def format_summary_html(summary: Summary, caption: str = "") -> str:
    """Return `summary` as an HTML table."""
    style = 'style="text-align: left"'
    rows = "".join(
        f"<tr><th {style}>{row.title}</th><td {style}>{escape(row.text)}</td></tr>"
        for row in _build_rows(summary)
    )
    return f"<table><caption {style}>{escape(caption)}</caption>{rows}</table>"


def _build_rows(summary: Summary) -> list[_Row]:
    rows = []
    if summary.get("columns"):
        rows.append(_Row("columns", ", ".join(map(repr, summary["columns"]))))
    rows.append(_Row("nodes", _describe_nodes(summary)))
    rows.append(_Row("edges", _describe_edges(summary)))
    rows.append(_Row("dropped", _describe_dropped_rows(summary)))
    if summary.get("classes"):
        rows += _build_label_rows(summary)
    if "method" in summary:
        rows += _build_model_rows(summary)
    return rows


def _describe_nodes(summary: Summary) -> str:
    if summary["kind"] == GraphKind.BIPARTITE:
        detail = f"{summary['n_sources']:,} sources, {summary['n_targets']:,} targets"
    else:
        detail = f"{summary['id_type']} ids"
    return f"{summary['n_nodes']:,} ({detail})"


def _describe_edges(summary: Summary) -> str:
    suffix = ", weighted" if summary["weighted"] else ""
    return f"{summary['n_edges']:,} ({summary['kind']}{suffix})"


def _describe_dropped_rows(summary: Summary) -> str:
    is_undirected = summary["kind"] == GraphKind.UNDIRECTED
    duplicates = "repeated or reversed" if is_undirected else "repeated"
    if summary["weighted"]:
        duplicates += f" ({_DUPLICATE_RULE_DESCRIPTIONS[summary.get('duplicates', 'sum')]})"
    return (
        f"{summary['n_duplicates']:,} {duplicates} and {summary['n_self_loops']:,} self loops, "
        f"of {summary['n_rows']:,} rows"
    )


def _build_label_rows(summary: Summary) -> list[_Row]:
    class_counts = zip(summary["classes"], summary["class_counts"], strict=True)
    items = [f"{label!r}: {count:,}" for label, count in class_counts]
    if len(items) > _MAX_LISTED_CLASSES:
        items = [*items[:_MAX_LISTED_CLASSES], "..."]
    missing_labels = (
        f"{summary['n_conflicts']:,} pairs had conflicting labels; "
        f"{summary['n_unlabelled']:,} edges have none"
    )
    return [_Row("labels", ", ".join(items)), _Row("", missing_labels)]


def _build_model_rows(summary: Summary) -> list[_Row]:
    if summary["method"] == "labels":
        return [_Row("model", _describe_label_model(summary))]
    rows = [_Row("rank", _describe_rank(summary))]
    capped_count = summary.get("n_capped_weights")
    if capped_count:
        text = f"{capped_count:,} of the weights capped at {summary['weight_cap']:g}"
        rows.append(_Row("outliers", text))
    if summary["method"] == "links":
        rows.append(_Row("model", _describe_link_model(summary)))
    return rows


def _describe_rank(summary: Summary) -> str:
    if summary["rank_capped"]:
        reason = f"max_rank={summary['params']['max_rank']}, not the threshold, ended the search"
    else:
        reason = "set by the threshold"
    if not summary["converged"]:
        reason += "; not converged"
    return f"{summary['rank']} ({reason})"


def _describe_label_model(summary: Summary) -> str:
    model = f"{summary['params']['method']}, of rank {summary['rank']}"
    if summary["label_structure"]:
        return f"{model}: the labels depend on the nodes"
    return f"{model}: no label structure above noise"


def _describe_link_model(summary: Summary) -> str:
    if summary["n_inputs"]:
        return "low rank and short paths"
    if summary["path_gain"] is None:
        return "low rank alone: too few edges to learn from"
    return "low rank alone: paths add nothing on held-out edges"
