"""Parsing of the ids, weights and quoted fields in text edge lists."""

import gzip
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dask_graphon as dg
from dask_graphon.readers.text import blocks as text_blocks
from tests.helpers.input_files import format_rows, read_text_edges, read_text_graph
from tests.helpers.reference import list_both_directions, read_stored_edges, read_stored_matrix

PATH_ROWS = "".join(f"{node},{node + 1}\n" for node in range(10_000))


@pytest.mark.parametrize(
    "pairs",
    [
        [("007", "7"), ("7", "8")],
        [("NA", "null"), ("nan", "NA")],
        [("1.10", "1.1"), ("1.1", "2")],
        [("#a", "#b"), ("#b", "c")],
    ],
)
def test_text_ids_are_not_converted(tmp_path, pairs):
    content = "src,dst\n" + format_rows(pairs)
    assert read_text_edges(tmp_path, content) == list_both_directions(pairs)


@pytest.mark.parametrize("null", ["NA", "\\N", "NULL", "nan", "#N/A", "None"])
@pytest.mark.parametrize("preceding_rows", ["1,2\n", PATH_ROWS], ids=["early", "late"])
def test_null_among_integer_ids_is_an_error(tmp_path, null, preceding_rows):
    line_number = preceding_rows.count("\n") + 2
    with pytest.raises(dg.GraphonError, match=f"line {line_number}, has a null id"):
        read_text_graph(tmp_path, f"src,dst\n{preceding_rows}2,{null}\n")


def test_na_is_a_name_among_names(tmp_path):
    graph = read_text_graph(tmp_path, "src,dst\n1,DE\n2,NA\n", kind="bipartite")
    assert read_stored_edges(graph) == [(1, "DE"), (2, "NA")]


@pytest.mark.parametrize("written", ["1e+05", "100000.0", "1.000000000000000000e+05"])
@pytest.mark.parametrize("preceding_rows", ["", PATH_ROWS], ids=["early", "late"])
def test_integer_ids_in_float_notation_stay_integers(tmp_path, written, preceding_rows):
    graph = read_text_graph(tmp_path, f"src,dst\n{preceding_rows}{written},7\n100000,8\n")
    assert {(100_000, 7), (100_000, 8)} <= set(read_stored_edges(graph))


@pytest.mark.parametrize("written", ["1.23457E+11", "1.23457e+06", "1E+15", "1.5e+00"])
def test_rounded_ids_are_errors(tmp_path, written):
    with pytest.raises(dg.GraphonError, match="may have lost digits"):
        read_text_graph(tmp_path, f"src,dst\n1,2\n{written},3\n")


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_stray_quotes_in_tab_separated_text_are_literal(tmp_path, monkeypatch, compress):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", 5000)
    notes = np.random.default_rng(0).choice(
        ["fine"] * 50 + ['"so good', 'a 12"', '"a" b', '"ok"'], 20_000
    )
    rows = "".join(f"{node}\t{note}\t{node + 1}\t{note}\n" for node, note in enumerate(notes))
    (tmp_path / "edges").write_bytes(compress(f"src\tfirst\tdst\tlast\n{rows}".encode()))
    assert read_stored_edges(dg.read_edges(tmp_path / "edges")) == list_both_directions(
        (node, node + 1) for node in range(20_000)
    )


def test_quoted_line_breaks_in_tab_separated_text_are_kept(tmp_path):
    graph = read_text_graph(tmp_path, 'src\tdst\nal\t"two\nlines"\n"Bo" Y\tcy\n', kind="directed")
    assert read_stored_edges(graph) == [('"Bo" Y', "cy"), ("al", "two\nlines")]


