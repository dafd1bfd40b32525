"""Checkpoints: small JSON records of finished work, beside the data that they describe."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from dask_graphon.runtime.scratch import remove_quietly
from dask_graphon.storage.manifest import encode_metadata
from dask_graphon.storage.path import StoragePath
from dask_graphon.storage.store import StoreGroup, create_group
from dask_graphon.storage.zarr_array import ZarrGroup


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class _GroupRecord(msgspec.Struct):
    metadata: object
    group_name: str


@dataclass(frozen=True)
class Checkpoints:
    """The checkpoints in one directory. Without a `location`, nothing is saved or found."""

    location: StoragePath | None = None
    on_resume: Callable[[str], None] | None = None  # receives the name of each group that is loaded

    def __reduce__(self) -> tuple[type[Checkpoints], tuple[StoragePath | None]]:
        return Checkpoints, (self.location,)  # tasks report no progress

    def __dask_tokenize__(self) -> object:
        return self.location and self.location.url

    @property
    def job_id(self) -> str | None:
        """An identifier that changes with the job's input and options."""
        return None if self.location is None else self.location.name

    def save(self, name: str, value: object) -> None:
        """Save a JSON value or a `msgspec.Struct`."""
        if self.location is not None:
            (self.location / f"{name}.json").write(json.dumps(encode_metadata(value)).encode())

    def load[Value](self, name: str, value_type: type[Value]) -> Value | None:
        if self.location is None:
            return None
        try:
            stored = json.loads((self.location / f"{name}.json").read_bytes())
            return msgspec.convert(stored, value_type)
        except FileNotFoundError, ValueError, msgspec.ValidationError:
            return None

    def create_group(self, name: str) -> ZarrGroup | None:
        """Return an empty group, which replaces any that an earlier run left unfinished."""
        if self.location is None:
            return None
        self.clear(f"{name}-")
        return ZarrGroup(create_group(self.location, name).location, is_disposable=True)

    def save_group[Metadata](self, name: str, stored: StoreGroup[Metadata]) -> None:
        if self.location is not None:
            self.save(
                name, _GroupRecord(encode_metadata(stored.metadata), stored.group.location.name)
            )

    def load_group[Metadata](
        self, name: str, decode: Callable[[object], Metadata]
    ) -> StoreGroup[Metadata] | None:
        record = self.load(name, _GroupRecord)
        if self.location is None or record is None:
            return None
        if self.on_resume is not None:
            self.on_resume(name)
        group = ZarrGroup(self.location / record.group_name, is_disposable=True)
        return StoreGroup(decode(record.metadata), group)

    def load_or_compute_group[Metadata](
        self,
        name: str,
        decode: Callable[[object], Metadata],
        compute: Callable[[], StoreGroup[Metadata]],
    ) -> StoreGroup[Metadata]:
        """Return the group that an earlier run saved, or else compute it and save it."""
        stored = self.load_group(name, decode)
        if stored is None:
            stored = compute()
            self.save_group(name, stored)
        return stored

    def clear(self, prefix: str, keep: ZarrGroup | None = None) -> None:
        """Remove the records and groups whose names start with `prefix`."""
        if self.location is None or not self.location.exists():
            return
        for name in self.location.list_names():
            if name.startswith(prefix) and not (keep and name == keep.location.name):
                remove_quietly(self.location / name)
