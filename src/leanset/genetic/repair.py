"""Bringing individuals back to a required number of set bits."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from leanset.arrays import Mask


@dataclass(frozen=True)
class ExactSize:
    """Clears or sets as few random bits as it takes for each individual to have `size` set."""

    size: int

    def __call__(self, population: Mask, rng: Generator) -> Mask:
        if self.size == 0:
            return np.zeros_like(population)
        # Set bits get keys in [-1, 0) and clear ones in [0, 1): the lowest `size` keys stay.
        keys = rng.random(population.shape, dtype=np.float32) - population
        lowest = np.argpartition(keys, self.size - 1, axis=1)[:, : self.size]
        repaired = np.zeros_like(population)
        np.put_along_axis(repaired, lowest, True, axis=1)
        return repaired
