"""LIBSVM files. They are staged sparse; all files together decide whether to spread them out."""

import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from leanset.errors import InputError
from leanset.io.formats.base import Contents
from leanset.io.formats.text import TextFile

MAX_SPREAD = 1000
VECTOR = pa.field("features", pa.map_(pa.int32(), pa.float64()))
_PREFIX = "feature_"


def read_libsvm(file: TextFile) -> Contents:
    queries = [("qid", pa.int64())] if " qid:" in file.sample() else []
    schema = pa.schema([("label", pa.float64()), *queries, VECTOR])
    return Contents(schema, _tables(file, schema), vectors=True)


def _tables(file: TextFile, schema: pa.Schema) -> Iterator[pa.Table]:
    from sklearn.datasets import load_svmlight_file

    for block in file.blocks():
        try:
            matrix, labels, queries = load_svmlight_file(
                io.BytesIO(block), zero_based=True, query_id=True
            )
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"a line is not of the form 'label index:value ...' ({error}); mend it"
            ) from error
        vectors = pa.MapArray.from_arrays(
            matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data
        )
        columns = {"label": labels, "qid": queries, VECTOR.name: vectors}
        yield pa.table([columns[name] for name in schema.names], schema=schema)


def entries(vectors: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, index and value of each entry."""
    offsets = vectors.offsets.to_numpy()
    span = slice(offsets[0], offsets[-1])
    rows = np.repeat(np.arange(len(vectors)), np.diff(offsets))
    return rows, vectors.keys.to_numpy()[span], vectors.items.to_numpy()[span]


def spread_fields(lowest: int, highest: int) -> list[pa.Field]:
    indices = range(min(lowest, 1), highest + 1)
    return [pa.field(f"{_PREFIX}{index}", pa.float64()) for index in indices]


def spread(table: pa.Table, names: list[str]) -> pa.Table:
    """The table with those of `names` that are features as columns. An absent entry is zero."""
    indices = {
        name: int(index) for name in names if (index := name.removeprefix(_PREFIX)).isdecimal()
    }
    rows, keys, values = entries(table[VECTOR.name].combine_chunks())
    dense = np.zeros((max([keys.max(initial=0), *indices.values()]) + 1, len(table)))
    dense[keys, rows] = values
    others = {name: table[name] for name in table.column_names if name != VECTOR.name}
    return pa.table(others | {name: dense[index] for name, index in indices.items()})
