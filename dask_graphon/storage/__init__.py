"""Paths, zarr arrays, and the stores of graphs and models."""
