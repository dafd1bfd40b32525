"""An SFTP file system that the threads of a job can share."""

from typing import Any

from fsspec.implementations.sftp import SFTPFileSystem


class ThreadSafeSFTPFileSystem(SFTPFileSystem):  # type: ignore[misc]  # fsspec is untyped
    """Uses one connection per thread: concurrent requests deadlock a paramiko SFTP client."""

    def _connect(self) -> None:
        """Defer the connection to the thread that uses it."""

    @property
    def ftp(self) -> Any:
        # fsspec caches the instances of a synchronous file system per thread.
        return SFTPFileSystem(*self.storage_args, **self.storage_options).ftp
