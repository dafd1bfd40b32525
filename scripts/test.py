"""Install the test dependencies into .venv, then run ruff, mypy and the tests.

    python scripts/test.py [options of pytest]

Without options, this also builds the API reference.
"""

import subprocess
import sys

from environment import ROOT, prepare_environment

PARALLEL_OPTIONS = ["-n", "2", "--dist", "loadfile"]


def main(pytest_options):
    python = prepare_environment("test")
    commands = [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]]
    if not pytest_options:
        commands.append(["scripts/build_api_reference.py"])
    commands.append(["-m", "pytest", *PARALLEL_OPTIONS, *pytest_options])
    for arguments in commands:
        exit_status = subprocess.call([python, *arguments], cwd=ROOT)
        if exit_status != 0:
            return exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
