"""Folders for runs that last only as long as the call. Each call clears up after killed ones."""

import fcntl
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from leanset.errors import StorageError
from leanset.objects import Location, locate
from leanset.store.history import ABANDONED_AFTER_DAYS

_PREFIX = "leanset-scratch-"


def temporary_location(shared: Location | None) -> AbstractContextManager[Location]:
    """It lies beside `shared` if other machines must reach it."""
    return _on_this_machine() if shared is None else _beside_output(shared)


def beside(target: Location, name: str) -> Location:
    return locate(target.uri.removesuffix(target.name) + name)


@contextmanager
def _on_this_machine() -> Iterator[Location]:
    """A folder is in use for as long as it is locked, and the lock ends with its process."""
    for used in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/run"):
        with suppress(OSError), _locked(used.parent):
            shutil.rmtree(used.parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as path, _locked(Path(path)):
        (Path(path) / "run").mkdir()
        yield locate(path) / "run"


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _beside_output(output: Location) -> Iterator[Location]:
    """No lock reaches across machines, so only age tells that a folder is abandoned."""
    with suppress(StorageError):
        for name in beside(output, "").folders():
            if re.fullmatch(r"\.leanset-[0-9a-f]{16}", name):
                written = (entry.modified for entry in beside(output, name).walk())
                if max(written, default=time.time()) < time.time() - ABANDONED_AFTER_DAYS * 86_400:
                    beside(output, name).purge()
    location = beside(output, f".leanset-{secrets.token_hex(8)}")
    try:
        yield location
    finally:
        location.purge()
