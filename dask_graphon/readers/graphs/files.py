"""Files that hold a whole graph or sparse matrix, recognized by suffix and read at once."""

import io
import lzma
import re
import zlib
from compression.zstd import ZstdError
from gzip import BadGzipFile
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from fsspec.compression import compr
from fsspec.utils import infer_compression
lazy import networkx as nx
lazy from scipy.sparse import load_npz

from dask_graphon.errors import InputError
from dask_graphon.kinds import GraphKind
from dask_graphon.readers.batches import InputPartition
from dask_graphon.readers.graphs.edges import split_graph
from dask_graphon.readers.in_memory import split_matrix
from dask_graphon.readers.schema import EdgeSchema
from dask_graphon.storage.path import StoragePath
lazy from dask_graphon.readers.graphs.markup import parse_gexf, parse_gml, parse_graphml
lazy from dask_graphon.readers.graphs.pajek import parse_pajek

_FORMAT_NAMES = {
    "adjlist": "adjacency list",
    "gexf": "GEXF",
    "gml": "GML",
    "graphml": "GraphML",
    "net": "Pajek",
    "npz": "SciPy sparse matrix",
    "paj": "Pajek",
}
_HEAD_BYTES = 1 << 16
_DECOMPRESSION_ERRORS = (EOFError, BadGzipFile, BadZipFile, zlib.error, lzma.LZMAError, ZstdError)


def is_graph_file(file: StoragePath) -> bool:
    suffix = _get_suffix(file)
    if suffix == "net":  # Plain edge lists use this suffix too.
        return bool(re.search(rb"(?i)\*\s*(vertices|network)\b", _read_content(file, _HEAD_BYTES)))
    return suffix in _FORMAT_NAMES


def open_graph_file(file: StoragePath, schema: EdgeSchema) -> list[InputPartition]:
    suffix = _get_suffix(file)
    format_name = _FORMAT_NAMES[suffix]
    if schema.is_node_list:
        raise InputError(f"{file.path} is a graph ({format_name}), not a list of nodes.")
    if schema.id_columns is not None:
        raise InputError(f"{file.path} is a graph, not a table. Leave out columns= (--columns).")
    content = _read_content(file)
    try:
        if suffix == "npz":
            graph = load_npz(io.BytesIO(content))
        else:
            graph = _parse_graph(content, suffix, is_directed=schema.kind is GraphKind.DIRECTED)
    except (ValueError, LookupError, TypeError, ParseError, *_DECOMPRESSION_ERRORS) as error:
        cause = f"missing or unknown {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{file.path} is not a valid {format_name} file: {cause}") from None
    if suffix == "npz":
        return split_matrix(graph, schema, file.path)
    return split_graph(graph, schema, file.path, use_labels=format_name in ("GML", "Pajek"))


def _get_suffix(file: StoragePath) -> str:
    """Return the last suffix that does not name a compression, in lowercase."""
    name = file.name.lower()
    if infer_compression(name):
        name = name.rpartition(".")[0]
    return name.rpartition(".")[2] if "." in name else ""


def _read_content(file: StoragePath, byte_count: int | None = None) -> bytes:
    decompress = compr[infer_compression(file.name.lower())]
    with file.open_reader() as handle:
        try:
            stream = decompress(handle, mode="rb")
            return bytes(stream.read() if byte_count is None else stream.read(byte_count))
        except (OSError, *_DECOMPRESSION_ERRORS) as error:
            if isinstance(error, OSError) and (error.errno or isinstance(error, PermissionError)):
                raise
            raise InputError(f"{file.path} cannot be decompressed: {error}") from None


def _parse_graph(content: bytes, suffix: str, *, is_directed: bool) -> Any:
    try:
        match suffix:
            case "graphml":
                return parse_graphml(content, is_directed=is_directed)
            case "gexf":
                return parse_gexf(content, is_directed=is_directed)
            case "gml":
                return parse_gml(_decode_text(content))
            case "adjlist":
                lines = map(str.strip, _decode_text(content).splitlines())
                return nx.parse_adjlist(lines, create_using=nx.MultiDiGraph)
            case _:
                return parse_pajek(_decode_text(content), is_directed=is_directed)
    except (nx.NetworkXError, AttributeError) as error:
        raise ValueError(error) from None


def _decode_text(content: bytes) -> str:
    """Decode UTF-8, UTF-16 with a byte-order mark, or else Latin-1, which GML specifies."""
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return content.decode("utf-16")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("latin-1")
