"""The package as a whole: its layers, its import cost, its wheel and its documented examples."""

import ast
import os
import pkgutil
import re
import subprocess
import sys

import pytest

import dask_graphon as dg
from tests.helpers.paths import REPOSITORY_ROOT, STORES_DIRECTORY

PACKAGE_DIRECTORY = REPOSITORY_ROOT / "dask_graphon"
# A layer may import only itself and the layers after it.
LAYERS = [
    "cli",
    "reporting",
    "plot",
    "evaluation",
    "datasets",
    "estimators",
    "analysis",
    "query",
    "search",
    "label",
    "link",
    "learning",
    "spectral",
    "scoring",
    "ingest",
    "graph",
    "runtime",
    "readers",
    "writers",
    "storage",
    "linalg",
    "kernels",
    "kinds",
    "errors",
]
DASK_FREE_LAYERS = LAYERS[LAYERS.index("readers") :]

DOCUMENTATION_PAGES = [
    REPOSITORY_ROOT / "README.md",
    *sorted((REPOSITORY_ROOT / "docs").glob("*.md")),
]
# Matches a `python` block and, if there is one, the `output` block after it.
EXAMPLE_PATTERN = re.compile(r"```python\n(.*?)```(?:\n\n```output\n(.*?)```)?", re.DOTALL)

SINGLE_QUERY_PROGRAM = """
import sys
from dask_graphon.cli.main import main

assert main(["query", *sys.argv[1:]]) == 0
print(*sys.modules)
"""


def find_imported_names(source_code):
    """Return the qualified name of everything that `source_code` imports, lazily or not."""
    names = set()
    for node in ast.walk(ast.parse(source_code)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"Line {node.lineno} has a relative import."
            names.update(f"{node.module}.{alias.name}" for alias in node.names)
    return names


def find_layer_imports(layer):
    """Return the qualified name of everything that the modules of `layer` import."""
    paths = [*PACKAGE_DIRECTORY.glob(f"{layer}.py"), *PACKAGE_DIRECTORY.glob(f"{layer}/**/*.py")]
    assert paths
    return {
        name for path in paths for name in find_imported_names(path.read_text(encoding="utf-8"))
    }


def test_layers_list_every_package_and_module():
    names = {module.name for module in pkgutil.iter_modules([PACKAGE_DIRECTORY])}
    # A directory without an __init__.py is importable too, but pkgutil omits it.
    for path in PACKAGE_DIRECTORY.glob("*/**/*.py"):
        names.add(path.relative_to(PACKAGE_DIRECTORY).parts[0])
    assert sorted(LAYERS) == sorted(names - {"__main__"})


@pytest.mark.parametrize(
    ("source_code", "expected_name"),
    [
        ("import dask.array", "dask.array"),
        ("lazy import dask.array as da", "dask.array"),
        ("from dask_graphon import plot", "dask_graphon.plot"),
        ("lazy from dask_graphon.cli import main", "dask_graphon.cli.main"),
        ("def load():\n    import distributed", "distributed"),
    ],
)
def test_lazy_and_nested_imports_count_as_imports(source_code, expected_name):
    assert find_imported_names(source_code) == {expected_name}


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_only_lower_layers(layer):
    internal_names = [
        name for name in find_layer_imports(layer) if name.startswith("dask_graphon.")
    ]
    imported_layers = {name.split(".")[1] for name in internal_names} - {"__version__"}
    allowed_layers = set(LAYERS[LAYERS.index(layer) :])
    assert imported_layers <= allowed_layers


@pytest.mark.parametrize("layer", DASK_FREE_LAYERS)
def test_low_layer_does_not_import_dask(layer):
    imported_packages = {name.partition(".")[0] for name in find_layer_imports(layer)}
    assert not imported_packages & {"dask", "distributed"}


def test_single_query_imports_no_slow_library():
    store = STORES_DIRECTORY / "format-1" / "model"
    node_ids = [str(node_id) for node_id in dg.load(store).nodes_[:2]]
    command = [sys.executable, "-c", SINGLE_QUERY_PROGRAM, store, *node_ids]
    loaded_modules = set(subprocess.check_output(command, text=True).split())
    assert "numpy" in loaded_modules
    assert not loaded_modules & {"numba", "dask", "sklearn", "zarr", "scipy"}


def test_wheel_works_outside_the_checkout(tmp_path):
    site_directory = tmp_path / "site"
    pip_options = ["--quiet", "--no-deps", "--target", site_directory]
    install_command = [sys.executable, "-m", "pip", "install", *pip_options, REPOSITORY_ROOT]
    subprocess.run(install_command, check=True)

    (tmp_path / "edges.csv").write_text("a,b\nb,c\n")
    # The kernels are compiled for a generic x86 or ARM CPU, and with bounds checks.
    environment = os.environ | {
        "PYTHONPATH": str(site_directory),
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_BOUNDSCHECK": "1",
    }
    command = [site_directory / "bin" / "dask-graphon", "predict", "edges.csv", "links.csv"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    _header, *rows = (tmp_path / "links.csv").read_text().splitlines()
    pairs = [row.split(",")[:2] for row in rows]
    assert pairs == [['"a"', '"c"'], ['"c"', '"a"']]
    assert list(site_directory.rglob("*.nbc"))


@pytest.mark.parametrize("page", DOCUMENTATION_PAGES, ids=lambda page: page.name)
def test_python_examples_run(tmp_path, monkeypatch, capsys, page):
    """Run each `python` block, and compare what it prints with the `output` block after it."""
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for code, expected_output in EXAMPLE_PATTERN.findall(page.read_text(encoding="utf-8")):
        exec(code, namespace)
        actual_output = capsys.readouterr().out
        if expected_output:
            assert actual_output == expected_output
