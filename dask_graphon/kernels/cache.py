"""The on-disk cache of compiled kernels.

Numba's own cache maps signatures to numbered files through an index that it updates without a
lock, so concurrent processes can store one signature's machine code under another. It also
ignores changes to the other modules that a kernel calls, and raises if a write fails. This cache
has no index: each signature has one self-validating file, which is replaced atomically.
"""

import hashlib
import os
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, config, serialize


def _hash_kernel_sources() -> bytes:
    """Return a digest of every module in this package, and of the compiler's version."""
    digest = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
    for source in sorted(resources.files(__package__).iterdir(), key=lambda path: path.name):
        if source.name.endswith(".py"):
            digest.update(source.read_bytes())
    return digest.digest()


_SOURCE_DIGEST = _hash_kernel_sources()


def _compute_checksum(key_text: str, payload: bytes) -> bytes:
    return hashlib.sha256(_SOURCE_DIGEST + key_text.encode() + payload).digest()


class _SignatureFiles:
    """The cache files of one kernel. Each holds a checksum, then the pickled machine code."""

    def __init__(self, directory: str, prefix: str) -> None:
        self._directory = Path(directory)
        self._prefix = prefix

    def load(self, key: Any) -> Any:
        """Return the entry for `key`, or None if it is missing, stale or corrupt."""
        path, key_text = self._resolve_key(key)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum = content[: len(_SOURCE_DIGEST)]
        payload = content[len(_SOURCE_DIGEST) :]
        return pickle.loads(payload) if checksum == _compute_checksum(key_text, payload) else None

    def save(self, key: Any, entry: Any) -> None:
        path, key_text = self._resolve_key(key)
        payload = serialize.dumps(entry)  # type: ignore[no-untyped-call]
        temporary_path = path.with_suffix(f".{uuid.uuid4().hex[:16]}.tmp")
        try:
            temporary_path.write_bytes(_compute_checksum(key_text, payload) + payload)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self._directory.glob(f"{self._prefix}.*.nbc"):
            path.unlink(missing_ok=True)

    def _resolve_key(self, key: Any) -> tuple[Path, str]:
        """Return the path and the text for Numba's key: the signature, the CPU and the bytecode."""
        key_text = repr((key, getattr(config, "BOUNDSCHECK", None)))
        key_digest = hashlib.sha256(key_text.encode()).hexdigest()[:16]
        return self._directory / f"{self._prefix}.{key_digest}.nbc", key_text


class _HomeCacheLocator(caching.UserWideCacheLocator):
    def ensure_cache_path(self) -> None:
        # Without $HOME or a passwd entry, Numba would create `~` in the working directory.
        if not os.path.isabs(self.get_cache_path()):  # type: ignore[no-untyped-call]
            raise FileNotFoundError("The user has no home directory.")
        super().ensure_cache_path()  # type: ignore[no-untyped-call]


class _KernelCacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = [  # noqa: RUF012
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        _HomeCacheLocator,
        caching.ZipCacheLocator,
    ]


class KernelCache(caching.FunctionCache):
    """A replacement for the cache of a Numba dispatcher."""

    _impl_class: Any = _KernelCacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._cache_file: Any = _SignatureFiles(self.cache_path, self._impl.filename_base)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # the kernel is compiled, and only later processes lose time
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
