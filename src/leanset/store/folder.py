"""One run's folder. Each file in it is written once, so a finished run never changes."""

import hashlib
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import structs

from leanset.allocation import uniform_sample
from leanset.arrays import Floats, Ints, Mask
from leanset.encoding.keys import file_and_row, row_ids
from leanset.engines.scratch import MemoryScratch, Scratch
from leanset.errors import MissingObject, StorageError
from leanset.io.columns import take_rows
from leanset.io.writing import from_parquet, to_parquet
from leanset.objects import Location, MemoryLocation, locate
from leanset.store.records import (
    DataFile,
    Headline,
    Manifest,
    Outcome,
    Record,
    Request,
    State,
    TableName,
    decode,
    encode,
)

REQUEST, MANIFEST, EVALUATION = "request.json", "manifest.json", "evaluation.json"
REPORT, MODEL, OUTCOME = "report.html", "model.zip", "outcome.json"
SHARED = "shared"
"""The store's folder for the files of pruned runs that later runs still use."""


class SourceRows(NamedTuple):
    """Untouched rows of the input, with their ids and their training weights, if any."""

    table: pa.Table
    ids: Ints
    weights: Floats | None = None

    def take(self, rows: Ints | Mask) -> "SourceRows":
        if rows.dtype == bool:
            return self if rows.all() else self.take(np.flatnonzero(rows))
        weights = None if self.weights is None else self.weights[rows]
        return SourceRows(take_rows(self.table, rows), self.ids[rows], weights)

    def at_most(self, size: int, rng: np.random.Generator) -> "SourceRows":
        return self.take(uniform_sample(len(self.ids), size, rng))

    @staticmethod
    def join(parts: list["SourceRows"]) -> "SourceRows":
        weights = [part.weights for part in parts if part.weights is not None]
        return SourceRows(
            pa.concat_tables(part.table for part in parts),
            np.concatenate([part.ids for part in parts]),
            np.concatenate(weights) if weights else None,
        )


@dataclass(frozen=True)
class RunFolder:
    id: str
    location: Location
    durable: bool = True

    @property
    def scratch(self) -> Scratch:
        return Scratch(self.location / "scratch", self.durable)

    def has(self, name: str) -> bool:
        return (self.location / name).exists()

    def put(self, name: str, record: object) -> None:
        self.put_bytes(name, encode(record))

    def put_bytes(self, name: str, data: bytes | pa.Buffer) -> str:
        """Write unless an earlier attempt has, and return the SHA-256 of what is stored."""
        target = self.location / name
        stored = data if target.create(data, durable=self.durable) else target.read()
        return hashlib.sha256(stored).hexdigest()

    def get(self, name: str, kind: type[Record]) -> Record:
        return decode((self.location / name).read(), kind, self.location / name)

    def find(self, name: str, kind: type[Record]) -> Record | None:
        try:
            return self.get(name, kind)
        except MissingObject:
            return None

    def get_bytes(self, name: str, sha256: str) -> pa.Buffer:
        data = (self.location / name).read()
        if hashlib.sha256(data).hexdigest() != sha256:
            raise StorageError(
                f"{self.location / name} is damaged (its checksum differs): restore it, "
                "roll back with `leanset runs`, or run again with --full"
            )
        return data

    def request(self) -> Request | None:
        return self.find(REQUEST, Request)

    def manifest(self) -> Manifest:
        return self.get(MANIFEST, Manifest)

    def headline(self) -> Headline | None:
        return self.find(EVALUATION, Headline)

    def outcome(self) -> Outcome | None:
        return self.find(OUTCOME, Outcome)

    def end(self, state: State) -> None:
        """Record how the run ended, unless that is known, and drop its scratch."""
        if not self.has(OUTCOME):
            self.put(OUTCOME, Outcome(state=state, ended_at=datetime.now(UTC)))
        self.scratch.location.purge()

    def put_rows(self, table: TableName, number: int, rows: SourceRows) -> DataFile:
        name = f"part-{number:05d}.parquet"
        files, numbers = file_and_row(rows.ids)
        ids = {"file": files.astype(np.int32), "row": numbers}
        weights = {} if rows.weights is None else {"weight": rows.weights}
        rows_path, ids_path = paths(table, name)
        return DataFile(
            name,
            len(rows.ids),
            self.put_bytes(rows_path, to_parquet(rows.table)),
            self.put_bytes(ids_path, to_parquet(pa.table(ids | weights))),
        )

    def copy_files(
        self, table: TableName, number: int, source: "RunFolder", files: list[DataFile]
    ) -> list[DataFile]:
        """Take over, as they are, some files that another run of the store holds itself."""
        copies = [
            structs.replace(file, name=f"part-{number:05d}-{place:02d}.parquet")
            for place, file in enumerate(files)
        ]
        for file, copy in zip(files, copies, strict=True):
            for old, new in zip(paths(table, file.name), paths(table, copy.name), strict=True):
                (self.location / new).copy_from(source.location / old)
        return copies

    def ids(self, table: TableName, file: DataFile) -> pa.Table:
        """The columns `file` (an `Input.number`), `row` and, if rows are weighted, `weight`."""
        return from_parquet(self._read(file, paths(table, file.name)[1], file.ids_sha256))

    def rows(
        self, table: TableName, files: list[DataFile], columns: list[str] | None = None
    ) -> SourceRows:
        """The rows of some of a table's files, checked against their checksums."""

        def read(file: DataFile) -> SourceRows:
            ids, data = (
                self.ids(table, file),
                self._read(file, paths(table, file.name)[0], file.sha256),
            )
            weights = ids["weight"].to_numpy() if "weight" in ids.column_names else None
            return SourceRows(from_parquet(data, columns), packed_ids(ids), weights)

        return SourceRows.join([read(file) for file in files])

    def verify_checksums(self, table: TableName, file: DataFile) -> None:
        """Raise `StorageError` if the rows or the row ids of `file` are damaged or missing."""
        for path, sha256 in zip(
            paths(table, file.name), (file.sha256, file.ids_sha256), strict=True
        ):
            self._read(file, path, sha256)

    def _read(self, file: DataFile, path: str, sha256: str) -> pa.Buffer:
        if file.run is None:
            return self.get_bytes(path, sha256)
        store = locate(self.location.uri.rsplit("/", 2)[0])
        try:
            return RunFolder(file.run, store / "runs" / file.run).get_bytes(path, sha256)
        except MissingObject:
            return RunFolder(file.run, store / SHARED / file.run).get_bytes(path, sha256)


@dataclass(frozen=True)
class MemoryFolder(RunFolder):
    """The folder of a run on a table in memory."""

    id: str = ""
    location: Location = field(default_factory=MemoryLocation)
    durable: bool = False

    @cached_property
    def scratch(self) -> Scratch:
        return MemoryScratch(self.location / "scratch", self.durable)


def paths(table: TableName, name: str) -> tuple[str, str]:
    """Where in a run a data file's rows and their ids are. `subset/` has all that is published."""
    folder = "subset" if table == "recent" else table
    return f"{folder}/{name}", f"{folder}-ids/{name}"


def packed_ids(ids: pa.Table) -> Ints:
    return row_ids(ids["file"].to_numpy(), ids["row"].to_numpy())
