"""Pajek networks (.net) and projects (.paj).

NetworkX's parser is not used: it misreads adjacency lists and files with several edge sections,
merges vertices that share a label, and rejects two-mode networks.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import networkx as nx

_TOKEN_PATTERN = re.compile(r'"([^"]*)"|(\S+)')
_NUMBER_PATTERN = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_EDGE_SECTIONS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")
_NON_NETWORK_SECTIONS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")

type _Edge = tuple[int, int, dict[str, Any]]


@dataclass
class _Section:
    """A keyword line such as `*Edges`, and the lines below it. Pajek calls this a section."""

    keyword: str
    arguments: list[str]
    lines: list[str] = field(default_factory=list)


def parse_pajek(text: str, *, is_directed: bool) -> nx.MultiDiGraph:
    """Return the network, with vertex numbers as nodes. Raise `ValueError` if it is invalid.

    With `is_directed`, an undirected edge is added in both directions.
    """
    sections = _split_sections(text)
    vertex_sections = [section for section in sections if section.keyword == "*vertices"]
    if len(vertex_sections) != 1:
        raise ValueError(f"expected one network with a *Vertices line, got {len(vertex_sections)}")
    graph = _parse_vertices(vertex_sections[0])
    for section in sections:
        if section.keyword == "*vertices":
            continue
        if section.keyword not in _EDGE_SECTIONS:
            raise ValueError(f"the section {section.keyword} is not supported")
        for source, target, attributes in _parse_edges(section, graph):
            if source not in graph or target not in graph:
                raise ValueError(f"the edge {source} {target} has a vertex outside 1..{len(graph)}")
            graph.add_edge(source, target, **attributes)
            if is_directed and section.keyword.startswith("*edges") and source != target:
                graph.add_edge(target, source, **attributes)
    return graph


def _split_tokens(line: str) -> list[str]:
    return [quoted or bare for quoted, bare in _TOKEN_PATTERN.findall(line)]


def _split_sections(text: str) -> list[_Section]:
    """Return the sections that belong to networks, without a project's partitions and vectors."""
    sections: list[_Section] = []
    is_network = True
    for line in map(str.strip, re.split(r"[\r\n]+", text.rstrip("\x1a"))):
        if not line or line.startswith(("%", "#", "/*")):
            continue
        if line.startswith("*"):
            keyword, *arguments = _split_tokens(re.sub(r"^\*\s*(\w+)", r"*\1 ", line))
            keyword = keyword.lower()
            if keyword == "*network" or keyword in _NON_NETWORK_SECTIONS:
                is_network = keyword == "*network"
            elif is_network:
                sections.append(_Section(keyword, arguments))
        elif is_network and sections:
            sections[-1].lines.append(line)
    return sections


def _parse_vertices(section: _Section) -> nx.MultiDiGraph:
    counts = [int(token) for token in section.arguments[:2] if token.isdecimal()]
    if not counts:
        raise ValueError("the *Vertices line has no vertex count")
    vertex_count = counts[0]
    graph = nx.MultiDiGraph(edge_default={"weight": 1})
    graph.add_nodes_from((number, {"label": number}) for number in range(1, vertex_count + 1))
    first_mode_count = counts[1] if len(counts) == 2 else 0
    if 0 < first_mode_count < vertex_count:
        graph.graph["first_mode_count"] = first_mode_count
        sides = {number: 0 if number <= first_mode_count else 1 for number in graph}
        nx.set_node_attributes(graph, sides, "bipartite")
    for line in section.lines:
        number, *tokens = _split_tokens(line)
        if not number.isdecimal() or int(number) not in graph:
            raise ValueError(f"the vertex {line!r} has no number in 1..{vertex_count}")
        if tokens and tokens[0]:
            graph.nodes[int(number)]["label"] = tokens[0]
    return graph


def _parse_edges(section: _Section, graph: nx.MultiDiGraph) -> Iterator[_Edge]:
    relation = {}
    if section.arguments and section.arguments[0].startswith(":"):  # Example: *Arcs :1 "likes"
        number, *names = section.arguments
        relation["relation"] = names[-1] if names and names[-1] else number.removeprefix(":")
    if section.keyword == "*matrix":
        for source, target, weight in _parse_matrix(section, graph):
            yield source, target, relation | {"weight": weight}
        return
    for line in section.lines:
        tokens = _split_tokens(line)
        attributes: dict[str, Any] = dict(relation)
        if tokens[0].endswith(":"):  # Example: 2: 1 3
            attributes["relation"] = tokens.pop(0).removesuffix(":")
        if section.keyword.endswith("list"):
            source, *targets = (abs(int(token)) for token in tokens)
            yield from ((source, target, attributes) for target in targets)
            continue
        if len(tokens) < 2:
            raise ValueError(f"the edge {line!r} has only one vertex")
        if len(tokens) > 2 and _NUMBER_PATTERN.fullmatch(tokens[2]):
            attributes["weight"] = float(tokens[2])
        elif len(tokens) > 2 and not re.match(r"[A-Za-z\[%]", tokens[2]):
            attributes["weight"] = tokens[2]  # This is an error if weights are requested.
        yield int(tokens[0]), int(tokens[1]), attributes


def _parse_matrix(section: _Section, graph: nx.MultiDiGraph) -> Iterator[tuple[int, int, float]]:
    """Yield the non-zero entries. A two-mode matrix has a row for each vertex of the first mode."""
    values = [float(token) for line in section.lines for token in line.split()]
    column_offset = 0 if len(values) == len(graph) ** 2 else graph.graph.get("first_mode_count", 0)
    row_count = column_offset or len(graph)
    column_count = len(graph) - column_offset
    if len(values) != row_count * column_count:
        raise ValueError(f"*Matrix has {len(values)} values, expected {row_count} x {column_count}")
    for index, value in enumerate(values):
        if value:
            row, column = divmod(index, column_count)
            yield row + 1, column_offset + column + 1, value
