"""GML, GraphML, GEXF, Pajek, SIF, adjacency list and SciPy files."""

import gzip

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import dask_graphon as dg
from dask_graphon.errors import InputError
from tests.helpers.input_files import read_rows, read_text_graph
from tests.helpers.reference import list_both_directions, read_stored_edges, read_stored_labels

WRITERS = {
    "gml": nx.write_gml,
    "graphml": nx.write_graphml,
    "gexf": nx.write_gexf,
    "net": nx.write_pajek,
    "adjlist": nx.write_adjlist,
}


def read_file_rows(directory, name, text, encoding="utf-8", **options):
    """Write `text` to a file in `directory`, and return the sorted rows that are read from it."""
    path = directory / name
    path.write_text(text, encoding=encoding)
    return read_rows(path, **options)


@pytest.mark.parametrize("compression", ["", ".gz", ".bz2"])
@pytest.mark.parametrize("suffix", WRITERS)
def test_round_trip_keeps_integer_ids_and_isolated_nodes(tmp_path, suffix, compression):
    graph = nx.Graph([(10, 2), (2, 3), (10, 4)])
    graph.add_node(7)
    path = tmp_path / f"graph.{suffix}{compression}"
    WRITERS[suffix](graph, str(path))
    result = dg.read_edges(path)
    assert result.nodes.tolist() == [2, 3, 4, 7, 10]
    assert read_stored_edges(result) == list_both_directions(graph.edges)


@pytest.mark.parametrize("suffix", ["gml", "graphml", "gexf"])
def test_bipartite_attribute_sets_default_kind(tmp_path, suffix):
    graph = nx.Graph([("film", "ann"), ("bo", "film")])
    nx.set_node_attributes(graph, {"ann": 0, "bo": 0, "film": 1}, "bipartite")
    path = tmp_path / f"graph.{suffix}"
    WRITERS[suffix](graph, path)
    result = dg.read_edges(path)
    assert result.kind == "bipartite"
    assert result.indexes.target.take(np.arange(1)).to_pylist() == ["film"]
    assert dg.read_edges(path, kind="undirected").kind == "undirected"


def test_pajek_reads_every_section(tmp_path):
    text = (
        '% comment\n*Network x\n*Vertices 4\n1 "O\'Neil A" 0.1 0.2\n2 b\n\n3 "c"\n'
        '*Arcs :1 "likes"\n1 2 2.5 c Blue\n*Edges\n2 3\n*Arcslist\n4 1 2\n*Edgeslist\n3 4\n'
        "*Partition p\n*Vertices 4\n1\n1\n2\n2\n"
    )
    assert read_file_rows(tmp_path, "a.paj", text, kind="directed", weight="weight") == [
        ("4", "O'Neil A", 1), ("4", "b", 1), ("4", "c", 1), ("O'Neil A", "b", 2.5),
        ("b", "c", 1), ("c", "4", 1), ("c", "b", 1),
    ]  # fmt: skip


def test_pajek_duplicate_labels_fall_back_to_numbers(tmp_path):
    text = '*Vertices 3\n1 "a"\n2 "a"\n3 "b"\n*Edges\n1 2\n2 3\n'
    assert read_file_rows(tmp_path, "A.NET", text) == [(1, 2), (2, 3)]


@pytest.mark.parametrize("edges", ["*Matrix\n1 0\n1 1\n", "*Edges\n3 1\n2 3\n2 4\n"])
def test_pajek_two_mode_network_is_bipartite(tmp_path, edges):
    text = f'*Vertices 4 2\n1 "a"\n2 "b"\n3 "a"\n4 "é"\n{edges}'
    rows = read_file_rows(tmp_path, "a.net", text, "latin-1", kind="bipartite")
    assert rows == [("a", "a"), ("b", "a"), ("b", "é")]
    assert dg.read_edges(tmp_path / "a.net").kind == "bipartite"


def test_edge_list_with_net_suffix_is_text(tmp_path):
    assert read_file_rows(tmp_path, "a.net", "1 2\n2 3\n") == [(1, 2), (2, 3)]


def test_adjacency_list_skips_blank_lines_and_comments(tmp_path):
    assert read_file_rows(tmp_path, "a.adjlist", "# c\n1 2 3\n  \n  # d\n2 3\n") == [
        (1, 2),
        (1, 3),
        (2, 3),
    ]


