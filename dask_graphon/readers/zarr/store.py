"""A read-only zarr store over any `StoragePath`."""

import asyncio
from typing import Any

from fsspec.asyn import AsyncFileSystem
from zarr.abc.store import Store
from zarr.storage import FsspecStore, LocalStore

from dask_graphon.readers.listing import read_range
from dask_graphon.storage.path import StoragePath


def open_zarr_store(location: StoragePath) -> Store:
    if location.is_local:
        return LocalStore(location.path, read_only=True)
    # A cache layer is not thread-safe, and zarr reads several chunks at once.
    filesystem = _ThreadedFileSystem(location.uncached, asynchronous=True)
    return FsspecStore(filesystem, read_only=True, path=location.path)


class _ThreadedFileSystem(AsyncFileSystem):  # type: ignore[misc]  # fsspec is untyped.
    """Runs the reads of a file system in threads.

    fsspec's own wrapper evaluates every property, which raises for `ArrowFSWrapper`.
    """

    cachable = False

    def __init__(self, root: StoragePath, **options: Any) -> None:
        super().__init__(**options)
        self.root = root

    async def _cat_file(
        self,
        path: str,
        start: int | None = None,
        end: int | None = None,
        **options: Any,
    ) -> bytes:
        file = self.root._replace(path=path)
        try:
            return await asyncio.to_thread(read_range, file, start or 0, end)
        except KeyError:  # An archive raises this for a missing member.
            raise FileNotFoundError(path) from None

    async def _ls(self, path: str, detail: bool = True, **options: Any) -> list[Any]:
        return list(await asyncio.to_thread(self.root.fs.ls, path, detail=detail))

    async def _info(self, path: str, **options: Any) -> dict[str, Any]:
        return dict(await asyncio.to_thread(self.root.fs.info, path))
