"""Values in Delta and Iceberg data files that differ from the table's current schema."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from botocore.exceptions import ClientError
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.types import LongType

from leanset.errors import InputError
from leanset.io.lakes import delta
from tests.io.inputs import read, save
from tests.io.lakes import IcebergLake


def declare_field(name, dtype, field_id=0, physical_name=""):
    mapping = {
        "delta.columnMapping.id": field_id,
        "delta.columnMapping.physicalName": physical_name,
    }
    return {"name": name, "type": dtype, "nullable": True, "metadata": mapping if field_id else {}}


def declare_struct(*fields):
    return {"type": "struct", "fields": fields}


def write_delta_table(directory, fields, rows, mode="none", partition=None):
    """Write a table of one file. `partition` maps logical names to (physical name, value)."""
    partition, path = partition or {}, directory / "0.parquet"
    pq.write_table(rows, path, store_schema=False)
    metadata = {
        "id": str(directory),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(declare_struct(*fields)),
        "partitionColumns": list(partition),
        "configuration": {"delta.columnMapping.mode": mode},
    }
    add = {"path": path.name, "size": path.stat().st_size, "modificationTime": 0}
    actions = [
        {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}},
        {"metaData": metadata},
        {"add": add | {"partitionValues": dict(partition.values()), "dataChange": True}},
    ]
    save(directory / f"_delta_log/{0:020}.json", "\n".join(map(json.dumps, actions)))


def build_field(name, dtype, field_id):
    return pa.field(name, dtype, metadata={"PARQUET:field_id": str(field_id)})


def test_delta_id_mode_resolves_fields_inside_lists(tmp_path):
    item = declare_struct(declare_field("x", "long", 2, "c2"), declare_field("y", "long", 3, "c3"))
    items = {"type": "array", "elementType": item, "containsNull": True}
    stored = pa.struct([build_field("c2", pa.int64(), 3), build_field("c3", pa.int64(), 2)])
    schema = pa.schema([build_field("old", pa.list_(stored), 1)])
    rows = pa.table({"old": [[{"c2": 30, "c3": 20}, None], None, []]}, schema)
    write_delta_table(tmp_path, [declare_field("items", items, 1, "c1")], rows, "id")
    assert read(tmp_path)["items"].to_pylist() == [[{"x": 20, "y": 30}, None], None, []]


def test_delta_id_mode_rejects_a_file_without_field_ids(tmp_path):
    write_delta_table(tmp_path, [declare_field("x", "long", 1, "x")], pa.table({"x": [1]}), "id")
    with pytest.raises(InputError, match="no Parquet field IDs"):
        read(tmp_path)


def test_delta_partition_values_come_from_the_log_and_names_ignore_case(tmp_path):
    point = declare_struct(declare_field("x", "long"))
    fields = [declare_field("day", "string"), declare_field("point", point)]
    rows = pa.table({"day": ["stale"], "Point": [{"X": 4}]})
    write_delta_table(tmp_path, fields, rows, partition={"day": ("day", "current")})
    assert read(tmp_path).to_pylist() == [{"day": "current", "point": {"x": 4}}]


def test_delta_partition_column_may_take_the_physical_name_of_another_column(tmp_path):
    fields = [declare_field("a", "string", 1, "b"), declare_field("b", "string", 2, "c")]
    write_delta_table(tmp_path, fields, pa.table({"b": ["file"]}), "name", {"b": ("c", "log")})
    assert read(tmp_path).to_pylist() == [{"a": "file", "b": "log"}]


def test_bucket_region_is_taken_from_a_403_response():
    def head_bucket(Bucket):
        headers = {"x-amz-bucket-region": "ap-south-1"} if Bucket == "scoped" else {}
        response = {"ResponseMetadata": {"HTTPStatusCode": 403, "HTTPHeaders": headers}}
        raise ClientError(response, "HeadBucket")

    s3 = SimpleNamespace(head_bucket=head_bucket)
    assert delta._get_bucket_region("scoped", s3) == "ap-south-1"
    with pytest.raises(ClientError):
        delta._get_bucket_region("other", s3)


def test_iceberg_migrated_file_keeps_int96_times_and_null_containers(tmp_path):
    item = pa.struct({"price": pa.int64()})
    rows = pa.table(
        {
            "until": pa.array([datetime(year, 12, 31, tzinfo=UTC) for year in (9999, 1, 2024)]),
            "items": pa.array([None, [], [{"price": 1}, None]], pa.list_(item)),
            "prices": pa.array([[("a", {"price": 2})], None, []], pa.map_(pa.string(), item)),
        }
    )
    path = tmp_path / "0.parquet"
    with InMemoryCatalog("test") as catalog:
        catalog.create_namespace("test")
        table = catalog.create_table("test.rows", rows.schema, str(tmp_path))
        pq.write_table(rows, path)
        table.add_files([str(path)])
    pq.write_table(rows, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(table.metadata_location).to_pylist() == rows.to_pylist()


def test_iceberg_nested_renames_promotions_and_defaults_apply_with_deletes(tmp_path, monkeypatch):
    monkeypatch.setattr("leanset.io.lakes.iceberg.BATCH_ROWS", 2)
    points = pa.array(
        [{"x": n, "y": -n} for n in range(5)], pa.struct({"x": "int32", "y": "int32"})
    )
    lake = IcebergLake(tmp_path, pa.table({"id": range(5), "day": [1] * 5, "point": points}))
    lake.mark_deleted([1, 2, 4])
    with lake.table.update_schema() as schema:
        schema.delete_column("point.x")
        schema.update_column("point.y", LongType())
        schema.add_column("rank", LongType(), default_value=7)
    with lake.table.update_schema() as schema:
        schema.rename_column("point.y", "x")
    lake.catalog.close()
    expected = [{"id": n, "day": 1, "point": {"x": -n}, "rank": 7} for n in (0, 3)]
    assert read(lake.table.metadata_location).to_pylist() == expected


def test_iceberg_identity_partition_supplies_a_column_that_the_file_lacks(tmp_path):
    lake = IcebergLake(tmp_path, pa.table({"id": [0], "day": [datetime(2024, 1, 31).date()]}))
    lake.catalog.close()
    (path,) = tmp_path.glob("data/*/*.parquet")
    pq.write_table(pq.ParquetFile(path).read(["id"]), path)
    assert read(tmp_path)["day"].cast("string").to_pylist() == ["2024-01-31"]
