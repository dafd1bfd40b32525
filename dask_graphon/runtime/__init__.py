"""Where tasks run, how much memory they may use, and where their intermediate data is kept."""
