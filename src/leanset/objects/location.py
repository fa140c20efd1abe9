"""The one interface to local files, S3 objects and memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO, NamedTuple, Self, TypeAlias

import pyarrow as pa

from leanset.errors import InputChanged, MissingObject, StorageError

Bytes: TypeAlias = bytes | memoryview | pa.Buffer


class TransientFault(StorageError):
    """A fault that outlasted the retries, but that a later try, or another machine, may escape."""


class Entry(NamedTuple):
    """One stored object. `version` is its ETag, or a local stand-in that changes with the file."""

    location: Location
    size: int
    version: str
    modified: float


class Location(ABC):
    """An object or a folder of objects. It can be pickled and used from any thread.

    Every write appears whole or not at all. A missing object raises `MissingObject`, and any
    other fault `StorageError`.
    """

    @property
    @abstractmethod
    def uri(self) -> str:
        """The absolute address, which `locate` turns back into this location."""

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def stat(self) -> Entry | None:
        """The object here, or None if there is none (a folder is not an object)."""

    @abstractmethod
    def read(self) -> pa.Buffer:
        """The whole object, without a copy where the back end allows."""

    @abstractmethod
    def read_versioned(self) -> tuple[bytes, str]:
        """A small object, with the token that `swap` takes."""

    @abstractmethod
    def open(self, version: str | None = None) -> AbstractContextManager[pa.NativeFile]:
        """Random access. Given an `Entry.version`, raises `InputChanged` if the object differs."""

    @abstractmethod
    def writer(self) -> AbstractContextManager[IO[bytes]]:
        """A stream of any length that replaces the object when the block ends without error."""

    @abstractmethod
    def create(self, data: Bytes, *, durable: bool = True) -> bool:
        """Write unless the object exists, and say whether this call wrote it.

        Scratch that dies with its process passes `durable=False` to skip the sync to disk.
        """

    @abstractmethod
    def swap(self, data: bytes, token: str) -> bool:
        """Replace the object only if it is still as `read_versioned` saw it."""

    @abstractmethod
    def walk(self) -> list[Entry]:
        """Every object below this folder, sorted by address; empty if there is no such folder."""

    @abstractmethod
    def folders(self) -> list[str]:
        """The sorted names of the folders directly below this one."""

    @abstractmethod
    def delete(self) -> None:
        """Remove this object, or this folder and all below it. Removing nothing is no error."""

    def copy_from(self, source: Self) -> None:
        """Get the bytes of `source`, an object that never changes. This is safe to repeat."""
        self.create(source.read())

    def link_from(self, source: Self) -> None:
        """Like `copy_from`, but the two may share storage. Use it before deleting `source`."""
        self.copy_from(source)

    def purge(self) -> None:
        """Delete a folder of scratch, with any old versions of its objects that were kept."""
        self.delete()

    def require_conditional_writes(self) -> None:  # noqa: B027
        """Raise `StorageError` if `create` or `swap` could overwrite an object in this folder."""

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def real_uri(self) -> str:
        """The address with symbolic links followed."""
        return self.uri

    def search(self, promising: Callable[[list[str]], bool]) -> list[Entry]:
        """Like `walk`, but free to skip a path, given as its parts, that is not `promising`."""
        return self.walk()

    def holds(self, other: Location) -> bool:
        """Whether `other` is this location or lies below it."""
        return f"{other.real_uri}/".startswith(f"{self.real_uri.rstrip('/')}/")

    def exists(self) -> bool:
        return self.stat() is not None

    def __str__(self) -> str:
        return self.uri

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.uri!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and self.uri == other.uri

    def __hash__(self) -> int:
        return hash(self.uri)

    def _missing(self) -> MissingObject:
        return MissingObject(f"{self} does not exist")

    def _changed(self) -> InputChanged:
        return InputChanged(
            f"{self} was rewritten or removed while leanset was using it; "
            "run again once nothing is writing to it"
        )

    def require_version(self, version: str) -> None:
        """Raise `InputChanged` unless the object is still the one that was listed."""
        entry = self.stat()
        if entry is None or entry.version != version:
            raise self._changed()
