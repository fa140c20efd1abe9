"""What leanset asks of a table format's library."""

import hashlib
import re
from collections.abc import Iterator
from typing import Protocol

import pyarrow as pa

from leanset.io.files import InputFile
from leanset.objects import Location, locate

BATCH_ROWS = 1 << 16
FIELD_ID_KEY = b"PARQUET:field_id"


class LakeTable(Protocol):
    """A table at one snapshot."""

    schema: pa.Schema
    files: list[InputFile]
    """The live data files."""

    def is_plain(self, file: InputFile, stored: pa.Schema) -> bool:
        """Whether all rows of this Parquet file are live, and its columns have today's names."""

    def live_rows(self, file: InputFile) -> Iterator[pa.Table]:
        """The file's live rows, under today's column names."""


def locate_uri(uri: str) -> Location:
    """Tables spell their files' addresses as Hadoop does."""
    return locate(re.sub(r"^s3[an]://", "s3://", re.sub(r"^file:(//)?", "", uri)))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
