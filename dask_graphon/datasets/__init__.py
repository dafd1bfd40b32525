"""Random graphs whose true link probabilities are known."""
