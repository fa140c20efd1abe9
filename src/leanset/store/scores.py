"""The scores table: a line for each input row, in the order of the input."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from leanset.arrays import Ints
from leanset.encoding.keys import file_and_row
from leanset.encoding.values import plain
from leanset.store.folder import RunFolder, SourceRows, packed_ids
from leanset.store.records import DataFile, Input, TableName

_SPLITS = ["unlabelled", "training", "validation", "test", "gap"]


def scores_table(
    inputs: list[Input], label: pa.DataType, scored: SourceRows, ids: Mapping[str, Ints]
) -> pa.Table:
    """`ids` has those of the `kept` rows, and of the rows of any split that is held out."""
    inputs = sorted(inputs, key=lambda file: file.number)
    counts = np.array([file.rows for file in inputs])
    starts, numbers = np.cumsum(counts) - counts, [file.number for file in inputs]

    def lines(some: Ints) -> Ints:
        files, rows = file_and_row(some)
        return np.asarray(starts[np.searchsorted(numbers, files)] + rows)

    newest, kept = np.full(counts.sum(), -1), np.zeros(counts.sum(), bool)
    np.maximum.at(newest, lines(scored.ids), np.arange(len(scored.ids)))
    kept[lines(ids["kept"])] = True
    splits = (newest >= 0).astype(np.int8)
    for name in ids.keys() & _SPLITS:
        splits[lines(ids[name])] = _SPLITS.index(name)
    files = np.repeat(np.arange(len(inputs), dtype=np.int32), counts)
    columns = {
        "file": pa.DictionaryArray.from_arrays(files, [file.uri for file in inputs]),
        "row": np.arange(len(files)) - starts[files],
        "split": pa.DictionaryArray.from_arrays(splits, _SPLITS),
        "kept": kept,
    }
    places = pa.array(newest, mask=newest < 0)
    kind = label.value_type if pa.types.is_dictionary(label) else label
    for name, column in zip(scored.table.column_names, scored.table.columns, strict=True):
        # Classes are stored as their text, and shown as the label column holds them.
        values = plain(column).cast(kind) if pa.types.is_dictionary(column.type) else column
        columns[name] = values.take(places)
    return pa.table(columns)


def stored_scores(
    folder: RunFolder,
    tables: Mapping[TableName, list[DataFile]],
    inputs: list[Input],
    label: pa.DataType,
) -> pa.Table:
    def ids(*names: TableName) -> Ints:
        files = (folder.ids(name, file) for name in names for file in tables.get(name, []))
        return np.concatenate([np.zeros(0, np.int64), *map(packed_ids, files)])

    held = {"validation": ids("validation"), "test": ids("test"), "gap": ids("gap")}
    scored = folder.rows("scores", tables["scores"])
    return scores_table(inputs, label, scored, held | {"kept": ids("subset", "recent")})
