"""The low-rank estimate of a graph: its fit and its scorer."""
