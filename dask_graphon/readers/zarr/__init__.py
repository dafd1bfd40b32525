"""Edge arrays in zarr stores."""
