"""Text files that list one node id on each line."""

import gzip

import pytest

from dask_graphon.readers.node_lists import read_node_list


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("\ufeff7\r\n\r\n# eight\r\n 9 \r\n", [7, 9]),
        ("Our members\nNode ID\n7\n9\n", [7, 9]),
        ("Our members,\nage,Id\n30,7\n40,9\n", [7, 9]),
        ("sep=,\nnode\n7\n9\n", [7, 9]),
        (",0\n0,7\n1,9\n", [7, 9]),
        ('ann lee\n"bo, jr"\n007\nNA\n', ["ann lee", "bo, jr", "007", "NA"]),
        ("ann lee\nbo li\ncy\n", ["ann lee", "bo li", "cy"]),
    ],
)
def test_node_lists_are_read_in_common_layouts(tmp_path, content, ids):
    (tmp_path / "nodes.gz").write_bytes(gzip.compress(content.encode()))
    assert read_node_list(tmp_path / "nodes.gz").to_pylist() == ids


@pytest.mark.parametrize(
    "content", ["New York\nID\nTX\n", "1,2,3,4", "Smith, J\nSmith, K\n", "12 Main St\n14 Oak Rd\n"]
)
def test_ambiguous_node_list_is_an_error(tmp_path, content):
    (tmp_path / "nodes").write_text(content)
    with pytest.raises(ValueError, match="Cannot tell"):
        read_node_list(tmp_path / "nodes")