def test_gml_keeps_repeated_edges_and_exponents(tmp_path):
    text = """Creator "a graph [ writer"
    graph
    [ node [ id 0 label "Zoë 1e5" size NaN ] node [ id 1 label "b" ]
      edge [ source 0 target 1 value 25e-2 ] edge [ source 0 target 1 value 2 ] ]"""
    expected = [("Zoë 1e5", "b", 0.25), ("Zoë 1e5", "b", 2)]
    assert read_file_rows(tmp_path, "a.gml", text, weight="value") == expected
    assert read_file_rows(tmp_path, "a.gml", text.replace("Zoë 1e5", "b")) == [(0, 1), (0, 1)]
    with pytest.raises(InputError, match=r"no edge attribute 'weight'.*'value'"):
        read_file_rows(tmp_path, "a.gml", text, weight="weight")


def test_graphml_supports_defaults_nesting_and_mixed_directions(tmp_path):
    text = """<graphml><key id="note" for="node"/>
    <key id="w" for="edge" attr.name="Weight" attr.type="double"><default>3</default></key>
    <graph edgedefault="directed">
      <node id="a"><graph edgedefault="undirected">
        <node id="x"/><node id="007"/><edge source="x" target="007"/>
      </graph></node><node id="b"><data key="note">text</data></node>
      <edge id="0" source="a" target="b"><data key="w">1</data></edge>
      <edge id="0" source="a" target="b"><data key="w">2</data></edge>
    </graph></graphml>"""
    rows = read_file_rows(tmp_path, "a.graphml", text, kind="directed", weight="weight")
    assert rows == [("007", "x", 3), ("a", "b", 1), ("a", "b", 2), ("x", "007", 3)]


def test_gexf_supports_other_namespaces_and_default_weights(tmp_path):
    text = """<gexf xmlns="http://www.gexf.net/1.3"><graph defaultedgetype="directed">
    <nodes><node id="1" start="2"/><node id="2"/><node id="3"/></nodes>
    <edges><edge source="1" target="2" weight="4"/><edge source="2" target="3" type="mutual"/>
    </edges></graph></gexf>"""
    rows = read_file_rows(tmp_path, "a.gexf", text, kind="directed", weight="weight")
    assert rows == [(1, 2, 4), (2, 3, 1), (3, 2, 1)]


def test_npz_file_is_read_as_an_adjacency_matrix(tmp_path):
    path = tmp_path / "matrix.npz"
    sp.save_npz(path, sp.csr_array(([1, 1], ([0, 1], [1, 2])), shape=(4, 4)))
    assert read_stored_edges(dg.read_edges(path)) == list_both_directions([(0, 1), (1, 2)])
    sp.save_npz(path, sp.eye_array(3, 4, format="csr"))
    graph = dg.read_edges(path, weight=2)
    assert graph.kind == "bipartite"
    assert graph.n_edges == 3
    with pytest.raises(InputError, match="square"):
        dg.read_edges(path, kind="undirected")
    np.savez(path, edges=np.ones((3, 2)))
    with pytest.raises(InputError, match="not a valid SciPy sparse matrix"):
        dg.read_edges(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.net", b"*Vertices 2\n*Edges\n1 3\n", "outside 1..2"),
        ("a.net", b"*Vertices 2\n*Matrix\n0 1 1\n", "3 values"),
        ("a.paj", b"*Network a\n*Vertices 2\n*Network b\n*Vertices 2\n", "one network"),
        ("a.gml", b"graph [ node [ id 1 ", "not a valid GML"),
        ("a.graphml", b"<graphml><graph>", "not a valid GraphML"),
        ("a.graphml", b"<graphml><graph/><graph/></graphml>", "one <graph>"),
        ("a.gexf", b"<gexf><graph><edges><edge/></edges></graph></gexf>", "'source'"),
        ("a.gml.gz", gzip.compress(b"graph [ ]", mtime=0)[:-9], "decompressed"),
        ("a.npz", b"PK\x03\x04 truncated", "not a valid SciPy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_names_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        dg.read_edges(tmp_path / name)


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_sif_rows_have_any_number_of_targets(tmp_path, separator):
    content = "a pp b c\nd\n\nb pd c\n".replace(" ", separator)
    graph = read_text_graph(tmp_path, content, "network.SIF", kind="directed", label="interaction")
    assert read_stored_labels(graph) == {("a", "b"): "pp", ("a", "c"): "pp", ("b", "c"): "pd"}
    assert graph.nodes.tolist() == ["a", "b", "c", "d"]
