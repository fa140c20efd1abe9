"""The way from raw rows to the features that a run selects and trains on."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
from msgspec import Struct
from numpy.typing import NDArray

from leanset.arrays import CODE_CENTRE, CODE_SCALE, Codes, Floats
from leanset.encoding.code_values import code_values
from leanset.encoding.coders import Category, Sparse, Text
from leanset.encoding.encoder import Encoder

_CELLS_AT_ONCE = 2**24
_MANY_VALUES = 256
_MAX_ONE_HOT = 4
_MAX_CATEGORIES = 64


class Projection(Struct, frozen=True):
    """A linear map from encoded columns to components of about unit variance."""

    mean: list[float]
    matrix: list[list[float]]
    """Encoded columns by components."""

    def apply(self, x: Floats) -> Floats:
        return (x - np.array(self.mean, np.float32)) @ np.array(self.matrix, np.float32)


class FeatureSpace(Struct, frozen=True):
    """The encoder of the chosen columns, and then the projection, if there is one."""

    encoder: Encoder
    projection: Projection | None = None

    @property
    def width(self) -> int:
        return self.encoder.width if self.projection is None else len(self.projection.matrix[0])

    def matrix(self, table: pa.Table) -> Floats:
        """float32 features for a model. Columns that the encoder does not use may be absent."""
        if self.projection is None:
            return self.encoder.matrix(table)
        step = _CELLS_AT_ONCE // self.encoder.width
        slices = (table.slice(start, step) for start in range(0, max(table.num_rows, 1), step))
        return np.concatenate([self.projection.apply(self.encoder.matrix(rows)) for rows in slices])

    @property
    def sparse(self) -> bool:
        """Whether some column holds words, or as many sparse values as a vocabulary has."""
        sparse = [coder for coder in self.encoder.coders if isinstance(coder, Sparse)]
        return any(isinstance(coder, Text) or coder.width > _MANY_VALUES for coder in sparse)

    def code_values(self) -> Floats | None:
        """What each code stands for. None for components, whose codes are linear in them."""
        return code_values(self.encoder) if self.projection is None else None

    def codes(self, table: pa.Table) -> Codes:
        """A byte per feature, for selection."""
        if self.projection is None:
            return self.encoder.codes(table)
        # Components have tails that ranks lack: half the scale keeps 3.4 deviations either way.
        codes = self.matrix(table) * (CODE_SCALE / 2) + CODE_CENTRE
        return np.rint(codes).clip(0, 255).astype(np.uint8)


class SelectionSpace(Struct, frozen=True):
    """What a block holds of each row: byte codes, and the level ids of `categories`."""

    coded: FeatureSpace
    categories: list[Category]

    @classmethod
    def from_space(cls, space: FeatureSpace, uses_level_ids: bool) -> Self:
        """With `uses_level_ids`, a category of many levels takes one id and no one-hot codes."""
        if not uses_level_ids or space.projection is not None:
            return cls(space, [])
        coders = space.encoder.coders
        large = [c for c in coders if isinstance(c, Category) and len(c.levels) > _MAX_ONE_HOT]
        categories = sorted(large, key=lambda coder: -len(coder.levels))[:_MAX_CATEGORIES]
        names = {coder.name for coder in categories}
        return cls(FeatureSpace(Encoder([c for c in coders if c.name not in names])), categories)

    @property
    def row_bytes(self) -> int:
        return self.coded.width + 4 * len(self.categories)

    def encode_table(self, table: pa.Table) -> dict[str, NDArray[Any]]:
        """Return the `features` of `Rows`, and its `levels` if there are any."""
        arrays: dict[str, NDArray[Any]] = {"features": self.coded.codes(table)}
        if self.categories:
            ids = [coder.get_level_ids(table[coder.name]) for coder in self.categories]
            arrays["levels"] = np.column_stack(ids)
        return arrays


class Columns(Struct, frozen=True):
    space: FeatureSpace
    dropped: list[str] = []
    """The columns that `--features` leaves out of the subset."""
