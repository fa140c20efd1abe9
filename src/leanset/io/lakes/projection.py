"""Projection of a data file's columns onto the current schema of its table, at any depth."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from leanset.io.nested import replace_values


@dataclass(frozen=True)
class Projection:
    """The table format's rules for resolving a declared field in one data file."""

    get_stored_name: Callable[[pa.Field, pa.StructType], str | None]
    """Return the name of the declared field among the fields of the stored struct, if any."""
    get_default: Callable[[pa.Field], object]
    """Return the value of a declared field that is not stored."""

    def project_table(self, table: pa.Table, schema: pa.Schema) -> pa.Table:
        """Return the rows of `table` with the names and types of `schema`."""
        dtype = pa.struct(schema)
        structs = (self._project(batch.to_struct_array(), dtype) for batch in table.to_batches())
        return pa.Table.from_batches(map(pa.RecordBatch.from_struct_array, structs), schema)

    def _project(self, array: pa.Array, dtype: pa.DataType) -> pa.Array:
        if pa.types.is_null(array.type):
            return pa.nulls(len(array), dtype)
        if pa.types.is_struct(dtype) and pa.types.is_struct(array.type):
            children = [self._project_field(array, field) for field in dtype]
            return pa.StructArray.from_arrays(children, fields=list(dtype), mask=array.is_null())
        if pa.types.is_map(dtype) and pa.types.is_map(array.type):
            fields = [dtype.key_field, dtype.item_field]
            children = [self._project(array.values.field(i), fields[i].type) for i in range(2)]
            return replace_values(array, pa.StructArray.from_arrays(children, fields=fields), dtype)
        if pa.types.is_list(dtype) or pa.types.is_large_list(dtype):
            build_list_type = pa.list_ if pa.types.is_list(dtype) else pa.large_list
            array = array.cast(build_list_type(array.type.value_field))
            return replace_values(array, self._project(array.values, dtype.value_type), dtype)
        # A table whose timestamps are microseconds may have registered files with nanoseconds.
        return array.cast(dtype, safe=getattr(array.type, "unit", None) != "ns")

    def _project_field(self, struct: pa.StructArray, field: pa.Field) -> pa.Array:
        if (name := self.get_stored_name(field, struct.type)) in struct.type.names:
            return self._project(struct.field(name), field.type)
        if (default := self.get_default(field)) is None:
            return pa.nulls(len(struct), field.type)
        return self._project(pa.repeat(default, len(struct)), field.type)
