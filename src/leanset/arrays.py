"""The array types that the layers share, and the `map` that parallel code is handed."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]
Targets = NDArray[Any]
"""Class numbers, or the numbers to predict."""

Unit = TypeVar("Unit")
Result = TypeVar("Result")

CODE_CENTRE = 127.5
CODE_SCALE = 73.9
"""The standard deviation of evenly spread codes, so that ranks decode to unit variance."""


class Map(Protocol):
    """Applies a function to each unit of work, maybe in parallel; results keep the units' order."""

    def __call__(
        self, work: Callable[[Unit], Result], units: Sequence[Unit], /
    ) -> list[Result]: ...


def serial(work: Callable[[Unit], Result], units: Sequence[Unit], /) -> list[Result]:
    return [work(unit) for unit in units]


def decode(codes: Codes) -> Floats:
    """One-byte codes as centred float32 features."""
    x = codes.astype(np.float32)
    x -= CODE_CENTRE
    x /= CODE_SCALE
    return x
