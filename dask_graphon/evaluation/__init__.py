"""Evaluation of a model on edges that were not in its training graph."""
