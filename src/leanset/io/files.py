"""One file of an input, as it was when the input was listed."""

from typing import Literal

from msgspec import Struct


class Snapshot(Struct, frozen=True):
    """One state of a Delta or Iceberg table."""

    format: Literal["delta", "iceberg"]
    table: str
    """The address of a Delta table's folder, or of an Iceberg table's metadata file."""
    uuid: str
    """Tells the table from an earlier one at the same address."""
    id: int | None
    """Delta's version or Iceberg's snapshot ID. An Iceberg table has none until it is written."""


class InputFile(Struct, frozen=True):
    """`partition` holds the values that the file's path or its table gives to all of its rows."""

    uri: str
    size: int
    version: str
    """Changes whenever the rows do: an ETag, or a digest of a table's columns and deletes."""
    partition: tuple[tuple[str, str | None], ...] = ()
    snapshot: Snapshot | None = None
    """The table in which the file was live, if it belongs to one."""

    @property
    def etag(self) -> str | None:
        """What to check while reading. A table never rewrites its data files."""
        return None if self.snapshot else self.version


def snapshots_of(files: list[InputFile]) -> list[Snapshot]:
    return list(dict.fromkeys(file.snapshot for file in files if file.snapshot))
