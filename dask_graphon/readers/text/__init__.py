"""Readers for text files: delimited edge and node lists, Matrix Market, and SIF.

`files` is the entry point. It detects each file's `Layout` from the first lines (`edge_layout`,
`node_list_layout`), splits the file into `blocks`, and parses each block (`rows`).
"""
