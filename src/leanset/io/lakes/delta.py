"""Delta tables. `deltalake` reads the log and the deletion vectors, and Arrow the data files."""

import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from deltalake.table import SUPPORTED_READER_FEATURES

from leanset.arrays import Codes
from leanset.errors import InputError, StorageError
from leanset.io.columns import conform
from leanset.io.files import InputFile, Snapshot
from leanset.io.formats.parquet import read_parquet
from leanset.io.lakes.base import BATCH_ROWS, FIELD_ID_KEY, digest, locate_uri
from leanset.io.lakes.projection import Projection
from leanset.objects import Location, S3Location, locate
from leanset.objects.s3_client import client, faults
from leanset.objects.s3_requests import request

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_FEATURES = {*SUPPORTED_READER_FEATURES, "columnMapping", "deletionVectors", "vacuumProtocolCheck"}
_PHYSICAL_NAME, _COLUMN_ID = b"delta.columnMapping.physicalName", b"delta.columnMapping.id"


class Delta:
    def __init__(self, folder: Location, version: int | None = None) -> None:
        try:
            self._load(folder, DeltaTable(folder.real_uri, version, _storage_options(folder)))
        except DeltaError as error:
            cause = " ".join(re.sub(r"\x1b\[[\d;]*m", "", str(error)).split())[:300]
            raise InputError(f"deltalake cannot read the table {folder}: {cause}") from error
        except OSError as error:
            # Its message may quote the endpoint and the access key.
            raise StorageError(
                f"cannot read the log of the Delta table {folder}; check that it may be read"
            ) from error

    def _load(self, folder: Location, table: DeltaTable) -> None:
        features = set(table.protocol().reader_features or ())
        if unknown := sorted(features - _FEATURES):
            raise InputError(
                f"the Delta table {folder} uses {', '.join(unknown)}, which deltalake cannot read; "
                "pass its DataFrame to leanset.spark.reduce"
            )
        metadata = table.metadata()
        self._mapping = metadata.configuration.get("delta.columnMapping.mode", "none")
        self._declared = pa.schema(table.schema().to_arrow())
        self.schema = pa.schema(map(_strip_metadata, self._declared))
        self._deleted = _deleted_rows(table) if "deletionVectors" in features else {}
        snapshot = Snapshot("delta", folder.uri, str(metadata.id), table.version())
        columns = digest(table.schema().to_json())
        actions = pa.table(table.get_add_actions(flatten=True))
        partitions = {name: _partition_values(actions, name) for name in metadata.partition_columns}
        self.files = []
        paths, sizes = actions["path"].to_pylist(), actions["size_bytes"].to_pylist()
        for row, (path, size) in enumerate(zip(paths, sizes, strict=True)):
            absolute = re.match(r"\w+:/|/", path)
            file = locate_uri(unquote(path)) if absolute else folder / unquote(path)
            deleted = self._deleted.get(file.real_uri, np.zeros(0, np.uint8)).tobytes()
            partition = tuple((name, values[row]) for name, values in partitions.items())
            version = digest(size, columns, deleted)
            self.files.append(InputFile(file.uri, size, version, partition, snapshot))
        if self._deleted.keys() - {locate(file.uri).real_uri for file in self.files}:
            raise InputError(
                f"the deletionVectors of the Delta table {folder} name files that its log does "
                "not; pass its DataFrame to leanset.spark.reduce"
            )

    def is_plain(self, file: InputFile, stored: pa.Schema) -> bool:
        data_fields = [field for field in self.schema if field.name not in dict(file.partition)]
        return (
            self._mapping == "none"
            and locate(file.uri).real_uri not in self._deleted
            and _get_field_paths(pa.struct(stored)) <= _get_field_paths(pa.struct(data_fields))
        )

    def live_rows(self, file: InputFile) -> Iterator[pa.Table]:
        location, start = locate(file.uri), 0
        deleted = np.unpackbits(self._deleted.get(location.real_uri, np.zeros(0, np.uint8)))
        partition = dict(file.partition)
        data_schema = pa.schema(field for field in self._declared if field.name not in partition)
        projection = Projection(self._get_stored_name, lambda _field: None)
        with location.open() as stream:
            for table in read_parquet(stream, "us", BATCH_ROWS).tables:
                gone = deleted[start : start + len(table)]
                start += len(table)
                live = np.pad(gone, (0, len(table) - len(gone))) == 0
                table = projection.project_table(table, data_schema)
                for name, value in partition.items():
                    table = table.append_column(name, pa.repeat(value, len(table)))
                yield conform(table, self.schema).filter(live)

    def _get_stored_name(self, field: pa.Field, stored: pa.StructType) -> str | None:
        """Resolve `field` by ID, physical name or name. Delta's names are case-insensitive."""
        if self._mapping == "id":
            names = {(child.metadata or {}).get(FIELD_ID_KEY): child.name for child in stored}
            if names.keys() == {None}:
                raise InputError(
                    "it has no Parquet field IDs, which delta.columnMapping.mode=id requires; "
                    "rewrite it through the table"
                )
            return names.get(field.metadata[_COLUMN_ID])
        name = field.metadata[_PHYSICAL_NAME].decode() if self._mapping == "name" else field.name
        return next((child.name for child in stored if child.name.lower() == name.lower()), None)


