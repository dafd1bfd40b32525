"""Detection of the separator, titles, header and comments of a text edge list."""

import csv

import pytest

import dask_graphon as dg
from tests.helpers.input_files import format_rows, read_text_edges, read_text_graph
from tests.helpers.reference import (
    list_both_directions,
    read_stored_edges,
    read_stored_matrix,
)

INTEGER_EDGES = [(1, 2), (2, 30), (30, 4)]
TEXT_EDGES = [("ann lee", "bo"), ("bo", "cy"), ("cy", "di")]


@pytest.mark.parametrize(
    "content",
    [
        "1,2\n2,30\n30,4",
        "src,dst\n1,2\n2,30\n30,4\n",
        "left,right\r\n1,2\r\n2,30\r\n30,4\r\n",
        "left,right\r1,2\r2,30\r30,4\r",
        "\ufeff1,2\n2,30\n30,4\n",
        "\ufeffWEIGHT;Target;Source\n0,5;2;1\n0,5;30;2\n1,5;4;30\n",
        "1;2;0,5\n2;30;0,5\n30;4;1,5\n",
        "My graph,,\n\nsrc,dst,w\n1,2,1\n,,\n2,30,1\n\n30,4,1\n,,\n",
        "Exported 2 May, by hand\nfrom,to\n1,2\n2,30\n30,4\n",
        "# a comment\n# FromNodeId\tToNodeId\n1\t2\n#more\n2\t30\n30\t4\n",
        "% sym\n  1   2\n 2  30 \n30 4\n",
        "1 2 {'weight': 1, 'a': 2}\n2 30 {}\n30 4 {'weight': 3}\n",
        '"a","b"\n"1","2"\n"2","30"\n"30","4"\n',
        "src,dst\n1,2.0\n2,30.0\n30,4.0\n",
        "src,dst\n1,2\n#9,9\n2,30\n30,4\n",
        "src, dst\n1, 2\n2 ,30\n30, 4 \n",
        '"x" "y"\n"1" 1 2\n"2" 2 30\n"3" 30 4\n',
        "sep=;\nsrc;dst\n1;2\n2;30\n30;4\n",
        " src | dst\n-----+-----\n   1 |   2\n   2 |  30\n  30 |   4\n(3 rows)\n\n",
        "1,2 # first\n2,30\n30,4\n",
        "#src,dst\n1,2\n#src,dst\n2,30\n30,4\n",
        "1 2\n#second part\n2 30\n30 4\n#end of file\n",
        "src,dst\n1,2,\n2,30,\n30,4,\n",
        "src,dst\n1,2,7\n2,30,7\n2,1,7\n30,4,7\n",
        ",x,y\n0,1,2\n1,2,30\n2,30,4\n",
        "src,dst\n1,2\nsrc,dst\n2,30\n30,4\n",
        'src,dst,note\n1,2,"two\nlines"\n2,30,\n30,4,"a,b"\n',
    ],
)
def test_integer_ids_are_read_in_common_layouts(tmp_path, content):
    assert read_text_edges(tmp_path, content) == list_both_directions(INTEGER_EDGES)


@pytest.mark.parametrize(
    "content",
    [
        "ann lee,bo\nbo,cy\ncy,di\n",
        "Source\tTarget\nann lee\tbo\nbo\tcy\ncy\tdi\n",
        '"ann lee" bo\nbo   cy\ncy di\n',
        "who,whom,times\nann lee,bo,1\nbo,cy,2\ncy,di,1\n",
        "ann lee,bo,\nbo,cy,1\ncy,di,2\n",
        "0,1\nann lee,bo\nbo,cy\ncy,di\n",
        ",0,1\n0,ann lee,bo\n1,bo,cy\n2,cy,di\n",
        "Friends of 1990\nsource;target\nann lee;bo\nbo;cy\ncy;di\n",
    ],
)
def test_text_ids_are_read_in_common_layouts(tmp_path, content):
    assert read_text_edges(tmp_path, content) == list_both_directions(TEXT_EDGES)


@pytest.mark.parametrize(("prefix", "late_id"), [("n", "#N/A"), ("", "#tag"), ("n", "#tag")])
def test_late_id_that_looks_like_a_comment_is_kept(tmp_path, prefix, late_id):
    rows = "".join(f"{prefix}{node},{prefix}{node + 1}\n" for node in range(20_000))
    edges = read_text_edges(tmp_path, f"src,dst\n{rows}{late_id},{prefix}1\n")
    assert (late_id, f"{prefix}1") in edges


