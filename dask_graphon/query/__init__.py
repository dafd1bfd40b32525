"""Queries of a fitted model: pairs, top links, exports and lazy arrays."""
