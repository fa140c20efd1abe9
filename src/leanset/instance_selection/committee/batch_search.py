"""The search for one round's batch: rows of high priority that keep the constraints."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from leanset.arrays import Floats, Ints, Mask
from leanset.genetic import Search, Stop, Tournament, Uniform
from leanset.instance_selection.committee.constraints import Constraint

MAX_STEPS = 32
POPULATION_SIZE = 3
GENERATION_COUNT = 2
MUTATION_RATE = 0.3
COST_SCALE = 1.2


class BatchSearch:
    """Maximizes the sum of a batch's priorities minus the constraints' penalties.

    The constraints' pool has `selected_count` rows that stay, followed by the candidates. A batch
    is a mask of the candidates with `batch_size` rows.
    """

    def __init__(
        self,
        priorities: Floats,
        constraints: list[Constraint],
        selected_count: int,
        batch_size: int,
    ) -> None:
        self._priorities, self._constraints = priorities, constraints
        self._offset, self._batch_size = selected_count, batch_size
        self._selected_sums = [c.sum_rows(np.arange(selected_count)) for c in constraints]

    def draw_batch(self, rng: Generator) -> Mask:
        return self.complete_batch(np.zeros(len(self._priorities), bool), rng)

    def complete_batch(self, batch: Mask, rng: Generator) -> Mask:
        """Fill the batch to its size, in steps that each correct the sums of the earlier ones."""
        batch, sums = batch.copy(), self._sum_batch(batch)
        candidates = rng.permutation(np.flatnonzero(~batch))
        missing_count = self._batch_size - int(batch.sum())
        step_count = min(MAX_STEPS, -(-missing_count // 2))
        totals = np.arange(step_count + 1) * missing_count // max(step_count, 1)
        bounds = totals * len(candidates) // max(missing_count, 1)
        for (start, stop), count in zip(pairwise(bounds), np.diff(totals), strict=True):
            rows = candidates[start:stop]
            net = self._priorities[rows] - self._compute_costs(sums, rows)
            best = rows[np.argpartition(-net, count - 1)[:count]]
            batch[best] = True
            for constraint, constraint_sums in zip(self._constraints, sums, strict=True):
                constraint.add_rows(constraint_sums, self._offset + best)
        return batch

    def evolve_batch(self, incumbent: Mask, rng: Generator) -> tuple[Mask, list[float]]:
        """Return the fittest batch of a genetic search, and the best fitness of each generation.

        The first population is `incumbent` and new draws. A child has the rows that its parents
        share and half of the others. Mutation drops rows, and repair completes the batch.
        """

        def mutate_population(population: Mask, rng: Generator) -> Mask:
            keys = np.where(population, rng.random(population.shape), np.inf)
            retained_count = int((1 - MUTATION_RATE) * self._batch_size)
            return np.asarray(keys < np.partition(keys, retained_count)[:, retained_count, None])

        def repair_population(population: Mask, rng: Generator) -> Mask:
            return np.array([self.complete_batch(batch, rng) for batch in population])

        def evaluate_population(population: Mask) -> Floats:
            return np.array([self.compute_fitness(batch) for batch in population])

        search = Search(
            selection=Tournament(),
            crossover=Uniform(),
            mutation=mutate_population,
            repair=repair_population,
            stop=Stop(GENERATION_COUNT),
        )
        first = np.array([incumbent, *(self.draw_batch(rng) for _ in range(POPULATION_SIZE - 1))])
        fitness = evaluate_population(first)
        result = search.run(first, evaluate_population, rng, fitness)
        history = [fitness[0], *result.history]
        return result.best, [float(value - fitness[0]) / self._batch_size for value in history]

    def compute_fitness(self, batch: Mask) -> float:
        pairs = zip(self._constraints, self._sum_batch(batch), strict=True)
        penalty = sum(constraint.compute_penalty(sums) for constraint, sums in pairs)
        return float(self._priorities[batch].sum(dtype=np.float64)) - penalty

    def _sum_batch(self, batch: Mask) -> list[Floats]:
        rows = self._offset + np.flatnonzero(batch)
        pairs = zip(self._constraints, self._selected_sums, strict=True)
        return [sums + constraint.sum_rows(rows) for constraint, sums in pairs]

    def _compute_costs(self, sums: list[Floats], candidates: Ints) -> Floats:
        costs, rows = np.zeros(len(candidates), np.float32), self._offset + candidates
        for constraint, constraint_sums in zip(self._constraints, sums, strict=True):
            costs += constraint.compute_costs(constraint_sums, rows)
        # A priority is the logarithm of a gain, so a large cost is compared on that scale too.
        # Otherwise the constraints would exclude the rows of a long tail, whatever their gain.
        return np.where(costs > 0, COST_SCALE * np.log1p(abs(costs) / COST_SCALE), costs)
