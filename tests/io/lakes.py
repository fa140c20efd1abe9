"""Delta and Iceberg tables to test with, behind one interface."""

import base64
import io
import json
import struct
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.io import FileIO, InputFile, OutputFile
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyroaring import BitMap64

from leanset.objects import locate

_BASE85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def positions(uri, ids):
    found = pq.read_table(pa.BufferReader(locate(uri).read()))["id"].to_pylist()
    return [row for row, id_ in enumerate(found) if id_ in ids]


class DeltaLake:
    """Partitioned by `day`. Rows are known by `id`."""

    def __init__(self, uri, rows, **configuration):
        self.uri = str(uri)
        self.options = {"AWS_ALLOW_HTTP": "true"} if self.uri.startswith("s3:") else None
        self.append(rows, configuration=configuration or None)

    @property
    def table(self):
        return DeltaTable(self.uri, storage_options=self.options)

    @property
    def snapshot(self):
        return self.table.version()

    def append(self, rows, **more):
        options = {"mode": "append", "partition_by": "day", "storage_options": self.options}
        write_deltalake(self.uri, rows, **options, **more)

    def rewrite_without(self, ids):
        self.table.delete(f"id in ({', '.join(map(str, ids))})")

    def mark_deleted(self, ids):
        """Deletion vectors, as the Delta protocol lays them out. A file gets one only once."""
        features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
        actions = [{"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}]
        for file in pa.table(self.table.get_add_actions(flatten=True)).to_pylist():
            if rows := positions(f"{self.uri}/{file['path']}", ids):
                bitmap = struct.pack("<I", 1681511377) + BitMap64(rows).serialize()
                text = base64.b85encode(bitmap, pad=True).decode()
                vector = {
                    "storageType": "i",
                    "pathOrInlineDv": text.translate(str.maketrans(_BASE85, _Z85)),
                    "sizeInBytes": len(bitmap),
                    "cardinality": len(rows),
                }
                old = {"path": file["path"], "dataChange": True}
                new = old | {
                    "partitionValues": {"day": str(file["partition.day"])},
                    "size": file["size_bytes"],
                    "modificationTime": 0,
                    "stats": json.dumps({"numRecords": file["num_records"]}),
                    "deletionVector": vector,
                }
                actions += [{"remove": old}, {"add": new}]
        self.commit(actions)

    def compact(self):
        self.table.optimize.compact()

    def commit(self, actions):
        log = locate(self.uri) / f"_delta_log/{self.snapshot + 1:020}.json"
        log.create("\n".join(map(json.dumps, actions)).encode())


class IcebergLake:
    """Partitioned by `day`. Rows are known by `id`. Each commit updates `version-hint.text`."""

    def __init__(self, uri, rows):
        self.uri = str(uri)
        self.catalog = InMemoryCatalog("test", **{"py-io-impl": f"{__name__}.Files"})
        self.catalog.create_namespace("test")
        self.table = self.catalog.create_table("test.rows", rows.schema, self.uri)
        with self.table.update_spec() as spec:
            spec.add_identity("day")
        self.append(rows)

    @property
    def snapshot(self):
        return self.table.metadata.current_snapshot_id

    def append(self, rows):
        self.table.append(rows)
        self.write_version_hint()

    def write_version_hint(self):
        with (locate(self.uri) / "metadata/version-hint.text").writer() as file:
            file.write(locate(self.table.metadata_location).name.encode())

    def rewrite_without(self, ids):
        self.table.delete(f"id in ({', '.join(map(str, ids))})")
        self.write_version_hint()

    def mark_deleted(self, ids, content=DataFileContent.POSITION_DELETES):
        """Delete files, which pyiceberg reads but does not write."""
        tasks = list(self.table.scan().plan_files())
        with self.table.transaction() as change, change.update_snapshot().fast_append() as append:
            for task in tasks:
                if rows := positions(task.file.file_path, ids):
                    place, sink = locate(self.uri) / f"data/{uuid.uuid4()}.parquet", io.BytesIO()
                    paths = [task.file.file_path] * len(rows)
                    pq.write_table(pa.table({"file_path": paths, "pos": rows}), sink)
                    place.create(sink.getvalue())
                    deletes = DataFile.from_args(
                        content=content,
                        file_path=place.uri,
                        file_format=FileFormat.PARQUET,
                        partition=task.file.partition,
                        record_count=len(rows),
                        file_size_in_bytes=sink.tell(),
                    )
                    deletes.spec_id = task.file.spec_id
                    append.append_data_file(deletes)
        self.write_version_hint()

    def compact(self):
        self.table.overwrite(self.table.scan().to_arrow())
        self.write_version_hint()


class Files(FileIO):
    """pyiceberg's writes go through leanset's locations, which reach only the test's server."""

    def new_input(self, location):
        return _File(location)

    new_output = new_input

    def delete(self, location):
        locate(getattr(location, "location", location)).delete()


class _File(InputFile, OutputFile):
    def __len__(self):
        return locate(self.location).stat().size

    def exists(self):
        return locate(self.location).exists()

    def open(self, seekable=True):
        return pa.BufferReader(locate(self.location).read())

    def create(self, overwrite=False):
        return _Upload(locate(self.location))

    def to_input_file(self):
        return self


class _Upload(io.BytesIO):
    def __init__(self, location):
        super().__init__()
        self.location = location

    def close(self):
        if not self.closed:
            self.location.create(self.getvalue())
        super().close()
