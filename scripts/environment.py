"""Create and update the checkout's virtual environment, using only the standard library.

This module, run.py and test.py avoid recent syntax, so that an older Python reports its version.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MIN_PYTHON_VERSION = (3, 15)


def prepare_environment(extra=""):
    """Install the package and an optional extra into .venv, and return its interpreter's path."""
    if sys.version_info < MIN_PYTHON_VERSION:
        sys.exit(f"dask-graphon requires Python 3.15 or later; got {sys.version.split()[0]}.")
    directory = ROOT / ".venv"
    python = directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp_file = directory / f"installed-{extra}"
    configuration = (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    expected_stamp = hashlib.sha256(configuration).hexdigest()
    if python.exists() and stamp_file.exists() and stamp_file.read_text() == expected_stamp:
        return python

    print(f"Installing into {directory}; this takes a minute or two, once.", file=sys.stderr)
    # An environment of another Python version cannot be upgraded in place.
    version_marker = directory / f"python-{sys.implementation.cache_tag}"
    if not (python.exists() and version_marker.exists()):
        venv.create(directory, with_pip=True, clear=True)
        version_marker.touch()
    requirement = f".[{extra}]" if extra else "."
    install_command = [python, "-m", "pip", "install", "--quiet", "-e", requirement]
    if subprocess.call(install_command, cwd=ROOT) != 0:
        sys.exit("The installation failed. The messages from pip above give the cause.")
    stamp_file.write_text(expected_stamp)
    return python
