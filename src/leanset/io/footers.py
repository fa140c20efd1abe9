"""What a Parquet footer tells pandas and Spark, kept true of the rows and columns written."""

import json
import re
from typing import Any

import pyarrow as pa

_PANDAS, _SPARK = b"pandas", b"org.apache.spark.sql.parquet.row.metadata"
_INT96 = b"leanset.int96"
HUGGING_FACE_KEY = b"huggingface"


def mark_int96(schema: pa.Schema) -> pa.Schema:
    """Note that the times were INT96. Spark refuses the nanoseconds that Arrow makes of them."""
    return schema.with_metadata({**(schema.metadata or {}), _INT96: b"1"})


def wants_int96(schema: pa.Schema) -> bool:
    """Whether to write times as they came. INT96 has no zone, and is read as nanoseconds."""
    if _INT96 not in (schema.metadata or {}):
        return False
    return set(re.findall(r"timestamp\[(.*?)\]", " ".join(map(str, schema.types)))) == {"ns"}


def subset_metadata(schemas: list[pa.Schema], unified: pa.Schema) -> dict[bytes, bytes] | None:
    """The first file's metadata, as far as it is true of a subset with the unified columns."""
    if not schemas:
        return None
    first = schemas[0]
    metadata = dict(first.metadata or {}) if first.equals(unified) else {}
    if HUGGING_FACE_KEY in (first.metadata or {}):
        metadata[HUGGING_FACE_KEY] = first.metadata[HUGGING_FACE_KEY]
    if any(_INT96 in (schema.metadata or {}) for schema in schemas):
        metadata[_INT96] = b"1"
    try:
        pandas = json.loads(first.metadata[_PANDAS])
        changed = {f.name for f in first if _values(f.type) != _values(unified.field(f.name).type)}
        # A RangeIndex is stored as its bounds, which describe the whole file.
        pandas["index_columns"] = [
            name for name in pandas["index_columns"] if isinstance(name, str)
        ]
        for column in pandas["columns"]:
            if column.get("field_name") in changed:
                column.update(pandas_type="object", numpy_type="object", metadata=None)
        metadata[_PANDAS] = json.dumps(pandas).encode()
    except (KeyError, TypeError, ValueError):
        metadata.pop(_PANDAS, None)
    return metadata or None


def without_absent_columns(schema: pa.Schema) -> pa.Schema:
    """The schema, with pandas' and Spark's own copies of it cut down to the columns that it has."""
    metadata = dict(schema.metadata or {})
    for key, cut in ((_PANDAS, _cut_pandas), (_SPARK, _cut_spark)):
        try:
            metadata[key] = json.dumps(cut(json.loads(metadata[key]), schema.names)).encode()
        except (KeyError, TypeError, ValueError):
            metadata.pop(key, None)
    return schema.with_metadata(metadata) if metadata else schema.remove_metadata()


def _cut_pandas(pandas: dict[str, Any], names: list[str]) -> dict[str, Any]:
    present = set(names)
    return pandas | {
        "columns": [column for column in pandas["columns"] if column["field_name"] in present],
        "index_columns": [
            i for i in pandas["index_columns"] if isinstance(i, dict) or i in present
        ],
    }


def _cut_spark(spark: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Spark reads only the columns that its copy lists, so one that lacks any is a `KeyError`."""
    fields = {field["name"]: field for field in spark["fields"]}
    return spark | {"fields": [fields[name] for name in names]}


def _values(type_: pa.DataType) -> object:
    """The type, without the width of a dictionary's indices."""
    return (type_.value_type, type_.ordered) if pa.types.is_dictionary(type_) else type_
