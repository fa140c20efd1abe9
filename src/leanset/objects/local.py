"""Files on a local or mounted disk."""

from __future__ import annotations

import errno
import fcntl
import hashlib
import os
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self

import pyarrow as pa

from leanset.errors import StorageError
from leanset.objects.location import Bytes, Entry, Location

# Drafts and locks carry this prefix, and are not objects.
PRIVATE = ".leanset-"
MAP_FROM_BYTES = 1 << 20
_DELETE_TRIES = 500
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


class LocalLocation(Location):
    """A write goes to a draft beside the file, which takes the file's name once it is on disk."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        absolute = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (~name may be a file)
        self.path = absolute.resolve() if ".." in absolute.parts else absolute

    @property
    def uri(self) -> str:
        return str(self.path)

    @property
    def real_uri(self) -> str:
        return os.path.realpath(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    def stat(self) -> Entry | None:
        with self._faults("read"), suppress(*_ABSENT):
            status = self.path.stat()
            if stat.S_ISREG(status.st_mode):
                version = f"{status.st_size:x}-{status.st_mtime_ns:x}"
                return Entry(self, status.st_size, version, status.st_mtime)
        return None

    def read(self) -> pa.Buffer:
        with self._faults("read"):
            entry = self.stat()
            if entry is None:
                raise self._missing()
            if entry.size < MAP_FROM_BYTES:
                return pa.py_buffer(self.path.read_bytes())
            with pa.memory_map(self.uri) as mapped:
                return mapped.read_buffer()

    def read_versioned(self) -> tuple[bytes, str]:
        data = self.read().to_pybytes()
        return data, hashlib.sha256(data).hexdigest()

    @contextmanager
    def open(self, version: str | None = None) -> Iterator[pa.NativeFile]:
        # Not mapped: a mapped file that another program truncates kills the process.
        try:
            if version is not None:
                self.require_version(version)
            elif not self.exists():
                raise self._missing()
            with self._faults("read"):
                file = pa.OSFile(self.uri)
            with file:
                yield file
        finally:
            if version is not None:
                self.require_version(version)

    @contextmanager
    def writer(self) -> Iterator[IO[bytes]]:
        with self._draft() as draft:
            with draft.open("xb") as file:
                yield file
                _sync(file)
            draft.replace(self.path)
            self._sync_folder()

    def create(self, data: Bytes, *, durable: bool = True) -> bool:
        if self.exists():
            return False
        with self._draft() as draft:
            with draft.open("xb") as file:
                file.write(data)
                if durable:
                    _sync(file)
            created = self._claim(draft)
            if durable:
                self._sync_folder()
            return created

    def link_from(self, source: Self) -> None:
        """A hard link, which needs no free space, where the file system has them."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            os.link(source.path, self.path)
            self._sync_folder()
        except OSError:
            super().link_from(source)

    def swap(self, data: bytes, token: str) -> bool:
        if not self.exists():
            return False
        with self._faults("write"), self._lock():
            if not self.exists() or self.read_versioned()[1] != token:
                return False
            with self.writer() as file:
                file.write(data)
            return True

    def walk(self) -> list[Entry]:
        return self.search(lambda _: True)

    def search(self, promising: Callable[[list[str]], bool]) -> list[Entry]:
        found = self._walk([], frozenset(), promising)
        return sorted(found, key=lambda entry: entry.location.uri)

    def folders(self) -> list[str]:
        return sorted(child.name for child in self._children() if child.is_dir())

    def delete(self) -> None:
        tries = 0
        with self._faults("delete", missing_is_fault=True):
            # Another process may be deleting the same folder, or still writing into it.
            while os.path.lexists(self.path):
                try:
                    if self.path.is_dir() and not self.path.is_symlink():
                        shutil.rmtree(self.path)
                    else:
                        self.path.unlink()
                except OSError as error:
                    tries += 1
                    if error.errno not in (errno.ENOENT, errno.ENOTEMPTY) or tries > _DELETE_TRIES:
                        raise
                    time.sleep(0.01)

    def _children(self) -> list[os.DirEntry[str]]:
        with self._faults("list"), suppress(*_ABSENT), os.scandir(self.path) as children:
            return [child for child in children if not child.name.startswith(PRIVATE)]
        return []

    def _walk(
        self, trail: list[str], ancestors: frozenset[str], promising: Callable[[list[str]], bool]
    ) -> Iterator[Entry]:
        real = self.real_uri
        if real in ancestors:
            return
        for child in self._children():
            if not promising(below := [*trail, child.name]):
                continue
            if child.is_dir():
                yield from (self / child.name)._walk(below, ancestors | {real}, promising)
            elif entry := (self / child.name).stat():
                yield entry

    def _claim(self, draft: Path) -> bool:
        """Give the draft this name unless the name is taken."""
        try:
            os.link(draft, self.path)
        except FileExistsError:
            return False
        except OSError as error:
            # FAT and many shared folders have no hard links.
            if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
                raise
            with self._lock():
                if self.path.exists():
                    return False
                draft.replace(self.path)
        return True

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        draft = self.path.parent / f"{PRIVATE}{uuid.uuid4().hex}"
        with self._faults("write", missing_is_fault=True):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield draft
            finally:
                draft.unlink(missing_ok=True)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        """The kernel frees this lock when its holder dies, so none is ever stale."""
        with (self.path.parent / f"{PRIVATE}lock").open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _sync_folder(self) -> None:
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            with suppress(OSError):  # Some network file systems cannot sync a folder.
                os.fsync(folder)
        finally:
            os.close(folder)

    @contextmanager
    def _faults(self, action: str, *, missing_is_fault: bool = False) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno is None:
                raise  # Not the system's: Arrow reports damaged data this way.
            if isinstance(error, _ABSENT) and not missing_is_fault:
                raise self._missing() from error
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                cause = "the disk is full; free some space and run again"
            else:
                cause = os.strerror(error.errno)
            raise StorageError(f"cannot {action} {self}: {cause}") from error


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