@pytest.mark.parametrize(
    ("pairs", "row_format"),
    [
        ([("node1", "node2"), ("node2", "node3"), ("node3", "node1")], "{},{}"),
        ([("node7", "node8"), ("node1", "node2"), ("node4", "node5")], "{},{}"),
        ([("u", "v"), ("v", "w")], "{} {}"),
        ([(-1, -2), (3, 4)], "{},{}"),
        ([("##ing", "play"), ("play", "##ed"), ("##s", "play")], "{},{}"),
        ([("ann", "bo"), ("bo", "cy")], "{} {} {{'weight': 3, 'colour': 'red'}}"),
        ([("ann", "bo"), ("bo", "cy")], "{} {} 1,5"),
    ],
)
def test_edges_that_resemble_headers_or_comments_are_kept(tmp_path, pairs, row_format):
    content = "\n".join(row_format.format(*pair) for pair in pairs)
    assert read_text_edges(tmp_path, content) == list_both_directions(pairs)


def test_separator_option_resolves_an_ambiguous_separator(tmp_path):
    edges = read_text_edges(tmp_path, "a|1 b|2\nb|2 c|3\n", separator=" ")
    assert edges == list_both_directions([("a|1", "b|2"), ("b|2", "c|3")])


def test_header_option_resolves_an_ambiguous_title(tmp_path):
    edges = read_text_edges(tmp_path, "Friends, 2024\nwho,whom\n1,2\n2,30\n30,4\n", header=True)
    assert edges == list_both_directions(INTEGER_EDGES)


def test_word_above_a_numeric_column_identifies_the_header(tmp_path):
    edges = read_text_edges(tmp_path, "user1,user2,n\nuser10,user25,3\n")
    assert edges == list_both_directions([("user10", "user25")])


def test_hashtag_ids_after_integer_ids_are_kept(tmp_path):
    assert ("#python", "#java") in read_text_edges(tmp_path, "1,2\n2,3\n#python,#java\n#c,ann\n")


def test_later_files_use_the_layout_of_the_first(tmp_path):
    (tmp_path / "a.csv").write_text("w,src,dst\n9,1,2\n")
    (tmp_path / "b.csv").write_text("9,2,30\n")
    (tmp_path / "c.csv").write_text("dst;src\n4;30\n")
    assert read_stored_edges(dg.read_edges(tmp_path)) == list_both_directions(INTEGER_EDGES)
    (tmp_path / "notes").write_text("Friend graph\n")
    with pytest.raises(ValueError, match="notes is not laid out"):
        dg.read_edges(tmp_path)


def test_ambiguous_first_row_requires_an_option(tmp_path):
    content = "person,friend\nann,bo\ncy,di\n"
    with pytest.raises(ValueError, match="--header or --no-header"):
        read_text_edges(tmp_path, content)
    assert len(read_text_edges(tmp_path, content, header=False)) == 6
    assert len(read_text_edges(tmp_path, content, header=True)) == 4
    assert len(read_text_edges(tmp_path, content, columns=("person", "friend"))) == 4


@pytest.mark.parametrize("size_lines", ["12", "11", "12\n11", "12 11", "12 12 11"])
def test_leading_size_lines_are_skipped(tmp_path, size_lines):
    pairs = [(node, node + 1) for node in range(11)]
    content = size_lines + "\n" + format_rows(pairs, " ")
    assert read_text_edges(tmp_path, content) == list_both_directions(pairs)


def test_first_edge_that_is_not_a_size_line_is_kept(tmp_path):
    pairs = [(50, 40), *((node, node + 1) for node in range(20))]
    assert read_text_edges(tmp_path, format_rows(pairs, " ")) == list_both_directions(pairs)


def test_double_colons_separate_unless_another_separator_does(tmp_path):
    graph = read_text_graph(tmp_path, "1::10::5::99\n2::10::3::99\n", kind="bipartite", weight=2)
    assert read_stored_matrix(graph) == {(1, 10): 5, (2, 10): 3}
    graph = read_text_graph(tmp_path, "fe80::1,fe80::2\nfe80::2,fe80::3\n")
    assert graph.nodes.tolist() == ["fe80::1", "fe80::2", "fe80::3"]


@pytest.mark.parametrize("kind", ["undirected", "directed"])
def test_real_edge_lists_have_the_expected_sizes(shared, kind):
    with open(shared / "edge-lists" / "EXPECTED.tsv") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            graph = dg.read_edges(shared / "edge-lists" / row["file"], kind=kind)
            assert graph.n_nodes == int(row["nodes"]), row["file"]
            assert graph.n_edges == int(row[f"{kind}_edges"]), row["file"]
