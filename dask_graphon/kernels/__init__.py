"""Serial Numba functions on NumPy arrays. They release the GIL, and Dask supplies the threads.

Kernels do not check bounds, and most write their results into arrays that the caller allocates.
Three idioms in their inner loops exist for speed:

- An index is cast to `np.uint64` so that Numba omits its test for negative indices.
- `count += int(condition)` and `&` or `|` on booleans avoid branches that are hard to predict.
- An array argument that may be None is resolved at compile time, so testing it costs nothing.

Several kernels take a sparse tile as three arrays. `rows` is (non-empty rows, 2), and holds each
row's index and entry count. `indices` holds the entries' columns, row by row. `values` holds the
entries' values, or is None if all are 1.
"""
