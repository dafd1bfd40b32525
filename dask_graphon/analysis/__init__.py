"""Communities, step functions and sampled graphs of a fitted model."""
