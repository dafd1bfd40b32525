"""One random edge list, in the forms that the ingest tests need."""

import numpy as np
import pandas as pd

from tests.helpers.reference import list_both_directions

EDGES = np.random.default_rng(0).integers(300, size=(2000, 2))
EDGE_TABLE = pd.DataFrame(EDGES, columns=["src", "dst"])
EXPECTED_EDGES = list_both_directions(EDGES.tolist())
