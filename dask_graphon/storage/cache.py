"""A process-wide cache of the arrays that have been read from stores."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Protocol
from weakref import WeakValueDictionary

_DEFAULT_LIMIT_BYTES = 250_000_000  # applies until a memory plan sets the limit

type CacheKey = str | tuple[str, int]  # an array's name, or its name and the index of a chunk


class Cacheable(Protocol):
    @property
    def nbytes(self) -> int: ...


class Cache:
    """Stores up to `limit` bytes of values, by directory and key.

    A directory's path is never reused for other data, so an entry cannot become stale.

    An insertion evicts other directories, but no array of its own directory. Passes over a matrix
    are cyclic, so evicting the oldest tile would always evict the next one needed. Single chunks
    are the exception: they are evicted if a whole array needs their memory.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._directories: OrderedDict[str, dict[CacheKey, Any]] = OrderedDict()
        self._directory_bytes: dict[str, int] = {}
        self._lock = threading.RLock()  # a finalizer may call `drop` in the middle of `put`
        # Keys never share a lock, because a `load` function may `get` another key.
        self._load_locks: WeakValueDictionary[tuple[str, CacheKey], threading.Lock]
        self._load_locks = WeakValueDictionary()

    @property
    def size(self) -> int:
        """The total size of the cached values, in bytes."""
        return sum(list(self._directory_bytes.values()))  # a copy, since other threads may insert

    def get[Value: Cacheable](
        self, directory: str, key: CacheKey, load: Callable[[], Value]
    ) -> Value:
        """Return the cached value, or else call `load` and cache its result if it fits."""
        value: Value | None = self._directories.get(directory, {}).get(key)
        if value is not None:
            return value
        # Threads that request the same key at the same time load it only once.
        with self._lock:
            load_lock = self._load_locks.setdefault((directory, key), threading.Lock())
        with load_lock:
            value = self._directories.get(directory, {}).get(key)
            if value is None:
                value = load()
                self.put(directory, key, value)
        return value

    def contains(self, directory: str, key: CacheKey) -> bool:
        return key in self._directories.get(directory, {})

    def put(self, directory: str, key: CacheKey, value: Cacheable) -> None:
        """Cache `value`, unless `key` is present or `directory` alone would exceed the limit."""
        with self._lock:
            is_whole_array = isinstance(key, str)
            if is_whole_array and not self._can_fit(directory, value):
                self._evict_chunks(directory)
            if self.contains(directory, key) or not self._can_fit(directory, value):
                return
            self._directories.setdefault(directory, {})[key] = value
            self._directories.move_to_end(directory)
            previous_bytes = self._directory_bytes.get(directory, 0)
            self._directory_bytes[directory] = previous_bytes + value.nbytes
            self.resize(self.limit)

    def resize(self, limit: int) -> None:
        """Set the limit, and evict the least recently written directories until it is met."""
        with self._lock:
            self.limit = limit
            while self.size > limit:
                self.drop(next(iter(self._directories)))

    def drop(self, prefix: str) -> None:
        """Evict every directory whose path starts with `prefix`."""
        with self._lock:
            for directory in list(self._directories):
                if directory.startswith(prefix):
                    self._directories.pop(directory, None)
                    self._directory_bytes.pop(directory, None)

    def _can_fit(self, directory: str, value: Cacheable) -> bool:
        return self._directory_bytes.get(directory, 0) + value.nbytes <= self.limit

    def _evict_chunks(self, directory: str) -> None:
        entries = self._directories.get(directory, {})
        chunk_keys = [key for key in entries if isinstance(key, tuple)]
        for key in chunk_keys:
            self._directory_bytes[directory] -= entries.pop(key).nbytes


CACHE = Cache(_DEFAULT_LIMIT_BYTES)
