"""Which table a file belongs to, and that table opened by its library."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from leanset.errors import InputError, MissingDependency, StorageError
from leanset.io.files import Snapshot
from leanset.io.lakes.base import FIELD_ID_KEY, LakeTable
from leanset.objects import Entry, LocalLocation, Location, locate
from leanset.objects.s3_client import S3Refusal

LOG_FOLDERS = {
    "_delta_log": "delta",
    ".hoodie": "hudi",
    "metadata": "iceberg",
    "_spark_metadata": "sink",
}
"""The format that each log directory denotes, in order of precedence within one directory."""
_METADATA_FILE = r"(v\d+|\d+-[\da-f-]+)(\.gz)?\.metadata\.json(\.gz)?"
_METADATA_SUFFIXES = (".metadata.json", ".gz.metadata.json", ".metadata.json.gz")
_LOG = re.compile(
    rf"(.*?)/(?:(_delta_log|\.hoodie|_spark_metadata)/.+|(metadata)/{_METADATA_FILE})"
)
_ICEBERG_DATA_FILE = re.compile(r"\d{5}-\d+-[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}.*")
_ICEBERG_INPUT_HINT = (
    "pass --catalog NAME with the table's identifier as the input, "
    "or give the .metadata.json file that its catalog names"
)
_LIBRARIES = {"delta": "deltalake", "iceberg": "pyiceberg"}

log = logging.getLogger(__name__)


class TableFolder(NamedTuple):
    uri: str
    """With symbolic links followed."""
    format: str


def tables_among(uris: Iterable[str]) -> set[TableFolder]:
    """The tables whose logs are among these files."""
    logs = {(log[1], log[2] or log[3]) for uri in uris if (log := _LOG.fullmatch(uri))}
    return {TableFolder(locate(folder or "/").real_uri, LOG_FOLDERS[log]) for folder, log in logs}


class TablesAbove:
    """Finds the tables in whose folders addresses lie, and looks into each folder only once."""

    def __init__(self) -> None:
        self._found: dict[str, set[TableFolder]] = {}
        self._denied_directories: list[str] = []

    def __call__(self, uris: Iterable[str]) -> set[TableFolder]:
        return {table for uri in uris for table in self._at(uri.rpartition("/")[0])}

    def _at(self, folder: str) -> set[TableFolder]:
        if not folder or folder.endswith(":/"):
            return set()
        if folder not in self._found:
            logs = (entry for name in LOG_FOLDERS for entry in self._list_log(folder, name))
            self._found[folder] = tables_among(e.location.uri for e in logs) | self([folder])
        return self._found[folder]

    def warn_if_denied(self) -> None:
        """Warn that files are read as plain files although a table's log could not be ruled out."""
        if self._denied_directories:
            log.warning(
                "permission to list %s was denied, so the input is read as plain files; if it is "
                "part of a Delta or Iceberg table, that includes deleted rows. Grant the "
                "permission, or pass --format to confirm that these are plain files",
                self._denied_directories[0],
            )

    def _list_log(self, directory: str, name: str) -> list[Entry]:
        log_directory = locate(directory) / name
        try:
            return log_directory.search(lambda parts: len(parts) <= 1)
        except StorageError as error:
            # A local listing fails only if the directory exists, and only `metadata` is ambiguous.
            is_ambiguous = isinstance(log_directory, LocalLocation) and name == "metadata"
            if not is_ambiguous and not (isinstance(error, S3Refusal) and error.status == 403):
                raise
            self._denied_directories.append(log_directory.uri)
            return []


def select_authoritative_logs(tables: set[TableFolder]) -> list[TableFolder]:
    """Return one table for each directory, innermost first.

    UniForm and XTable derive other formats' metadata from a Delta log, and it may be stale.
    """
    precedence = list(LOG_FOLDERS.values())
    ascending = sorted(tables, key=lambda table: -precedence.index(table.format))
    by_directory = {table.uri: table for table in ascending}
    return sorted(by_directory.values(), key=lambda table: (-len(table.uri), table.uri))


