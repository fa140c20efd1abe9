"""Commit protocols that leave uncommitted or replaced files among a directory's data files."""

import logging
import re
from collections.abc import Iterable
from functools import cache
from typing import TypeVar
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from leanset.errors import InputError
from leanset.io.files import InputFile
from leanset.objects import Location, locate

Record = TypeVar("Record")

_SINK_BATCH = re.compile(r"(\d+)(\.compact)?")
_TRANSACTION_ID = re.compile(r"part-.*?-tid-(\d+)-")
_HIVE_TRANSACTIONAL_FILE = re.compile(
    r"/(base_\d+|(delete_)?delta_\d+_\d+(_\d+)?)(_v\d+)?"
    r"/(bucket_\d+|\d{6}_\d+|[\da-f-]+_\d+_data\.)[^/]*$"
)

log = logging.getLogger(__name__)


class _SinkEntry(Struct):
    """One line of a batch in a streaming file sink's `_spark_metadata` directory."""

    path: str
    action: str


class _CommitMarker(Struct):
    """The content of a Databricks `_committed_<id>` file."""

    added: set[str] = set()
    removed: set[str] = set()


class _Transactions:
    """The Databricks commit markers in one directory."""

    def __init__(self, directory: str) -> None:
        entries = locate(directory).search(lambda parts: len(parts) <= 1)
        self._names = {entry.location.uri.removeprefix(f"{directory}/") for entry in entries}
        markers = [locate(directory) / n for n in self._names if n.startswith("_committed_")]
        self._commits = {
            marker.name: _decode_record(marker.read().to_pybytes(), _CommitMarker, marker)
            for marker in markers
        }
        self._removed = {name for commit in self._commits.values() for name in commit.removed}

    def is_committed(self, name: str) -> bool:
        """Return whether the file `name` is visible. VACUUM deletes the markers of old commits."""
        if name in self._removed:
            return False
        if (match := _TRANSACTION_ID.match(name)) is None:
            return True
        if (commit := self._commits.get(f"_committed_{match[1]}")) is not None:
            return name in commit.added
        return f"_started_{match[1]}" not in self._names


def select_committed_files(
    real_uris: dict[InputFile, str], sink_directories: Iterable[str]
) -> list[InputFile]:
    """Return the files that their writers committed, and log how many others there are.

    `real_uris` maps each file to its URI with symbolic links resolved. `sink_directories` are the
    directories that contain `_spark_metadata`.
    """
    sinks = {f"{directory}/": _read_sink_log(locate(directory)) for directory in sink_directories}
    paths = {file: uri.rpartition("/")[::2] for file, uri in real_uris.items()}
    transactional = {directory for directory, name in paths.values() if _TRANSACTION_ID.match(name)}
    read_transactions = cache(_Transactions)
    committed, skipped = [], []
    for file, (directory, name) in paths.items():
        _reject_hive_transactional_file(real_uris[file])
        logs = [names for sink, names in sinks.items() if f"{directory}/".startswith(sink)]
        if all(name in names for names in logs) and (
            directory not in transactional or read_transactions(directory).is_committed(name)
        ):
            committed.append(file)
        else:
            skipped.append(file.uri)
    if skipped:
        log.warning(
            "skipped %d of %d files, which are uncommitted or were replaced, such as %s",
            *(len(skipped), len(paths), skipped[0]),
        )
    return committed


def _reject_hive_transactional_file(uri: str) -> None:
    if _HIVE_TRANSACTIONAL_FILE.search(uri):
        raise InputError(
            f"{uri} belongs to a transactional Hive table, and only the metastore knows which of "
            "its files are committed; export the table, or pass its DataFrame to "
            "leanset.spark.reduce"
        )


def _read_sink_log(directory: Location) -> set[str]:
    """Return the names of the committed files, which are unique and survive a move of the sink."""
    batches = sorted(
        (int(match[1]), bool(match[2]), entry.location.uri)
        for entry in (directory / "_spark_metadata").walk()
        if (match := _SINK_BATCH.fullmatch(entry.location.name))
    )
    # A compact batch contains all the entries of the earlier batches that are still valid.
    start = max((index for index, (_, compact, _) in enumerate(batches) if compact), default=0)
    actions = {}
    for batch in (locate(uri) for *_, uri in batches[start:]):
        version, *lines = batch.read().to_pybytes().splitlines() or [b""]
        if version != b"v1":
            raise InputError(
                f"the streaming sink log {batch} does not start with the version v1; "
                "pass the sink's DataFrame to leanset.spark.reduce"
            )
        for entry in (_decode_record(line, _SinkEntry, batch) for line in lines):
            actions[unquote(entry.path.rpartition("/")[2])] = entry.action
    return {name for name, action in actions.items() if action == "add"}


def _decode_record(data: bytes, cls: type[Record], origin: Location) -> Record:
    try:
        return msgspec.json.decode(data, type=cls)
    except msgspec.DecodeError as error:
        raise InputError(
            f"the commit log {origin} is invalid ({error}); run again after its writer has finished"
        ) from error
