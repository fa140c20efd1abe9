"""Access to the children of struct, list and map arrays that preserves their null entries."""

from collections.abc import Callable

import pyarrow as pa


def map_leaves(array: pa.Array, transform: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Apply `transform` to each leaf of `array`, depth first. It must preserve type and length."""
    if pa.types.is_struct(array.type):
        children = [map_leaves(array.field(i), transform) for i in range(array.type.num_fields)]
        return pa.StructArray.from_arrays(children, fields=list(array.type), mask=array.is_null())
    if pa.types.is_nested(array.type):
        return replace_values(array, map_leaves(array.values, transform), array.type)
    return transform(array)


def replace_values(array: pa.Array, values: pa.Array, dtype: pa.DataType) -> pa.Array:
    """Return the lists or maps of `array` as `dtype`, with `values` instead of `array.values`.

    `dtype` must have the memory layout of `array.type`.
    """
    buffers = array.buffers()[: array.type.num_buffers]
    return pa.Array.from_buffers(dtype, len(array), buffers, offset=array.offset, children=[values])
