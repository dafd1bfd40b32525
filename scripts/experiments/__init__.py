"""The experiments that scripts/papers.py runs."""
