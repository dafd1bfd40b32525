"""Conversion of an edge list to a stored graph. `pipeline` describes the stages."""
