"""Docstring examples write files, so each runs in an empty directory."""

import pytest


@pytest.fixture(autouse=True)
def use_temporary_directory_for_doctests(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
