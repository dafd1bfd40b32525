"""Fitting and scoring of links from path features."""
