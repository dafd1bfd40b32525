"""Graph file formats: GML, GraphML, GEXF, Pajek, adjacency lists and sparse matrices."""
