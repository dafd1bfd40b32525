"""The process-wide cache of arrays."""

import threading

import numpy as np

from dask_graphon.storage.cache import Cache


def test_load_function_can_get_a_key_with_the_same_lock():
    cache = Cache(limit=1000)

    def load_derived_array():
        return cache.get("base", "array", lambda: np.zeros(2)) + 1

    arguments = ("derived", "array", load_derived_array)
    thread = threading.Thread(target=cache.get, args=arguments, daemon=True)
    thread.start()
    thread.join(timeout=10)
    assert cache.contains("derived", "array")
