"""Search for the most probable links.

A search finds *targets* for a batch of *query nodes*. The query nodes are usually the graph's
sources, but with `side="target"` they are its targets, and the search's targets are its sources.
"""
