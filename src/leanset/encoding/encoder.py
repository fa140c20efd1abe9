"""Raw rows as the matrix that methods and models learn from."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from numpy.typing import NDArray

from leanset.arrays import CODE_CENTRE, CODE_SCALE, Codes, Floats, Ints
from leanset.encoding.coders import (
    Allowance,
    Category,
    Coder,
    Number,
    Patch,
    Sparse,
    Text,
    Time,
    Vector,
    vector_length,
)
from leanset.encoding.notations import Amounts, Times, unclear_dates
from leanset.encoding.roles import ONE_HOT_LEVELS, check_width, ordering_notation
from leanset.encoding.values import is_vector_text, shape_of, texts
from leanset.encoding.words import is_free_text
from leanset.errors import InputError
from leanset.io.columns import type_name

_CELLS_AT_ONCE = 2**23

log = logging.getLogger(__name__)


class Encoder(Struct, frozen=True):
    """Numbers become ranks, the commonest levels of a category one-hot, missing values a flag."""

    coders: list[Coder]

    @classmethod
    def fit(cls, sample: pa.Table, columns: Sequence[str], complete: bool = True) -> Self:
        """Learn from training rows. If they are `complete`, constant columns are left out."""
        shapes = {
            name: "vector" if is_vector_text(sample[name]) else shape_of(sample[name].type)
            for name in columns
        }
        features = sum(
            vector_length(sample[name]) if shape == "vector" else 1
            for name, shape in shapes.items()
        )
        check_width(features)
        categories = [name for name, shape in shapes.items() if shape == "category"]
        allowance = Allowance(
            knots=min(512, max(32, 2**17 // max(features, 1))),
            one_hot=min(ONE_HOT_LEVELS, max(2, 2048 // max(len(categories), 1))),
            constants=not complete,
            text_columns=sum(is_free_text(sample[name]) for name in categories),
        )
        coders = (_fit_coder(name, sample[name], allowance) for name in columns)
        return cls([coder for coder in coders if coder.width])

    @property
    def columns(self) -> list[str]:
        return [coder.name for coder in self.coders]

    @property
    def width(self) -> int:
        """The number of encoded columns: a single constant one if no column can be scored."""
        return max(1, sum(coder.width for coder in self.coders))

    @property
    def sources(self) -> Ints:
        """For each encoded column, the position in `columns` that it came from."""
        return np.repeat(np.arange(len(self.coders)), [coder.width for coder in self.coders])

    def only(self, positions: Sequence[int]) -> "Encoder":
        return Encoder([self.coders[position] for position in positions])

    def codes(self, table: pa.Table) -> Codes:
        """A byte for each value: what blocks hold and methods see."""
        return self._encode(table, lambda codes: np.rint(codes).astype(np.uint8))

    def matrix(self, table: pa.Table) -> Floats:
        """The same values unrounded, as centred float32: what models are trained on."""
        return self._encode(table, lambda codes: (codes - CODE_CENTRE) / CODE_SCALE)

    def _encode(self, table: pa.Table, finish: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        """`finish` turns fractional float32 codes into the values of the result."""
        if missing := sorted(set(self.columns) - set(table.column_names)):
            raise InputError(f"the rows lack the column {missing[0]!r}, which the model needs")
        backgrounds = [coder.background for coder in self.coders]
        starts = list(accumulate(map(len, backgrounds), initial=0))
        background = finish(np.array([*chain(*backgrounds)] or [CODE_CENTRE], np.float32))
        result = np.empty((table.num_rows, len(background)), background.dtype)
        needed, step = table.select(self.columns), min(2**16, _CELLS_AT_ONCE // len(background))
        for first in range(0, table.num_rows, step):
            slab, sources = result[first : first + step], needed.slice(first, step).columns
            slab[:] = background
            for coder, source, start in zip(self.coders, sources, starts, strict=False):
                for rows, columns, codes in _patches(coder, source):
                    values = finish(np.asarray(codes, np.float32))
                    if isinstance(rows, slice):
                        slab[rows, start + columns] = values
                    else:  # One index is several times faster than two.
                        slab.reshape(-1)[rows * len(background) + (start + columns)] = values
        return result


def _fit_coder(name: str, column: pa.ChunkedArray, allowance: Allowance) -> Coder:
    match "vector" if is_vector_text(column) else shape_of(column.type):
        case "vector":
            return Vector.fit(name, column, allowance)
        case "sparse":
            return Sparse.fit(name, column, allowance)
        case "number" if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return Time.fit(name, column, allowance)
        case "number":
            return Number.fit(name, column, allowance)
    match notation := ordering_notation(column):
        case Amounts():
            return Number.fit(name, column, allowance, notation)
        case Times() if notation.day_first is not None or _either_way(name, column):
            return Time.fit(name, column, allowance, notation)
        case None if is_free_text(column):
            return Text.fit(name, column, allowance)
    return Category.fit(name, column, allowance)


def _either_way(name: str, dates: pa.ChunkedArray) -> bool:
    """Whether dates whose day and month cannot be told apart have one order in both readings."""
    values = pc.unique(texts(dates))
    by_day, by_month = (np.argsort(Times(day).read(values), kind="stable") for day in (True, False))
    alike = np.array_equal(by_day, by_month)
    if not alike and len(values) > ONE_HOT_LEVELS:
        raise InputError(f"{unclear_dates(name, dates)}, or pass the column to --ignore")
    scored = "in the order that both readings give" if alike else "as a category"
    log.warning("%s; until then the column is scored %s", unclear_dates(name, dates), scored)
    return alike


def _patches(coder: Coder, column: pa.ChunkedArray) -> Iterator[Patch]:
    try:
        yield from coder.encode(column)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(
            f"the column {coder.name!r} holds {type_name(column.type)} values, but it was learnt "
            f"as a {coder.__struct_config__.tag}: give it the type that it had in training"
        ) from None