def _get_field_paths(dtype: pa.DataType) -> set[tuple[str, ...]]:
    """Return the path of each struct field in `dtype`, at any depth."""
    if pa.types.is_map(dtype):
        return _get_field_paths(pa.struct({"key": dtype.key_type, "value": dtype.item_type}))
    if pa.types.is_struct(dtype):
        return {(f.name, *path) for f in dtype for path in [(), *_get_field_paths(f.type)]}
    return _get_field_paths(dtype.value_type) if pa.types.is_nested(dtype) else set()


def _strip_metadata(field: pa.Field) -> pa.Field:
    """Return `field` without Delta's metadata, at any depth."""
    dtype = field.type
    if pa.types.is_struct(dtype):
        dtype = pa.struct([_strip_metadata(child) for child in dtype])
    elif pa.types.is_map(dtype):
        dtype = pa.map_(_strip_metadata(dtype.key_field), _strip_metadata(dtype.item_field))
    elif pa.types.is_list(dtype):
        dtype = pa.list_(_strip_metadata(dtype.value_field))
    return pa.field(field.name, dtype, field.nullable)


def _partition_values(actions: pa.Table, name: str) -> list[str | None]:
    if not len(actions):
        return []
    if f"partition.{name}" not in actions.column_names:
        raise InputError(f"the Delta log gives no values for the partition column {name!r}")
    return list(actions[f"partition.{name}"].cast(pa.string()).to_pylist())


def _deleted_rows(table: DeltaTable) -> dict[str, Codes]:
    """By the real address of each file that has a deletion vector, a bit for each deleted row."""
    deleted = {}
    for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
        for path, live in zip(batch["filepath"], batch["selection_vector"], strict=True):
            bits = np.packbits(~live.values.to_numpy(zero_copy_only=False))
            deleted[locate_uri(unquote(path.as_py())).real_uri] = bits
    return deleted


def _storage_options(folder: Location) -> dict[str, str] | None:
    """The endpoint and the keys that boto3 uses, so that both libraries see the same bucket."""
    if not isinstance(folder, S3Location):
        return None
    import boto3

    with faults("read", folder.uri):
        found = boto3.Session().get_credentials()
        keys = found.get_frozen_credentials() if found else None
        endpoint, region = client().meta.endpoint_url, client().meta.region_name
        if endpoint.endswith(".amazonaws.com") and re.match(r"https://s3[.-]", endpoint):
            # boto3 follows a bucket to its region, and deltalake does not.
            get_region = partial(_get_bucket_region, folder.bucket)
            endpoint, region = "", request("read", folder.uri, get_region)
    options = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ALLOW_HTTP": str(endpoint.startswith("http://")).lower(),
        "AWS_REGION": region,
        "AWS_ACCESS_KEY_ID": keys and keys.access_key,
        "AWS_SECRET_ACCESS_KEY": keys and keys.secret_key,
        "AWS_SESSION_TOKEN": keys and keys.token,
    }
    return {name: value for name, value in options.items() if value}


def _get_bucket_region(bucket: str, s3: "S3Client") -> str:
    """HeadBucket returns 403 under a prefix-scoped grant, but its response names the region."""
    from botocore.exceptions import ClientError

    try:
        return s3.head_bucket(Bucket=bucket)["BucketRegion"]
    except ClientError as error:
        headers = error.response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
        if region := headers.get("x-amz-bucket-region"):
            return str(region)
        raise
