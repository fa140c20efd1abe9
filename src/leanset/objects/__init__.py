"""Local files, S3 objects and memory, behind one interface."""

import os
import re

from leanset.errors import InputError
from leanset.objects.local import LocalLocation
from leanset.objects.location import Entry, Location, TransientFault
from leanset.objects.memory import MemoryLocation
from leanset.objects.s3 import S3Location

__all__ = [
    "Entry",
    "LocalLocation",
    "Location",
    "MemoryLocation",
    "S3Location",
    "TransientFault",
    "locate",
]


def locate(address: str | os.PathLike[str]) -> Location:
    """The location of a local path or an `s3://` URI."""
    text = os.fspath(address)
    if not text:
        raise InputError("a path is empty; give a local path or an s3:// URI")
    match = re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]*)://(.*)", text, re.DOTALL)
    if match is None:
        return LocalLocation(text)
    scheme, rest = match[1].lower(), match[2]
    if scheme == "s3":
        return S3Location.parse(rest)
    if scheme == "memory":
        return MemoryLocation.parse(rest)
    # The rest of the address is left out because it may hold a password.
    raise InputError(f"{scheme}:// addresses are not supported; give a local path or an s3:// URI")
