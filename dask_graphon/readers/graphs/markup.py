"""GML, GraphML and GEXF, normalized to the subset of each format that NetworkX reads correctly.

Each parser returns a multigraph, so repeated edges reach the graph builder. With `is_directed`, the
XML parsers add each undirected edge in both directions.
"""

import copy
import io
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import networkx as nx

_GRAPHML_NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
_GEXF_NAMESPACE = "http://www.gexf.net/1.2draft"
_SCALAR_TYPES = ("boolean", "int", "integer", "long", "float", "double")
_GML_TOKEN_PATTERN = re.compile(
    r'(?P<string>"[^"]*")|(?P<comment>#[^\n]*)|(?P<graph>\bgraph\s*\[)'
    r"|(?<![\w.])(?P<mantissa>[0-9]+)(?=[eE][+-]?[0-9])|\b(?P<non_finite>NaN|Inf)\b"
)


def parse_gml(text: str) -> nx.Graph:
    """Return the graph, with GML ids as nodes."""
    return nx.parse_gml(_GML_TOKEN_PATTERN.sub(_normalize_gml_token, text), label=None)


def _normalize_gml_token(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "string":  # NetworkX requires ASCII on one line.
            return re.sub(r"[\r\n]+", " ", match[0]).encode("ascii", "xmlcharrefreplace").decode()
        case "graph":  # Few writers declare that they repeat edges.
            return f"{match[0]} multigraph 1 "
        case "mantissa":  # NetworkX reads 1e-05 as the integer 1 and an attribute e.
            return f"{match[0]}.0"
        case "non_finite":
            return match[0].upper()
        case _:
            return ""


def parse_graphml(content: bytes, *, is_directed: bool) -> nx.MultiDiGraph:
    """Return the graph, including the nodes and edges of nested graphs."""
    root, graph = _parse_xml(content)
    if root.find(".//hyperedge") is not None:
        raise ValueError("hyperedges are not supported")
    for key in root.iter("key"):
        key.attrib.setdefault("attr.name", key.get("id", ""))
        key.attrib.pop("yfiles.type", None)
        if key.get("attr.type") not in _SCALAR_TYPES:
            key.set("attr.type", "string")
        if key.get("for", "all") == "all":
            key.set("for", "edge")
        key[:] = [default for default in key.findall("default") if (default.text or "").strip()]
    nodes = list(graph.iter("node"))
    edges = []
    for subgraph in graph.iter("graph"):
        default = "true" if subgraph.get("edgedefault") == "directed" else "false"
        for edge in subgraph.findall("edge"):
            is_arc = edge.attrib.pop("directed", default) in ("true", "1")
            edges += _orient_edge(edge, is_mirrored=is_directed and not is_arc)
    for element in nodes + edges:
        element.attrib.pop("yfiles.foldertype", None)
        element[:] = [data for data in element.findall("data") if (data.text or "").strip()]
    graph[:] = nodes + edges
    graph.set("edgedefault", "directed")
    return nx.read_graphml(_serialize_xml(root, _GRAPHML_NAMESPACE), force_multigraph=True)


def parse_gexf(content: bytes, *, is_directed: bool) -> nx.DiGraph:
    """Return the graph of a GEXF file of any version."""
    root, graph = _parse_xml(content)
    for attribute in graph.iter("attribute"):
        if attribute.get("type") not in _SCALAR_TYPES:
            attribute.set("type", "string")
    default = graph.get("defaultedgetype", "undirected")
    for container in graph.findall("edges"):
        edges = []
        for edge in container.findall("edge"):
            is_arc = edge.attrib.pop("type", default) == "directed"
            edges += _orient_edge(edge, is_mirrored=is_directed and not is_arc)
        container[:] = edges
    graph.set("defaultedgetype", "directed")
    graph.set("timeformat", "string")
    result = nx.read_gexf(_serialize_xml(root, _GEXF_NAMESPACE))
    result.graph["edge_default"].setdefault("weight", 1.0)
    return result


def _parse_xml(content: bytes) -> tuple[Element, Element]:
    """Return the document without namespaces, and its only top-level graph."""
    root = ElementTree.fromstring(content.lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    graphs = root.findall("graph")
    if len(graphs) != 1:
        raise ValueError(f"expected one <graph> element, got {len(graphs)}")
    return root, graphs[0]


def _serialize_xml(root: Element, namespace: str) -> io.BytesIO:
    root.set("xmlns", namespace)
    return io.BytesIO(ElementTree.tostring(root))


def _orient_edge(edge: Element, *, is_mirrored: bool) -> list[Element]:
    """Return `edge`, and also its reverse if `is_mirrored`."""
    edge.attrib.pop("id", None)  # NetworkX merges parallel edges that share an id.
    source = edge.attrib["source"]
    target = edge.attrib["target"]
    if not is_mirrored or source == target:
        return [edge]
    reverse = copy.deepcopy(edge)
    reverse.attrib.update(source=target, target=source)
    return [edge, reverse]
