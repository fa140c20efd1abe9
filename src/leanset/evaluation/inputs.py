"""What a model is given: a table's own columns, or leanset's encoding of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct

from leanset.encoding.coders import Category
from leanset.encoding.encoder import Encoder
from leanset.encoding.values import positions_in, texts
from leanset.errors import InputError
from leanset.evaluation.results import InputKind
from leanset.features.space import FeatureSpace
from leanset.io.columns import find_column
from leanset.settings import Settings

Features = Any
"""A pandas frame or a numpy matrix. Slicing either takes rows."""

_CELLS_AT_ONCE = 2**21
_SPARSE_SHARE = 0.2


class RawColumns(Struct, frozen=True):
    """Named columns as a pandas frame, as `Table.to_pandas` gives them."""

    names: list[str]
    categories: dict[str, list[str]] = {}
    """Text columns that get the `category` dtype, with the same levels in every frame."""

    def frame(self, table: pa.Table) -> Features:
        import pandas as pd

        if missing := sorted(set(self.names) - set(table.column_names)):
            raise InputError(f"the rows lack the column {missing[0]!r}, which the model needs")
        frame = table.select(self.names).to_pandas(ignore_metadata=True, use_threads=False)
        for name, levels in self.categories.items():
            codes = positions_in(texts(table[name]), levels)
            frame[name] = pd.Categorical.from_codes(codes.astype(np.int32), levels)
        return frame


class ZeroCentred(NamedTuple):
    """The encoding less each column's median, which leaves one-hot columns mostly zero.

    Trees split it alike, and LightGBM bins it in less time and memory, since it skips zeros.
    """

    space: FeatureSpace
    medians: list[float]

    @classmethod
    def fit(cls, space: FeatureSpace, sample: pa.Table) -> "ZeroCentred":
        return cls(space, np.quantile(space.matrix(sample), 0.5, 0, method="lower").tolist())

    def matrix(self, table: pa.Table) -> Features:
        x = self.space.matrix(table)
        x -= np.array(self.medians, np.float32)
        return x

    def training_matrix(self, table: pa.Table) -> Features:
        """Sparse if that is much smaller. LightGBM learns the same from either."""
        from scipy.sparse import vstack

        step = max(1, _CELLS_AT_ONCE // self.space.width)
        if table.num_rows <= step or (self.matrix(table[:step]) != 0).mean() > _SPARSE_SHARE:
            return self.matrix(table)
        slabs = (self.matrix(table.slice(first, step)) for first in range(0, len(table), step))
        return vstack([_compressed(slab) for slab in slabs], "csr")


def _compressed(x: Features) -> Features:
    """Several times quicker than `csr_matrix(x)`."""
    from scipy.sparse import csr_matrix

    cells, width = np.flatnonzero(x != 0), x.shape[1]
    starts = np.searchsorted(cells, width * np.arange(len(x) + 1))
    return csr_matrix((x.ravel()[cells], cells % width, starts), x.shape)


Inputs = RawColumns | FeatureSpace | ZeroCentred


def features(inputs: Inputs, table: pa.Table, training: bool = False) -> Features:
    if training and isinstance(inputs, ZeroCentred):
        return inputs.training_matrix(table)
    return inputs.frame(table) if isinstance(inputs, RawColumns) else inputs.matrix(table)


class InputForm(NamedTuple):
    """One way to hand rows to a model."""

    kind: InputKind
    kept: Inputs
    """Of the columns that the subset has."""
    whole: Inputs
    """Also of those that `--features` dropped."""


def whole_space(space: FeatureSpace, sample: pa.Table, dropped: list[str]) -> FeatureSpace:
    """`sample` teaches the encoding of the dropped columns, which a run does not keep."""
    coders = space.encoder.coders
    if dropped:
        coders = [*coders, *Encoder.fit(sample, dropped).coders]
        coders.sort(key=lambda coder: sample.schema.get_field_index(coder.name))
    return FeatureSpace(Encoder(coders))


def raw_forms(
    scored: Encoder, schema: pa.Schema, dropped: list[str], label: str, settings: Settings
) -> Iterator[InputForm]:
    """The frames to offer a user's model, the plainest first. `scored` covers all columns.

    Only a model that fails without them gets the unscored columns, such as IDs and the time.
    """
    barred = [*settings.ignore, *filter(None, [settings.weight])]
    hidden = {label, *(find_column(schema, name) for name in barred)}
    usable = [name for name in schema.names if name not in hidden]
    levels = {
        coder.name: sorted(level for level in coder.levels if level is not None)
        for coder in scored.coders
        if isinstance(coder, Category)
    }

    def form(names: list[str], categories: dict[str, list[str]]) -> InputForm:
        kept = [name for name in names if name not in dropped]
        own = {name: categories[name] for name in kept if name in categories}
        kind: InputKind = "categories" if categories else "columns"
        return InputForm(kind, RawColumns(kept, own), RawColumns(names, categories))

    names = sorted(scored.columns, key=schema.get_field_index)
    yield form(names, {})
    if levels:
        yield form(names, levels)
    if usable != names:
        yield form(usable, {})
