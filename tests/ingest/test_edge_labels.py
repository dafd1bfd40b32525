"""Reading labels, and merging the labels of duplicate edges."""

from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_graphon as dg
from dask_graphon.ingest import tile_writer
from tests.helpers.graphs import KINDS, WRITE_BLOCK
from tests.helpers.reference import read_stored_labels

LABELED_ROWS = st.lists(
    st.tuples(st.integers(0, 9), st.integers(0, 9), st.sampled_from([-1, 2, 30, None])),
    max_size=200,
)


def count_labels_by_entry(rows, kind):
    counts = defaultdict(Counter)
    for u, v, label in rows:
        if u == v and kind != "bipartite":
            continue
        for pair in {(u, v), (v, u)} if kind == "undirected" else [(u, v)]:
            counts[pair].update([] if label is None else [label])
    return counts


def select_majority_label(counts):
    max_count = max(counts.values(), default=0)
    labels = [label for label, count in counts.items() if count == max_count]
    return labels[0] if len(labels) == 1 else None


@given(st.sampled_from(KINDS), LABELED_ROWS, st.booleans())
def test_pair_gets_its_most_frequent_label_and_none_in_a_tie(
    tiny_tiles, monkeypatch, kind, rows, is_memory_limited
):
    def write_block(buckets, max_entries, *arguments):
        return WRITE_BLOCK(buckets, 16 if is_memory_limited else max_entries, *arguments)

    monkeypatch.setattr(tile_writer, "_write_block", write_block)
    rows = [*rows, (20, 21, 2)]
    label_counts = count_labels_by_entry(rows, kind)
    expected = {pair: select_majority_label(counts) for pair, counts in label_counts.items()}
    conflicts = [counts for counts in label_counts.values() if len(counts) > 1]
    entries_per_edge = 2 if kind == "undirected" else 1

    graph = dg.read_edges(rows, kind=kind, label=2)

    assert read_stored_labels(graph) == expected
    assert graph.summary()["n_conflicts"] * entries_per_edge == len(conflicts)
    assert graph.summary()["n_unlabelled"] * entries_per_edge == list(expected.values()).count(None)


@pytest.mark.parametrize(
    ("fields", "expected_classes"),
    [
        (["10", "-1", "+2"], [-1, 2, 10]),
        (["0,5", "4", "NA"], [0.5, 4]),
        (["01", "1", ""], ["01", "1"]),
        (["NA", "eu", "1"], ["1", "NA", "eu"]),
    ],
)
def test_text_labels_are_parsed_as_numbers_if_all_are_numeric(tmp_path, fields, expected_classes):
    path = tmp_path / "edges.csv"
    lines = [f"{source};9;{field}\n" for source, field in enumerate(fields)]
    path.write_text("src;dst;Type\n" + "".join(lines))
    assert dg.read_edges(path, label="type").classes == expected_classes


def test_continuous_label_column_is_rejected_with_advice():
    with pytest.raises(ValueError, match=r"more than 100 distinct labels\. Round or bin"):
        dg.read_edges([(u, u + 1, u / 7) for u in range(500)], label=2)
