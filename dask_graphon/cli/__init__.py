"""The `dask-graphon` command."""