def reject_iceberg_data_file(file: Location, schema: pa.Schema) -> None:
    """Raise `InputError` if an Iceberg writer produced this file, whose table was not found."""
    has_field_ids = all(FIELD_ID_KEY in (field.metadata or {}) for field in schema)
    has_iceberg_schema = b"iceberg.schema" in (schema.metadata or {})
    if has_field_ids and (has_iceberg_schema or _ICEBERG_DATA_FILE.fullmatch(file.name)):
        raise InputError(
            "it is a data file of an Iceberg table whose metadata is elsewhere, so its rows may "
            f"be deleted or uncommitted; {_ICEBERG_INPUT_HINT}, or pass --format parquet to read "
            "it as a plain file"
        )


def is_metadata_file(location: Location) -> bool:
    return re.fullmatch(_METADATA_FILE, location.name) is not None


def open_current(table: TableFolder, metadata_file: Location | None = None) -> LakeTable:
    """The table as it is now, or as the Iceberg `metadata_file` describes it."""
    if table.format == "hudi":
        raise InputError(
            f"{table.uri} is a Hudi table, whose files include deleted rows; "
            "export it as Parquet, or pass its DataFrame to leanset.spark.reduce"
        )
    folder = locate(table.uri)
    with _extra(table.format, table.uri):
        if table.format == "delta":
            from leanset.io.lakes.delta import Delta

            return Delta(folder)
        from leanset.io.lakes.iceberg import Iceberg

        return Iceberg(metadata_file or _find_current_metadata(folder))


def open_from_catalog(catalog_name: str, identifier: str) -> LakeTable:
    """Open the Iceberg table `identifier` at the snapshot that its catalog has committed."""
    with _extra("iceberg", identifier):
        from leanset.io.lakes.catalog import find_metadata_file
        from leanset.io.lakes.iceberg import Iceberg

        return Iceberg(find_metadata_file(catalog_name, identifier))


@lru_cache(maxsize=2)
def open_snapshot(snapshot: Snapshot) -> LakeTable:
    """The table as it was listed. Each process reads its log once, for all of its files."""
    with _extra(snapshot.format, snapshot.table):
        if snapshot.format == "delta":
            from leanset.io.lakes.delta import Delta

            return Delta(locate(snapshot.table), snapshot.id)
        from leanset.io.lakes.iceberg import Iceberg

        return Iceberg(locate(snapshot.table))


def _find_current_metadata(table_directory: Location) -> Location:
    """Return the current metadata file of an Iceberg table, or raise if only its catalog knows."""
    from leanset.io.lakes.iceberg import find_only_snapshot

    directory = table_directory / "metadata"
    if (hint_file := directory / "version-hint.text").exists():
        return _follow_version_hint(directory, hint_file)
    message = (
        f"the Iceberg table {table_directory} has no metadata/version-hint.text, so only its "
        f"catalog knows which snapshot is committed; {_ICEBERG_INPUT_HINT}"
    )
    files = [entry.location for entry in directory.walk() if is_metadata_file(entry.location)]
    if (metadata_file := find_only_snapshot(files)) is None:
        raise InputError(message)
    log.warning("%s. Its only snapshot is read; after another commit this is an error", message)
    return metadata_file


def _follow_version_hint(directory: Location, hint_file: Location) -> Location:
    def find_file(stem: str) -> Location | None:
        candidates = (directory / f"{stem}{suffix}" for suffix in ("", *_METADATA_SUFFIXES))
        return next((file for file in candidates if is_metadata_file(file) and file.exists()), None)

    hint = hint_file.read().to_pybytes().decode("ascii", "replace").strip()
    if hint.isdecimal():
        # A Hadoop table commits by renaming a file to the next version, and then updates the hint.
        version = int(hint)
        while find_file(f"v{version + 1}"):
            version += 1
        hint = f"v{version}"
    if (metadata_file := find_file(hint)) is None:
        raise InputError(
            f"{hint_file} names {hint[:80]!r}, which is not a metadata file in {directory}; "
            + _ICEBERG_INPUT_HINT
        )
    return metadata_file


@contextmanager
def _extra(format_: str, table: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingDependency(
            f"reading the {format_.title()} table {table} needs {_LIBRARIES[format_]}: "
            f"pip install 'leanset[{format_}]'"
        ) from error
