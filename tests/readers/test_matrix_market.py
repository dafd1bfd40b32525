"""Matrix Market files."""

import pytest

from tests.helpers.input_files import read_text_graph
from tests.helpers.reference import (
    read_stored_edges,
    read_stored_matrix,
)

PATTERN_BANNER = "%%MatrixMarket matrix coordinate pattern general\n% sizes follow\n"


def test_rectangular_matrix_is_bipartite(tmp_path):
    content = f"{PATTERN_BANNER}3 5 2\n1 1\n\n2 4\n"
    with pytest.raises(ValueError, match="kind='bipartite'"):
        read_text_graph(tmp_path, content, "matrix.mtx", kind="directed")
    graph = read_text_graph(tmp_path, content, "matrix.mtx")
    assert read_stored_edges(graph) == [(1, 1), (2, 4)]
    assert graph.n_nodes == 8


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("3 3 2\n1 2\n", "1 entries, but its size line says 2"),
        ("3 3 2\n1 2\n0 1\n", "line 5, has an entry outside"),
        ("9000000000 9000000000 1\n1 2\n", "the limit is"),
    ],
)
def test_invalid_size_line_or_entry_is_an_error(tmp_path, body, message):
    with pytest.raises(ValueError, match=message):
        read_text_graph(tmp_path, PATTERN_BANNER + body)


def test_mtx_file_without_banner_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="lacks the %%MatrixMarket line"):
        read_text_graph(tmp_path, "4 9 1\n2 1 1\n", "edges.mtx")


def test_unsigned_integer_values_are_weights(tmp_path):
    content = "%%MatrixMarket matrix coordinate unsigned-integer general\n2 2 1\n1 2 7\n"
    graph = read_text_graph(tmp_path, content, kind="directed", weight=2)
    assert read_stored_matrix(graph) == {(1, 2): 7}
