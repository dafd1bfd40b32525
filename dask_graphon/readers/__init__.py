"""Readers that turn each input format into batches of edges."""
