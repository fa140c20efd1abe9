from dataclasses import replace

import numpy as np

from leanset.genetic import ExactSize, FlipBits, Roulette, Search, Shake, Stop, Tournament, Uniform

SEARCH = Search(
    selection=Tournament(), crossover=Uniform(), mutation=FlipBits(0.01), stop=Stop(generations=80)
)


def share_set(population):
    return population.mean(axis=1)


def flat(population):
    return np.ones(len(population))


def run(evaluate=share_set, population=None, **changes):
    rng = np.random.default_rng(0)
    if population is None:
        population = rng.random((31, 40)) < 0.3
    return replace(SEARCH, **changes).run(population, evaluate, rng)


def test_finds_the_optimum_and_reports_a_consistent_state():
    result = run()
    assert result.best.all()
    assert result.population.shape == (31, 40)
    assert (result.fitness == share_set(result.population)).all()
    assert len(result.history) == 81
    assert result.history == sorted(result.history) == run().history


def test_stops_at_the_target_or_on_a_stall():
    history = run(stop=Stop(80, target=0.8)).history
    assert history[-2] < 0.8 <= history[-1]
    assert len(run(flat, stop=Stop(80, stall=4)).history) == 5


def test_every_evaluated_individual_is_repaired():
    def value(population):
        assert (population.sum(axis=1) == 5).all()
        return population @ np.arange(40.0)

    assert np.flatnonzero(run(value, repair=ExactSize(5)).best).min() >= 33


def test_the_best_is_remembered_without_an_elite():
    start = np.ones((4, 40), bool)
    result = run(population=start, elite=0, mutation=FlipBits(0.5), stop=Stop(3))
    assert result.best.all()
    assert result.fitness.max() < 1


def test_protection_reads_the_scaled_fitness_and_leaves_room_for_children():
    start = np.tri(10, dtype=bool)
    once = {"population": start, "elite": 0, "mutation": FlipBits(0.5), "stop": Stop(1)}
    some = run(**once, scaling=lambda f: 10 * f, protect_from=8)
    assert (some.population[:3] == start[:-4:-1]).all()
    assert (some.population[3] != start[-4]).any()
    assert (run(**once, protect_from=0).population[5] != start[4]).any()


def test_selection_reads_the_scaled_fitness():
    result = run(
        population=np.tri(10, dtype=bool),
        selection=Roulette(),
        scaling=lambda f: 1.0 * (f == 1),
        mutation=FlipBits(0),
        stop=Stop(1),
    )
    assert result.population.all()


def test_a_stall_shakes_the_children_but_not_the_elite():
    quiet = {"mutation": FlipBits(0), "shake": Shake(after=3, mutation=FlipBits(1))}
    start = np.zeros((6, 8), bool)
    assert not run(flat, start, **quiet, stop=Stop(3)).population.any()
    assert run(flat, start, **quiet, stop=Stop(4)).population.all(axis=1).sum() == 5


def test_going_on_from_a_result_evaluates_only_children():
    first, sizes = run(stop=Stop(2)), []

    def counted(population):
        sizes.append(len(population))
        return share_set(population)

    search = replace(SEARCH, stop=Stop(2))
    second = search.run(first.population, counted, np.random.default_rng(1), first.fitness)
    assert sizes == [30, 30]
    assert second.history[0] == first.history[-1]
