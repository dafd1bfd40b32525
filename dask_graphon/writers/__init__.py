"""Writers of tables and other output files."""
