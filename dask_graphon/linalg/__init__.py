"""The eigensolver and the thresholds, over a small operator protocol."""
