"""The published subset and the tables beside it, for whoever trains on them."""

import warnings
from os import PathLike
from typing import Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc

from leanset.errors import InputError
from leanset.instance_selection import METHODS
from leanset.io.schemas import load_schema
from leanset.store.folder import RunFolder
from leanset.store.runs import Store
from leanset.store.scores import stored_scores

Part = Literal["subset", "validation", "test", "scores"]


def load(
    store: str | PathLike[str],
    run: str | None = None,
    *,
    part: Part = "subset",
    weight_column: str | None = None,
) -> pa.Table:
    """A part of the published run, or of the run named, checked against its checksums.

    `weight_column` names a new column for the training weights, which are 1 unless the run set any.
    """
    if part not in get_args(Part):
        raise InputError(f"there is no part {part!r}: choose from {', '.join(get_args(Part))}")

    def read(folder: RunFolder) -> tuple[pa.Table, bool]:
        manifest = folder.manifest()
        if part == "scores":
            if "scores" not in manifest.tables:
                raise InputError(
                    f"run {folder.id} is from a release that stored no scores: run again"
                )
            label = load_schema(manifest.arrow_schema).field(manifest.label).type
            return stored_scores(folder, manifest.tables, manifest.inputs, label), False
        files = manifest.published_files if part == "subset" else manifest.tables[part]
        table, _, weights = folder.rows(part, files)
        table = table.drop_columns([n for n in manifest.dropped if n in table.column_names])
        if weight_column is None:
            method = METHODS.get(manifest.settings["method"])
            return table, part == "subset" and method is not None and method.sets_weights
        if weight_column in table.column_names:
            raise InputError(f"the table already has a column {weight_column!r}: name another")
        column = pa.repeat(1.0, len(table)) if weights is None else pa.array(weights)
        return table.append_column(weight_column, column), False

    table, lacks_weights = Store.at(store).read(run, read)
    if lacks_weights:
        warnings.warn(
            "this subset is right only with its training weights: get them with "
            'leanset.load(store, weight_column="weight"), and pass them to fit as sample_weight',
            stacklevel=2,
        )
    return table


def load_ids(store: str | PathLike[str], run: str | None = None) -> pa.Table:
    """For each row that `load` returns: its `file`, its `row` there and any training `weight`."""

    def ids(folder: RunFolder) -> pa.Table:
        manifest = folder.manifest()
        table = pa.concat_tables(folder.ids("subset", file) for file in manifest.published_files)
        numbers = pa.array([file.number for file in manifest.inputs], pa.int32())
        uris = pa.array([file.uri for file in manifest.inputs])
        places = pc.index_in(table["file"], numbers).combine_chunks()
        return table.set_column(0, "file", pa.DictionaryArray.from_arrays(places, uris))

    return Store.at(store).read(run, ids)
