"""What every scorer of node pairs provides, and the low-rank factors that scorers share."""
