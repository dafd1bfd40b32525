"""The on-disk cache of compiled kernels."""

import errno
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dask_graphon
from dask_graphon.kernels import cache

KERNEL_SOURCE = """
from dask_graphon.kernels.jit import kernel

@kernel
def double(value):
    return 2 * value
"""
CALLER_SOURCE = """
from dask_graphon.kernels.callee import double, kernel

@kernel
def call(value):
    return double(value)
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Return a function that loads the kernel as a new process would, with no code in memory."""
    path = tmp_path / "example_kernel.py"
    path.write_text(KERNEL_SOURCE)
    monkeypatch.setattr(cache.config, "CACHE_DIR", str(tmp_path / "cache"))

    def import_kernel():
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, path.stem, module)
        spec.loader.exec_module(module)
        return module.double

    return import_kernel


def test_signatures_are_cached_in_separate_files_and_reloaded(load_kernel, tmp_path):
    load_kernel()(1)
    first_files = {path: path.read_bytes() for path in tmp_path.rglob("*.nb?")}
    load_kernel()(1.25)
    assert first_files
    for path, content in first_files.items():
        assert path.read_bytes() == content
    double = load_kernel()
    assert double(1) == 2
    assert double(1.25) == 2.5
    assert len(double.stats.cache_hits) == 2


@pytest.mark.parametrize("fault", ["swapped", "truncated"])
def test_invalid_cache_files_are_recompiled(load_kernel, tmp_path, fault):
    double = load_kernel()
    double(1)
    double(1.25)
    paths = list(tmp_path.rglob("*.nbc"))
    contents = [path.read_bytes() for path in paths]
    for path, content in zip(paths, reversed(contents), strict=True):
        path.write_bytes(content if fault == "swapped" else path.read_bytes()[:100])
    double = load_kernel()
    assert double(1) == 2
    assert double(1.25) == 2.5
    assert not double.stats.cache_hits


def test_failed_cache_write_is_ignored(load_kernel, tmp_path, monkeypatch):
    def fail_write(path, _content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail_write)
    assert load_kernel()(4) == 8
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_change_to_a_called_module_invalidates_the_cache(tmp_path):
    package = tmp_path / "dask_graphon"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(dask_graphon.__file__).parent, package, ignore=ignore)
    (package / "kernels" / "caller.py").write_text(CALLER_SOURCE)
    program = "from dask_graphon.kernels.caller import call; print(call(1))"
    for factor in ("2", "30"):
        (package / "kernels" / "callee.py").write_text(KERNEL_SOURCE.replace("2", factor))
        output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
        assert output.strip() == factor


def test_no_cache_directory_is_created_without_a_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr("os.path.expanduser", lambda path: path)
    if sys.platform != "win32":
        assert cache._HomeCacheLocator.from_function(shutil.copy, shutil.__file__) is None
    assert not list(tmp_path.iterdir())
