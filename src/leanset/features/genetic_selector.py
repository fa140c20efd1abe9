"""Ramya and Shashikala's feature selection: a genetic search on islands, judged by a tree."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from leanset.arrays import Floats, Ints, Map, Mask, serial
from leanset.features.labelled import GroupSelector
from leanset.features.tree_accuracy import TreeAccuracy
from leanset.genetic import Evolved, FlipBits, OnePoint, Roulette, Search, Stop, Tournament
from leanset.genetic.search import Selection

SELECTIONS: dict[str, Selection] = {"tournament": Tournament(3), "roulette": Roulette()}
CROSSOVER_RATE = 0.9


@dataclass(frozen=True)
class Island:
    """One population and all that it needs to evolve in another process."""

    judge: TreeAccuracy
    rng: Generator
    population: Mask
    fitness: Floats | None = None


class GeneticSelector(GroupSelector):
    """Searches for the columns with which an entropy decision tree is most accurate.

    `islands` populations evolve apart, as units of `map`. Every `migrate_every` generations, each
    island's best replaces the next island's worst. The search ends after `generations`, or once
    the accuracy (`accuracy_`) reaches `target`. `progress_` has each island's best by generation,
    and `evaluations_` counts the subsets that trees were grown for.
    """

    def __init__(
        self,
        *,
        islands: int = 4,
        population: int = 10,
        generations: int = 20,
        migrate_every: int = 5,
        selection: str = "tournament",
        elite: int = 1,
        target: float = 1.0,
        rows: int = 10_000,
        map: Map | None = None,
        random_state: int | None = None,
    ) -> None:
        self.islands = islands
        self.population = population
        self.generations = generations
        self.migrate_every = migrate_every
        self.selection = selection
        self.elite = elite
        self.target = target
        self.rows = rows
        self.map = map
        self.random_state = random_state

    def _choose(self, x: Floats, y: Ints, group_of_column: Ints) -> Mask:
        rng = np.random.default_rng(self.random_state)
        judge = TreeAccuracy.sampled(x, y, group_of_column, self.rows, rng)
        shape = (self.population, group_of_column.max() + 1)
        islands = [Island(judge, own, own.random(shape) < 0.5) for own in rng.spawn(self.islands)]
        # One individual has every column, so no result is worse on these rows than no selection.
        islands[0].population[0] = True

        epochs: list[list[Evolved]] = []
        for done in range(0, self.generations, self.migrate_every):
            search = self._search(min(self.migrate_every, self.generations - done), shape[1])
            ended = (self.map or serial)(_evolve, [(search, island) for island in islands])
            epochs.append([evolved for _, evolved in ended])
            islands = migrate([island for island, _ in ended])
            if max(evolved.history[-1] for evolved in epochs[-1]) >= self.target:
                break

        self.progress_ = [_joined_history(parts) for parts in zip(*epochs, strict=True)]
        winner = max((one for epoch in epochs for one in epoch), key=lambda one: one.history[-1])
        self.evaluations_ = sum(len(island.judge.known) for island in islands)
        self.accuracy_ = min(winner.history[-1], 1.0)
        return winner.best

    def _search(self, generations: int, length: int) -> Search:
        if self.selection not in SELECTIONS:
            raise ValueError(f"selection must be one of {', '.join(SELECTIONS)}")
        return Search(
            selection=SELECTIONS[self.selection],
            crossover=OnePoint(CROSSOVER_RATE),
            mutation=FlipBits(1 / max(length, 2)),
            stop=Stop(generations, target=self.target),
            repair=_never_empty,
            elite=self.elite,
        )


def _evolve(unit: tuple[Search, Island]) -> tuple[Island, Evolved]:
    """Leaves its unit unchanged, so that threads, other processes and retries all agree."""
    search, island = unit
    judge = replace(island.judge, known=dict(island.judge.known))
    rng = deepcopy(island.rng)
    evolved = search.run(island.population, judge, rng, island.fitness)
    return Island(judge, rng, evolved.population, evolved.fitness), evolved


def migrate(islands: list[Island]) -> list[Island]:
    """Around the ring, each island's worst individual gives way to its neighbour's best."""
    if len(islands) == 1:
        return islands
    arrived = []
    for neighbour, island in zip(islands[-1:] + islands[:-1], islands, strict=True):
        assert neighbour.fitness is not None
        assert island.fitness is not None
        best, worst = neighbour.fitness.argmax(), island.fitness.argmin()
        population, fitness = island.population.copy(), island.fitness.copy()
        population[worst], fitness[worst] = neighbour.population[best], neighbour.fitness[best]
        arrived.append(replace(island, population=population, fitness=fitness))
    return arrived


def _never_empty(population: Mask, rng: Generator) -> Mask:
    empty = np.flatnonzero(~population.any(axis=1))
    repaired = population.copy()
    repaired[empty, rng.integers(population.shape[1], size=len(empty))] = True
    return repaired


def _joined_history(epochs: tuple[Evolved, ...]) -> list[float]:
    history = epochs[0].history[:1] + [best for epoch in epochs for best in epoch.history[1:]]
    return [float(best) for best in np.maximum.accumulate(history)]
