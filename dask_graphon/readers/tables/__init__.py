"""Table formats over Parquet: Delta Lake, Iceberg and Spark logs."""
