"""The observations and warnings that a report lists about a model."""

from collections.abc import Iterator
from typing import Any

from dask_graphon.kinds import GraphKind

type Summary = dict[str, Any]  # the result of an estimator's `summary()`
type CalibrationTable = list[dict[str, Any]]  # one row for each decade of probability

_MIN_RELIABLE_DEGREE = 5
_MAX_DUPLICATE_FRACTION = 0.1
_MIN_PREDICTED_EDGES = 100  # A decade with fewer is too noisy to test.
_CALIBRATION_TOLERANCE = 0.25


def list_findings(summary: Summary, calibration: CalibrationTable) -> list[str]:
    """Return the findings as plain text. `calibration` is empty if it was not computed."""
    return [
        *_describe_model(summary),
        *_describe_graph(summary),
        *_describe_calibration(summary, calibration),
    ]


def _describe_model(summary: Summary) -> Iterator[str]:
    if summary["method"] != "labels":
        yield _describe_rank(summary)
    elif summary["label_structure"]:
        yield "Labels depend on their edges' endpoints by more than noise would explain."
    else:
        yield "The labels show no structure above noise: no pair can be told from any other."
    if not summary.get("converged", True):
        yield "The solver did not converge, so the weakest components are inexact."
    if summary["method"] != "links":
        return
    if summary["n_inputs"]:
        yield "Short paths improved the predictions of held-out edges, and are used."
    else:
        yield (
            "Short paths did not help, or there were too few edges to tell, "
            "so only the low-rank estimate is used."
        )


def _describe_rank(summary: Summary) -> str:
    rank = summary["rank"]
    if summary["rank_capped"]:
        return (
            f"The rank hit its cap of {rank}, so more components are above the noise. "
            "A higher max_rank would include them, at a cost in time and memory."
        )
    if not rank:
        return "No component exceeds the threshold, so every estimate is 0. Lower the threshold."
    if rank == 1:
        return "Only the nodes' degrees are above the noise."
    return f"{rank} components are above the noise, as in a graph with that many communities."


def _describe_graph(summary: Summary) -> Iterator[str]:
    mean_degree = 2 * summary["n_edges"] / summary["n_nodes"]
    if mean_degree < _MIN_RELIABLE_DEGREE:
        yield f"With a mean degree of {mean_degree:.1f}, most nodes' embeddings are uncertain."
    has_many_duplicates = summary["n_duplicates"] > _MAX_DUPLICATE_FRACTION * summary["n_rows"]
    if has_many_duplicates and summary["kind"] == GraphKind.UNDIRECTED:
        yield (
            "Many rows were repeated or reversed. If direction matters, read the graph as directed."
        )


def _describe_calibration(summary: Summary, calibration: CalibrationTable) -> Iterator[str]:
    rows = [row for row in calibration if row["predicted"] >= _MIN_PREDICTED_EDGES]
    if not rows:
        return
    ratios = [row["found"] / row["predicted"] for row in rows]
    outliers = [ratio for ratio in ratios if abs(ratio - 1) > _CALIBRATION_TOLERANCE]
    if not outliers:
        yield (
            "Probabilities match the edges found to within a quarter, "
            "wherever there are enough to tell."
        )
        return
    finding = (
        f"Probabilities are off by more than a quarter in {len(outliers)} of {len(rows)} decades."
    )
    if summary["method"] == "usvt":
        finding += " LinkPredictor calibrates them on held-out edges."
    yield finding