@given(st.integers(1, 60), st.booleans(), st.integers(0, 99))
def test_every_line_is_read_once_for_any_block_size(
    tmp_path, monkeypatch, block_bytes, is_compressed, seed
):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", block_bytes)
    pairs = np.random.default_rng(seed).permutation(2000)[:60].reshape(-1, 2).tolist()
    content = "src,dst\n" + format_rows(pairs)
    if is_compressed:
        graph = read_text_graph(tmp_path, gzip.compress(content.encode()), "edges.csv.gz")
    else:
        graph = read_text_graph(tmp_path, content)
    assert read_stored_edges(graph) == list_both_directions(pairs)
    assert graph.summary()["n_rows"] == 30


def format_field(value):
    return '"{}"'.format(value.replace('"', '""')) if isinstance(value, str) else str(value)


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=6),
        min_size=2,
        unique=True,
    )
    | st.lists(st.integers(-(2**63), 2**63 - 1), min_size=2, unique=True),
    st.sampled_from([",", ";", "\t", " ", "   ", " , "]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff", "My network\n", "# made by hand\n\n", "% 2 May\n"]),
    st.sampled_from([["src", "dst", "kg"], ["KG", "Target", "SOURCE"]]),
    st.booleans(),
)
def test_arbitrary_ids_round_trip_in_any_layout(
    tmp_path, ids, separator, line_ending, preamble, header, is_compressed
):
    if isinstance(ids[0], str):
        ids = [f"{node_id}x" for node_id in ids]
    weights = {pair: index + 0.5 for index, pair in enumerate(itertools.pairwise(ids))}
    rows = [(source, target, weight) for (source, target), weight in weights.items()]
    if header[0] != "src":
        rows = map(reversed, rows)
    lines = [header, *(map(format_field, row) for row in rows), []]
    content = (preamble + line_ending.join(map(separator.join, lines)) + line_ending).encode()
    if is_compressed:
        content = gzip.compress(content)
    graph = read_text_graph(tmp_path, content, "edges", kind="directed", weight="kg")
    assert read_stored_matrix(graph) == weights


@pytest.mark.parametrize(
    ("content", "weight"),
    [
        ("1 2 1.5\n2 3 2\n", 2),
        ("Wert;von;nach\n1,5;1;2\n2;2;3\n", "wert"),
        ("a,b,w\n1,2,1\n2,3,2e0\n2,1,.5\n", "w"),
        (
            "1 2 {'colour': 'red', 'weight': 1.5}\n2 3 {'weight': np.float64(2.0), 'x': 1}\n",
            "weight",
        ),
        (
            "%%MatrixMarket matrix coordinate real symmetric\n3 3 3\n2 1 1.5\n3 1 0\n3 2 2\n",
            "weight",
        ),
    ],
)
def test_weights_are_read_in_common_layouts(tmp_path, content, weight):
    graph = read_text_graph(tmp_path, content, "edges", weight=weight)
    assert read_stored_matrix(graph) == {(1, 2): 1.5, (2, 1): 1.5, (2, 3): 2, (3, 2): 2}


@pytest.mark.parametrize(
    ("content", "weight"),
    [
        ('src,dst,w\n1,2,"1,250.5"\n', "w"),
        ("src;dst;w\n1;2;1.250,5\n", "w"),
        ("1\t2\t{'color': 'red', 'w': 1250.5}\n", "w"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 1.2505D+03\n", 2),
    ],
)
def test_weights_are_read_in_common_notations(tmp_path, content, weight):
    graph = read_text_graph(tmp_path, content, kind="directed", weight=weight)
    assert read_stored_matrix(graph) == {(1, 2): 1250.5}


@pytest.mark.parametrize("written", ["1,250", "1,2,3.5"])
def test_error_for_ambiguous_weight_shows_its_text(tmp_path, written):
    with pytest.raises(dg.GraphonError, match=written):
        read_text_graph(tmp_path, f"src\tdst\tw\n1\t2\t{written}\n", weight="w")


def test_decimal_point_among_decimal_commas_is_an_error(tmp_path):
    with pytest.raises(ValueError, match=r"line 3, .*1\.200 beside decimal commas"):
        read_text_graph(tmp_path, "src;dst;w\n1;2;1,5\n2;3;1.200\n", weight="w")
