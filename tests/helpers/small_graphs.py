"""Small deterministic graphs."""

from itertools import combinations

# Four cliques of four nodes, each with one edge to the next clique.
CLIQUE_RING = [
    *(pair for start in range(0, 16, 4) for pair in combinations(range(start, start + 4), 2)),
    *((start, (start + 5) % 16) for start in range(0, 16, 4)),
]
LABELED_CLIQUE_RING = [(source, target, (source + target) % 2) for source, target in CLIQUE_RING]
