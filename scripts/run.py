"""Install dask-graphon into .venv, then predict links.

    python scripts/run.py [EDGES [OUT]] [options of `dask-graphon predict`]

Without EDGES, a graph of 100,000 nodes is sampled. Without OUT, the links replace
output/links.csv in this checkout.
"""

import itertools
import subprocess
import sys

from environment import ROOT, prepare_environment

OUTPUT_DIRECTORY = ROOT / "output"


def main(arguments):
    paths = list(itertools.takewhile(lambda argument: not argument.startswith("-"), arguments))
    options = arguments[len(paths) :]
    command = [prepare_environment(), "-m", "dask_graphon"]
    if "-h" in options or "--help" in options:
        print(__doc__, flush=True)
        return subprocess.call([*command, "predict", "--help"])
    if not paths:
        paths = [OUTPUT_DIRECTORY / "edges.parquet"]
        exit_status = subprocess.call([*command, "sample", *paths, "--overwrite"])
        if exit_status != 0:
            return exit_status
    if len(paths) == 1:
        paths.append(OUTPUT_DIRECTORY / "links.csv")
        options.insert(0, "--overwrite")
    return subprocess.call([*command, "predict", *paths, *options])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
