"""The decorator that compiles every kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba

from dask_graphon.kernels.cache import KernelCache


def kernel[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Compile `function` on its first call, and cache the code if a directory is writable."""
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # Numba raises this if no cache directory is writable.
        dispatcher._cache = KernelCache(function)
    return cast(Callable[Parameters, Result], dispatcher)
