"""The locations of the files that tests read."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
STORES_DIRECTORY = REPOSITORY_ROOT / "tests" / "stores"
SHARED_DIRECTORY = REPOSITORY_ROOT.parent / "shared"  # real graphs, which may be absent
