"""Atomic writes, copies and deletions on object stores. No path is expanded as a glob."""

import io
import math
import uuid
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, suppress
from glob import has_magic
from typing import IO, Any, cast

from fsspec import AbstractFileSystem

TEMPORARY_PREFIX = ".writing-"
MIN_PART_BYTES = 8 << 20
MAX_PART_COUNT = 9_000  # S3 allows 10,000 parts in one multipart upload
_COPY_PART_BYTES = 50 << 20  # the default of s3fs


def make_temporary_name() -> str:
    """Return a unique name for a file that is still being written."""
    return f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"


def get_part_size(object_size: int) -> int:
    """Return a part size in bytes with which `object_size` bytes fit in one multipart upload."""
    return max(MIN_PART_BYTES, math.ceil(object_size / MAX_PART_COUNT))


class _Upload(io.RawIOBase):
    """A stream whose object exists only after `commit`. A small object takes one request."""

    def __init__(self, fs: AbstractFileSystem, path: str, part_size: int) -> None:
        self._fs = fs
        self._path = path
        self._part_size = part_size
        self._buffer = bytearray()
        self._offset = 0
        self._file: Any = None
        # Back ends other than s3fs may ignore autocommit=False, so they use a temporary key.
        directory, _, _ = path.rpartition("/")
        self._temporary_path = f"{directory}/{make_temporary_name()}"

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._offset

    def write(self, data: Buffer) -> int:
        view = memoryview(data)
        if self._file is None and self._offset + view.nbytes > self._part_size:
            self._file = self._open_multipart_file()
            self._file.write(self._buffer)
            self._buffer = bytearray()
        if self._file is None:
            self._buffer += view
        else:
            self._file.write(view)
        self._offset += view.nbytes
        return view.nbytes

    def commit(self) -> None:
        if self._file is None:
            self._fs.pipe_file(self._path, bytes(self._buffer))
            return
        self._file.close()
        if _is_s3fs(self._fs):
            self._file.commit()
        else:
            copy_object(self._fs, self._temporary_path, self._path)
            self._fs.rm_file(self._temporary_path)

    def abort(self) -> None:
        if self._file is None:
            return
        if _is_s3fs(self._fs):
            self._file.closed = True  # otherwise its finalizer uploads the buffered bytes
            self._file.discard()
        else:
            self._file.close()
            self._fs.rm_file(self._temporary_path)

    def _open_multipart_file(self) -> Any:
        if not _is_s3fs(self._fs):
            return self._fs.open(self._temporary_path, "wb", block_size=self._part_size)
        # Unlike `open`, this does not retain the file in the file system's shared transaction.
        return self._fs._open(self._path, "wb", autocommit=False, block_size=self._part_size)


@contextmanager
def open_upload(fs: AbstractFileSystem, path: str, expected_size: int) -> Iterator[IO[bytes]]:
    """Yield a binary stream that replaces the object at `path` only if the block succeeds."""
    upload = _Upload(fs, path, get_part_size(expected_size))
    try:
        yield cast(IO[bytes], upload)
        upload.commit()
    except BaseException:
        with suppress(Exception):  # the original error is the one to report
            upload.abort()
        raise


def copy_object(fs: AbstractFileSystem, source_path: str, target_path: str) -> None:
    """Copy one object on the server. The target is replaced atomically."""
    if not _is_s3fs(fs):
        fs.cp_file(source_path, target_path)
        return
    part_size = get_part_size(fs.size(source_path))
    options = {"block": part_size} if part_size > _COPY_PART_BYTES else {}
    try:
        fs.cp_file(source_path, target_path, **options)
    except BaseException:
        abort_uploads(fs, target_path)  # s3fs leaves a failed multipart copy open
        raise


def abort_uploads(fs: AbstractFileSystem, path: str) -> None:
    """Abort the multipart uploads to the key `path` or, if it ends in "/", to the keys below."""
    if not _is_s3fs(fs):
        return
    bucket, prefix, _ = fs.split_path(path)
    with suppress(Exception):  # listing uploads is a separate permission, and this is cleanup
        response = fs.call_s3("list_multipart_uploads", Bucket=bucket, Prefix=prefix)
        for upload in response.get("Uploads", []):
            if path.endswith("/") or upload["Key"] == prefix:
                fs.abort_mpu(bucket, upload["Key"], upload["UploadId"])


def remove_objects(fs: AbstractFileSystem, path: str) -> None:
    """Delete the object at `path`, or all objects and directory markers below it."""
    batch = []
    for name in fs.find(path):
        # `rm` deletes in bulk, but expands globs and strips the "/" of a directory marker.
        if has_magic(name) or name.endswith("/"):
            with suppress(FileNotFoundError):
                fs.rm_file(name)
        else:
            batch.append(name)
    if batch:
        fs.rm(batch)


def _is_s3fs(fs: AbstractFileSystem) -> bool:
    return hasattr(fs, "abort_mpu")
