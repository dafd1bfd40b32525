"""Invalid or ambiguous text must raise an error that states the cause and the line."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dask_graphon as dg
from dask_graphon.readers.node_lists import read_node_list
from dask_graphon.readers.text import blocks as text_blocks
from tests.helpers.input_files import read_text_edges, read_text_graph


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("src,dst\n1,2\n3\n4,5\n", "line 3, has the row '3', of 1 fields"),
        ("1,2,9\n3,4\n4,5\n", "line 1, has the row '1,2,9', of 3"),
        ("src,dst\n1,2\n3,\n", "null id"),
        ("5,\n1,2\n3,4\n", "null id"),
        ('src,dst,note\n1,2,"open\n3,4,x\n', "quote"),
        ("src,dst\n1,2,9\n2,3,9\n", "one more field than its header"),
        ("Network 2024\n1 2\n2 3\n", "header or an edge"),
        ("Friends, 2024\nperson,friend\n0,1\n1,2\n", "header or an edge"),
        ("protein1,protein2\nprotein100,protein25\n", "header or an edge"),
        ("alice,B00X\nbob,1234\ncy,5678\n", "header or an edge"),
        ("TP53|7157 EGFR|1956\nEGFR|1956 MYC|4609\n", "--separator"),
        ("ann,bob,x;y\nbob,cy,x;z\n", "--separator"),
        (
            "".join(f"n{n} n{n + 1}\n" for n in range(9999)) + "#second part\n",
            "line 10000, .*comment or an edge",
        ),
        ("src,dst\n", "no edges"),
        ("userId,movieId,rating\n", "no edges"),
        ("", "no edges"),
        ("Source,Weight\nann,2\n", "Cannot tell the id columns"),
        ("root,admin\n" + "".join(f"u{n},u{n + 1}\n" for n in range(9)), "header or an edge"),
        ("source,target\nsource,pump\npump,sink\n", "header or an edge"),
        ("org,dst\nLHR,JFK\nJFK,CDG\n", "header or an edge"),
        ("0,1\n" + "".join(f"{n},{n + 1}\n" for n in range(500, 600)), "header or an edge"),
        ("ann bo\n#old edges\nbo cy\n", "comment or an edge"),
        ('{"src":1,"dst":2}\n', "JSON"),
        ("1\n2\n", "two columns"),
        ("src,dst\né,1\n".encode("latin-1"), "UTF-8"),
        ("src,dst\n1,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_invalid_text_raises_instead_of_dropping_edges(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read_text_edges(tmp_path, content)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz"])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7", "1 fields"),
        ("7,,1", "null id"),
        ("7,8,", "missing"),
        ("7,8,-1", "negative"),
        ("7,8,x", "not a number"),
        ('"7,8,1', "quote"),
        ("\udce9,8,1", "UTF-8"),
    ],
)
def test_malformed_row_is_reported_with_its_line_number(
    tmp_path, monkeypatch, suffix, line_ending, row, message
):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", 5000)
    valid_rows = [f"{node},{node + 1},1" for node in range(5000)]
    lines = ["Title", "src,dst,w", *valid_rows, "# note", "", row, "1,2,1"]
    content = line_ending.join(lines).encode(errors="surrogateescape")
    if suffix.endswith("gz"):
        content = gzip.compress(content)
    with pytest.raises(ValueError, match=f"edges.{suffix}, line 5005, .*{message}"):
        read_text_edges(tmp_path, content, f"edges.{suffix}", weight="w")


def test_quote_that_encloses_rows_is_an_error(tmp_path):
    with pytest.raises(dg.GraphonError, match=r"line 2, .*spans rows"):
        read_text_graph(tmp_path, 'src,dst,note\na,b,"so good\nb,c,fine\nc,d,a 12"\nd,e,fine\n')


@settings(max_examples=300)
@given(
    st.sampled_from(
        [
            b"",
            b"src,dst,w\n",
            b"1 2 3\n",
            b"%%MatrixMarket matrix coordinate real general\n",
            b"\x1f\x8b",
        ]
    ),
    st.binary() | st.text('ab123.-,;\t "#%{}\r\n\ufeff').map(str.encode),
    st.sampled_from([{}, {"weight": 2}, {"weight": "w", "kind": "bipartite"}, None]),
)
def test_arbitrary_bytes_give_a_result_or_a_graphon_error(tmp_path, prefix, body, options):
    path = tmp_path / "edges.csv"
    path.write_bytes(prefix + body)
    try:
        if options is None:
            assert read_node_list(path).null_count == 0
        else:
            assert dg.read_edges(path, **options).n_edges > 0
    except dg.GraphonError as error:
        assert "edges.csv" in str(error)
