"""Ways to mutate. Each returns a changed copy of the population."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from leanset.arrays import Mask


@dataclass(frozen=True)
class FlipBits:
    """Every bit flips with probability `rate`."""

    rate: float

    def __call__(self, population: Mask, rng: Generator) -> Mask:
        # Drawing the count and then the places costs a random number per flip, not per bit.
        flips = rng.binomial(population.size, self.rate)
        mutated = population.copy()
        mutated.reshape(-1)[rng.choice(population.size, flips, replace=False)] ^= True
        return mutated


@dataclass(frozen=True)
class FlipOneBit:
    """With probability `rate`, an individual flips one bit at a random position."""

    rate: float = 1.0

    def __call__(self, population: Mask, rng: Generator) -> Mask:
        count, length = population.shape
        mutated = population.copy()
        mutated[np.arange(count), rng.integers(length, size=count)] ^= rng.random(count) < self.rate
        return mutated
