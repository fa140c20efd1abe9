"""Iceberg tables. `pyiceberg` reads the metadata and plans the scan, and Arrow reads the files.

`pyiceberg`'s own reader overflows INT96 timestamps and turns null lists of structs into empty ones.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg import io
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.exceptions import ResolveError, ValidationError
from pyiceberg.io.pyarrow import pyarrow_to_schema, schema_to_pyarrow
from pyiceberg.manifest import DataFile, FileFormat
from pyiceberg.schema import index_by_id, index_by_name
from pyiceberg.serializers import NOOP_COMPRESSOR, FromByteStream, GzipCompressor
from pyiceberg.table import StaticTable
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.puffin import PuffinFile
from pyiceberg.transforms import IdentityTransform

from leanset.arrays import Ints
from leanset.errors import InputError, LeansetError
from leanset.io.columns import conform
from leanset.io.files import InputFile, Snapshot
from leanset.io.formats.columnar import read_orc
from leanset.io.formats.parquet import read_parquet
from leanset.io.formats.text import native_copy
from leanset.io.lakes.base import BATCH_ROWS, FIELD_ID_KEY, digest, locate_uri
from leanset.io.lakes.projection import Projection
from leanset.objects import Location


class Iceberg:
    def __init__(self, metadata_file: Location) -> None:
        self._place = metadata_file
        with _refusals(metadata_file):
            self._metadata = metadata = _read_metadata(metadata_file)
            table = StaticTable(("",), metadata, metadata_file.uri, _Files(), NoopCatalog(""))
            tasks = table.scan().plan_files()
            self._tasks = {locate_uri(task.file.file_path).uri: task for task in tasks}
            self.schema = schema_to_pyarrow(metadata.schema(), include_field_ids=False)
        self._ids = index_by_name(metadata.schema())
        uuid, columns = str(metadata.table_uuid), digest(str(metadata.schema()), self._ids)
        snapshot = Snapshot("iceberg", metadata_file.uri, uuid, metadata.current_snapshot_id)
        self.files = []
        for uri, task in self._tasks.items():
            size, deletes = task.file.file_size_in_bytes, [f.file_path for f in task.delete_files]
            version = digest(size, columns, sorted(deletes))
            self.files.append(InputFile(uri, size, version, snapshot=snapshot))

    def is_plain(self, file: InputFile, stored: pa.Schema) -> bool:
        """Only flat files count: nested fields may have been renamed too."""
        ids = {field.name: _get_field_id(field) for field in stored}
        lists = {name: id_ for name, id_ in self._ids.items() if not name.endswith(".element")}
        return ids == lists and not self._tasks[file.uri].delete_files

    def live_rows(self, file: InputFile) -> Iterator[pa.Table]:
        task, start = self._tasks[file.uri], 0
        declared = schema_to_pyarrow(self._metadata.schema())
        with _refusals(self._place):
            positions = [
                positions
                for delete_file in task.delete_files
                for positions in _read_deleted_positions(delete_file, task.file.file_path)
            ]
            deleted = np.unique(np.concatenate([np.zeros(0, np.int64), *positions]))
            for table in _read_tables(task.file):
                first, last = np.searchsorted(deleted, [start, start + len(table)])
                is_live = np.ones(len(table), bool)
                is_live[deleted[first:last] - start] = False
                start += len(table)
                projection = self._build_projection(task.file, table.schema)
                rows = projection.project_table(table, declared)
                yield conform(rows, self.schema).filter(is_live)

    def _build_projection(self, file: DataFile, stored: pa.Schema) -> Projection:
        """Resolve a field by ID, else from an identity partition, else by its initial default."""
        metadata = self._metadata
        file_schema = pyarrow_to_schema(
            stored, metadata.name_mapping(), metadata.format_version < 3, metadata.format_version
        )
        names = {field_id: field.name for field_id, field in index_by_id(file_schema).items()}
        partition = {
            field.source_id: file.partition[index]
            for index, field in enumerate(metadata.specs()[file.spec_id].fields)
            if isinstance(field.transform, IdentityTransform)
        }

        def get_default(field: pa.Field) -> pa.Scalar | None:
            field_id = _get_field_id(field)
            value = partition.get(field_id, metadata.schema().find_field(field_id).initial_default)
            return None if value is None else pa.scalar(value, field.type)

        return Projection(lambda field, _stored: names.get(_get_field_id(field)), get_default)


def find_only_snapshot(metadata_files: list[Location]) -> Location | None:
    """Return the only metadata file that has a snapshot, if that is the table's first snapshot."""
    candidate = None
    for file in metadata_files:
        with _refusals(file):
            snapshot = _read_metadata(file).current_snapshot()
        if snapshot is not None:
            if candidate is not None or snapshot.parent_snapshot_id is not None:
                return None
            candidate = file
    return candidate


def _get_field_id(field: pa.Field) -> int:
    return int((field.metadata or {}).get(FIELD_ID_KEY, -1))


def _read_metadata(metadata_file: Location) -> Any:
    is_compressed = metadata_file.name.endswith((".gz.metadata.json", ".metadata.json.gz"))
    compression = GzipCompressor() if is_compressed else NOOP_COMPRESSOR
    return FromByteStream.table_metadata(native_copy(metadata_file.read()), compression=compression)


def _read_tables(file: DataFile) -> Iterator[pa.Table]:
    location = locate_uri(file.file_path)
    if file.file_format == FileFormat.ORC:
        yield from read_orc(location, None).tables
    elif file.file_format == FileFormat.PARQUET:
        with location.open() as stream:
            yield from read_parquet(stream, "us", BATCH_ROWS).tables
    else:
        raise NotImplementedError(f"{file.file_format.name} files are not supported")


def _read_deleted_positions(delete_file: DataFile, data_path: str) -> Iterator[Ints]:
    """Yield the row positions that `delete_file` deletes from the data file at `data_path`."""
    if delete_file.file_format == FileFormat.PUFFIN:
        puffin = PuffinFile(locate_uri(delete_file.file_path).read().to_pybytes())
        for vector in deletion_vectors_from_puffin_file(puffin):
            if vector.referenced_data_file == data_path:
                yield vector.to_vector().to_numpy()
    else:
        for table in _read_tables(delete_file):
            yield table["pos"].filter(pc.equal(table["file_path"], data_path)).to_numpy()


@contextmanager
def _refusals(metadata_file: Location) -> Iterator[None]:
    """pyiceberg's errors name the feature that it lacks, such as equality deletes."""
    try:
        yield
    except LeansetError:
        raise
    except (ValueError, NotImplementedError, EOFError, ResolveError, ValidationError) as error:
        cause = " ".join(re.sub(r":? https?://\S+", "", str(error)).split())[:300]
        raise InputError(
            f"pyiceberg cannot read the table at {metadata_file} ({cause}); "
            "pass its DataFrame to leanset.spark.reduce"
        ) from error


class _File(io.InputFile):  # type: ignore[misc]
    def __len__(self) -> int:
        entry = locate_uri(self.location).stat()
        return entry.size if entry else 0

    def exists(self) -> bool:
        return locate_uri(self.location).exists()

    def open(self, seekable: bool = True) -> Any:
        return native_copy(locate_uri(self.location).read())


class _Files(io.FileIO):  # type: ignore[misc]
    """Reads go through leanset's own locations, with their settings, retries and errors."""

    def new_input(self, location: str) -> io.InputFile:
        return _File(location)

    def new_output(self, location: str) -> NoReturn:
        raise NotImplementedError("leanset never writes to a table")

    def delete(self, location: object) -> NoReturn:
        raise NotImplementedError("leanset never writes to a table")
