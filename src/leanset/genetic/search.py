"""The generation loop. A population is a boolean matrix, one individual per row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from leanset.arrays import Floats, Ints, Mask

Fitness = Callable[[Mask], Floats]
"""One value per individual; higher is better."""
Selection = Callable[[Floats, int, Generator], Ints]
Crossover = Callable[[Mask, Mask, Generator], Mask]
Variation = Callable[[Mask, Generator], Mask]


@dataclass(frozen=True)
class Stop:
    """The search ends at the first of these limits."""

    generations: int
    stall: int | None = None
    """Generations in a row without a better best."""
    target: float | None = None
    """A fitness that is good enough."""

    def reached(self, history: list[float]) -> bool:
        return (
            len(history) > self.generations
            or (self.stall is not None and _stalled_for(history) >= self.stall)
            or (self.target is not None and history[-1] >= self.target)
        )


@dataclass(frozen=True)
class Shake:
    """A further mutation of the children, each time the best has stalled for `after` more."""

    after: int
    mutation: Variation

    def due(self, history: list[float]) -> bool:
        stalled = _stalled_for(history)
        return stalled > 0 and stalled % self.after == 0


@dataclass(frozen=True)
class Evolved:
    """What a search found, and the state from which another can go on."""

    best: Mask
    """The fittest individual of any generation."""
    population: Mask
    fitness: Floats
    """Of `population`, unscaled."""
    history: list[float]
    """The best fitness so far: for the first population, then after each generation."""


@dataclass(frozen=True, kw_only=True)
class Search:
    """A generational genetic algorithm, assembled from its operators."""

    selection: Selection
    crossover: Crossover
    mutation: Variation
    stop: Stop
    repair: Variation | None = None
    """Applied to every child, and to a first population that comes without its fitness."""
    elite: int = 1
    """So many of the fittest pass unchanged into the next generation."""
    scaling: Callable[[Floats], Floats] | None = None
    """Turns fitness into the strength that selection and protection see."""
    protect_from: float | None = None
    """Individuals of at least this strength pass unchanged too, up to half the population."""
    shake: Shake | None = None

    def run(
        self, population: Mask, evaluate: Fitness, rng: Generator, fitness: Floats | None = None
    ) -> Evolved:
        """Evolve `population`. Pass its `fitness` to go on from an earlier result."""
        if fitness is None:
            population = self._repaired(population, rng)
            fitness = evaluate(population)
        best, history = population[fitness.argmax()], [float(fitness.max())]
        while not self.stop.reached(history):
            strength = self.scaling(fitness) if self.scaling else fitness
            survivors = np.argsort(-fitness, kind="stable")[: self._survivor_count(strength)]
            children = self._breed(population, strength, len(population) - len(survivors), rng)
            if self.shake and self.shake.due(history):
                children = self.shake.mutation(children, rng)
            children = self._repaired(children, rng)
            population = np.concatenate([population[survivors], children])
            fitness = np.concatenate([fitness[survivors], evaluate(children)])
            if fitness.max() > history[-1]:
                best = population[fitness.argmax()]
            history.append(max(history[-1], float(fitness.max())))
        return Evolved(best, population, fitness, history)

    def _survivor_count(self, strength: Floats) -> int:
        protected = 0 if self.protect_from is None else int((strength >= self.protect_from).sum())
        return min(max(self.elite, min(protected, len(strength) // 2)), len(strength) - 1)

    def _breed(self, population: Mask, strength: Floats, count: int, rng: Generator) -> Mask:
        parents = population[self.selection(strength, count + count % 2, rng)]
        mothers, fathers = np.split(parents, 2)
        exchanged = self.crossover(mothers, fathers, rng) & (mothers ^ fathers)
        children = np.concatenate([mothers ^ exchanged, fathers ^ exchanged])
        return self.mutation(children[:count], rng)

    def _repaired(self, population: Mask, rng: Generator) -> Mask:
        return self.repair(population, rng) if self.repair else population


def _stalled_for(history: list[float]) -> int:
    return len(history) - 1 - history.index(history[-1])
