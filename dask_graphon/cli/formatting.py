"""Text formatting of the results that commands print."""

from collections.abc import Iterable
from typing import Any

lazy import numpy as np

_ROW_TITLE_WIDTH = 18
_COLUMN_WIDTH = 21
_TOP_K_METRICS = ("recall", "precision", "mrr")


def print_probability(value: float) -> None:
    """Print the shortest decimal that identifies `value` as a float32, without an exponent."""
    print(np.format_float_positional(np.float32(value), trim="0"))


def format_scores(scores: dict[str, Any]) -> list[str]:
    """Return the result of `evaluate` as lines of text: the counts, then one or two tables."""
    lines = [*_format_counts(scores), "", *_format_metric_table(scores)]
    if scores.get("calibration"):
        lines += ["", *_format_calibration_table(scores["calibration"])]
    return lines


def _format_counts(scores: dict[str, Any]) -> list[str]:
    lines = [
        f"{scores['n_train_edges']:,} training edges; "
        f"{scores['n_tested_edges']:,} test edges of {scores['n_tested_nodes']:,} nodes"
    ]
    if scores.get("n_unseen_labels"):
        lines.append(f"{scores['n_unseen_labels']:,} have a label that training never saw")
    return lines


def _format_metric_table(scores: dict[str, Any]) -> list[str]:
    """Return one row for each metric, with a column for the model and for each baseline."""
    scores_by_method = {scores["method"]: scores, **scores["baselines"]}
    lines = [_format_row("", [method.replace("_", " ") for method in scores_by_method])]
    # A baseline's keys are metrics only, whereas the model's also include the counts.
    metrics = next(iter(scores["baselines"].values()))
    for metric in metrics:
        if scores[metric] is None:
            continue
        title = f"{metric}@{scores['k']}" if metric in _TOP_K_METRICS else metric
        values = [method_scores[metric] for method_scores in scores_by_method.values()]
        cells = ["-" if value is None else f"{value:.4f}" for value in values]
        lines.append(_format_row(title.replace("_", " "), cells))
    return lines


def _format_calibration_table(rows: list[dict[str, float]]) -> list[str]:
    lines = [_format_row("probability", ["test edges predicted", "found"])]
    for row in rows:
        title = f"{row['from']:<6g} to {row['to']:<8g}"
        lines.append(_format_row(title, [f"{row['predicted']:,.0f}", f"{row['found']:,}"]))
    return lines


def _format_row(title: str, cells: Iterable[str]) -> str:
    return title.ljust(_ROW_TITLE_WIDTH) + "".join(cell.rjust(_COLUMN_WIDTH) for cell in cells)
