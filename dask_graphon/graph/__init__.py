"""A stored graph: its node ids, its tiled adjacency matrix and its adjacency lists."""
