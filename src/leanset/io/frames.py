"""The caller's tables, whatever their library, as Arrow; and the caller's own rows back."""

from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series, is_polars_lazyframe

from leanset.arrays import Ints
from leanset.errors import InputError
from leanset.io.columns import take_rows

Frame = Any
"""A pandas, polars or Arrow table or column, a numpy array, a SciPy sparse matrix or a list."""


def to_table(frame: Frame) -> pa.Table:
    """Columns are named by `str(name)`, or by position if they have no names."""
    if isinstance(frame, pa.Table | pa.RecordBatch):
        table = pa.table(frame)
    elif is_pandas_dataframe(frame):
        table = _table([(str(name), to_column(column)) for name, column in frame.items()])
    elif is_polars_lazyframe(frame):
        raise InputError("X is a lazy frame: call .collect() on it first")
    elif nw.dependencies.is_into_dataframe(frame):
        table = nw.from_native(frame, eager_only=True).to_arrow()
    elif _is_sparse(frame):
        matrix = frame.tocsr()
        keys, items = pa.array(matrix.indices), pa.array(matrix.data)
        table = pa.table({"values": pa.MapArray.from_arrays(pa.array(matrix.indptr), keys, items)})
    else:
        table = _table([(str(n), to_column(column)) for n, column in enumerate(_columns(frame))])
    if len(set(table.column_names)) < table.num_columns:
        raise InputError("X has two columns of the same name: rename one")
    return table


def to_column(values: Frame) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if nw.dependencies.is_into_dataframe(values):
        if (table := to_table(values)).num_columns != 1:
            raise InputError(f"one column was expected, not {table.num_columns}: pass a single one")
        return table.column(0)
    if is_pandas_series(values):
        return _from_python(_plain_series(values))
    if nw.dependencies.is_into_series(values):
        return nw.from_native(values, series_only=True).to_arrow()
    array = _as_array(values)
    if array.ndim == 0 or array.size != len(array):
        raise InputError(f"one column was expected, not the shape {array.shape}")
    return _from_python(array.reshape(-1))


def _plain_series(series: Frame) -> Frame:
    if hasattr(series, "sparse"):
        return series.sparse.to_dense()
    # The bins of `pandas.cut` would become structs, which are not scored.
    if hasattr(series, "cat") and hasattr(series.cat.categories, "left"):
        return series.cat.rename_categories(str)
    return series


def _from_python(values: Frame) -> pa.Array | pa.ChunkedArray:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Objects of mixed or foreign types are told apart by how they print.
        printed = np.frompyfunc(str, 1, 1)(np.asarray(values, dtype=object))
        is_null = np.isin(printed, ["None", "nan", "<NA>", "NaT"])
        if isinstance(values, np.ma.MaskedArray):
            is_null |= np.ma.getmaskarray(values)
        return pa.array(printed, mask=is_null)


def take(frame: Frame, rows: Ints) -> Frame:
    """The rows at these positions, as the same type, with index and dtypes intact."""
    if is_pandas_dataframe(frame) or is_pandas_series(frame):
        return frame.iloc[rows]
    if isinstance(frame, pa.Table):
        return take_rows(frame, rows)
    if isinstance(frame, pa.Array | pa.ChunkedArray | pa.RecordBatch):
        return frame.take(rows)
    if _is_sparse(frame):
        return frame.tocsr()[rows].asformat(frame.format)
    if isinstance(frame, list | tuple):
        return type(frame)(frame[row] for row in rows)
    native = nw.dependencies.is_into_dataframe(frame) or nw.dependencies.is_into_series(frame)
    return frame[rows] if native else np.asanyarray(frame)[rows]


def _is_sparse(frame: Frame) -> bool:
    return hasattr(frame, "tocsr")


def _as_array(values: Frame) -> Frame:
    """numpy would turn every number in a list into text if any item were text."""
    if isinstance(values, np.ma.MaskedArray):
        return values
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def _columns(frame: Frame) -> Frame:
    array = _as_array(frame)
    if array.ndim != 2:
        raise InputError(f"X must have rows and columns, not the shape {array.shape}: reshape it")
    return array.T


def _table(columns: list[tuple[str, pa.Array | pa.ChunkedArray]]) -> pa.Table:
    return pa.table([column for _, column in columns], names=[name for name, _ in columns])
