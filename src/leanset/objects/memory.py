"""Objects in this process's memory."""

from __future__ import annotations

import io
import threading
import time
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, Self

import pyarrow as pa

from leanset.errors import InputError
from leanset.objects.location import Bytes, Entry, Location


class _Object(NamedTuple):
    data: pa.Buffer
    version: str
    modified: float


class _Space:
    """The objects under one root. They live as long as any location points into them."""

    def __init__(self) -> None:
        self.name = uuid.uuid4().hex
        self.objects: dict[str, _Object] = {}
        self.lock = threading.RLock()
        _SPACES[self.name] = self


_SPACES: weakref.WeakValueDictionary[str, _Space] = weakref.WeakValueDictionary()


class MemoryLocation(Location):
    """`MemoryLocation()` is a fresh, empty root. It keeps the buffers it is given, uncopied."""

    def __init__(self, space: _Space | None = None, key: str = "") -> None:
        self._space = space or _Space()
        self._key = key

    @classmethod
    def parse(cls, address: str) -> Self:
        name = address.partition("/")[0]
        space = _SPACES.get(name)
        if space is None:
            raise InputError("this process has no such memory store; use a folder or an s3:// URI")
        return cls(space, address[len(name) :])

    def __reduce__(self) -> tuple[Any, ...]:
        return self.parse, (self._space.name + self._key,)

    @property
    def uri(self) -> str:
        return f"memory://{self._space.name}{self._key}"

    def __truediv__(self, name: str) -> Self:
        return type(self)(self._space, f"{self._key}/{name.strip('/')}")

    def stat(self) -> Entry | None:
        found = self._space.objects.get(self._key)
        return Entry(self, found.data.size, found.version, found.modified) if found else None

    def read(self) -> pa.Buffer:
        return self._get().data

    def read_versioned(self) -> tuple[bytes, str]:
        found = self._get()
        return found.data.to_pybytes(), found.version

    @contextmanager
    def open(self, version: str | None = None) -> Iterator[pa.NativeFile]:
        with self._space.lock:
            if version is not None:
                self.require_version(version)
            data = self.read()
        yield pa.BufferReader(data)

    @contextmanager
    def writer(self) -> Iterator[IO[bytes]]:
        stream = io.BytesIO()
        yield stream
        self._put(stream.getvalue())

    def create(self, data: Bytes, *, durable: bool = True) -> bool:
        return self._put_if(data, None)

    def swap(self, data: bytes, token: str) -> bool:
        return self._put_if(data, token)

    def walk(self) -> list[Entry]:
        with self._space.lock:
            found = (type(self)(self._space, key).stat() for key in self._below())
            return [entry for entry in found if entry]

    def folders(self) -> list[str]:
        paths = (key[len(self._key) + 1 :] for key in self._below())
        return sorted({path.partition("/")[0] for path in paths if "/" in path})

    def delete(self) -> None:
        with self._space.lock:
            for key in [self._key, *self._below()]:
                self._space.objects.pop(key, None)

    def _below(self) -> list[str]:
        prefix = f"{self._key}/"
        with self._space.lock:
            return sorted(key for key in self._space.objects if key.startswith(prefix))

    def _get(self) -> _Object:
        found = self._space.objects.get(self._key)
        if found is None:
            raise self._missing()
        return found

    def _put(self, data: Bytes) -> None:
        buffer = data if isinstance(data, pa.Buffer) else pa.py_buffer(data)
        with self._space.lock:
            self._space.objects[self._key] = _Object(buffer, uuid.uuid4().hex, time.time())

    def _put_if(self, data: Bytes, version: str | None) -> bool:
        with self._space.lock:
            entry = self.stat()
            if (entry.version if entry else None) != version:
                return False
            self._put(data)
            return True
