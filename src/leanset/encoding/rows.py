"""The container for labelled rows, in selection and in evaluation alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leanset.allocation import uniform_sample
from leanset.arrays import Floats, Hashes, Ints, Mask, Targets, decode
from leanset.encoding.task import Task

_PER_ROW = ("features", "y", "weight", "duplicate", "key", "levels")


@dataclass(frozen=True)
class Rows:
    """The arrays may be read-only, there may be no rows, and any class may be absent."""

    features: NDArray[Any]
    """Rows by columns. Methods get one-byte codes: ranks, one-hot levels and missing flags."""
    y: Targets
    task: Task
    weight: Floats | None = None
    """The user's row weights: finite and not negative."""
    duplicate: Mask | None = None
    """Marks each row whose features and label an earlier row already has."""
    key: Hashes | None = None
    """Rows that share a key are copies or one group, and so are not independent evidence."""
    levels: Ints | None = None
    """Shape (rows, categories): the level ids of the categories that `features` omits."""

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def x(self) -> Floats:
        """The features as centred float32."""
        return decode(self.features) if self.features.dtype == np.uint8 else self.features

    @property
    def strata(self) -> Ints:
        return self.task.strata(self.y)

    @property
    def distinct(self) -> Mask:
        return np.ones(len(self), bool) if self.duplicate is None else ~self.duplicate

    @property
    def relative_weight(self) -> Floats:
        """The weights with a mean of one; all ones if there are none, or all are zero."""
        if self.weight is None or not self.weight.any():
            return np.ones(len(self))
        scaled = self.weight / self.weight.max()
        return np.asarray(scaled / scaled.mean())

    def take(self, rows: Ints | Mask | slice) -> Self:
        arrays = {name: getattr(self, name) for name in _PER_ROW}
        return replace(self, **{name: a[rows] for name, a in arrays.items() if a is not None})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join one or more parts. An optional array is kept only if every part has it."""
        columns = {name: [getattr(part, name) for part in parts] for name in _PER_ROW}
        joined: dict[str, Any] = {
            name: None if any(array is None for array in arrays) else np.concatenate(arrays)
            for name, arrays in columns.items()
        }
        return replace(parts[0], **joined)

    def __add__(self, more: Self) -> Self:
        return self.concatenate([self, more])

    def at_most(self, size: int, rng: np.random.Generator) -> Self:
        """A uniform random sample, if there are more rows than `size`."""
        return self if len(self) <= size else self.take(uniform_sample(len(self), size, rng))

    def sample(self, size: int, rng: np.random.Generator) -> Self:
        """A stratified random sample, if there are more rows than `size`."""
        return self if len(self) <= size else self.take(self.task.sample(self.y, size, rng))
