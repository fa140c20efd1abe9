"""Ways to choose parents. Each returns `count` positions in the population, with replacement."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from leanset.arrays import Floats, Ints


@dataclass(frozen=True)
class Roulette:
    """Odds in proportion to fitness. Negative counts as zero; if all are zero, odds are even."""

    def __call__(self, fitness: Floats, count: int, rng: Generator) -> Ints:
        odds = np.maximum(fitness, 0, dtype=np.float64)
        total = odds.sum()
        return rng.choice(len(odds), count, p=odds / total if total > 0 else None)


@dataclass(frozen=True)
class Tournament:
    """The fittest of `size` individuals drawn at random."""

    size: int = 2

    def __call__(self, fitness: Floats, count: int, rng: Generator) -> Ints:
        entrants = rng.integers(len(fitness), size=(count, self.size))
        winners: Ints = entrants[np.arange(count), fitness[entrants].argmax(axis=1)]
        return winners
