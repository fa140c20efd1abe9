"""Ways to mate. Each returns, for every pair of parents, the bits that the two exchange."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from leanset.arrays import Mask


@dataclass(frozen=True)
class OnePoint:
    """With probability `rate`, a pair exchanges everything after a random cut."""

    rate: float = 1.0

    def __call__(self, mothers: Mask, fathers: Mask, rng: Generator) -> Mask:
        pairs, length = mothers.shape
        cuts = rng.integers(1, max(length, 2), size=(pairs, 1))
        return (np.arange(length) >= cuts) & (rng.random((pairs, 1)) < self.rate)


@dataclass(frozen=True)
class Uniform:
    """With probability `rate`, a pair tosses a coin for each bit."""

    rate: float = 1.0

    def __call__(self, mothers: Mask, fathers: Mask, rng: Generator) -> Mask:
        coins = rng.integers(2, size=mothers.shape, dtype=np.bool_)
        return coins & (rng.random((len(mothers), 1)) < self.rate)
