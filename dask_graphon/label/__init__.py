"""Fitting and scoring of edge labels."""
