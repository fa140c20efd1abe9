import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from leanset.genetic import ExactSize, FlipBits, FlipOneBit, OnePoint, Roulette, Tournament, Uniform

DRAWS = 40_000
populations = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12))


def frequencies(selection, fitness):
    parents = selection(np.array(fitness, float), DRAWS, np.random.default_rng(0))
    return np.bincount(parents, minlength=len(fitness)) / DRAWS


@pytest.mark.parametrize(
    ("fitness", "expected"),
    [([1, 3, 0, 4], [1 / 8, 3 / 8, 0, 1 / 2]), ([0, 0], [0.5, 0.5]), ([-2, 1], [0, 1])],
)
def test_roulette_draws_in_proportion_to_fitness(fitness, expected):
    assert frequencies(Roulette(), fitness) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_tournament_frequencies_follow_rank_alone(size):
    rank = np.array([3, 1, 5, 2, 4])
    expected = (rank**size - (rank - 1) ** size) / 5**size
    assert frequencies(Tournament(size), 10.0**rank) == pytest.approx(expected, abs=0.01)


def test_one_point_exchanges_a_proper_tail_at_an_evenly_drawn_cut():
    parents = np.zeros((DRAWS, 5), bool)
    exchanged = OnePoint(rate=0.8)(parents, parents, np.random.default_rng(0))
    assert (np.diff(exchanged.astype(int)) >= 0).all()
    tails = np.bincount(exchanged.sum(axis=1), minlength=6) / DRAWS
    assert tails == pytest.approx([0.2, 0.2, 0.2, 0.2, 0.2, 0], abs=0.01)


def test_uniform_exchanges_half_the_bits_of_the_pairs_that_mate():
    parents = np.zeros((4000, 40), bool)
    exchanged = Uniform(rate=0.5)(parents, parents, np.random.default_rng(0))
    mated = exchanged.any(axis=1)
    assert mated.mean() == pytest.approx(0.5, abs=0.03)
    assert exchanged[mated].mean(axis=0) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("rate", [0, 0.05, 1])
def test_bits_flip_at_the_given_rate_in_both_directions(rate):
    population = np.tile([True, False], (DRAWS, 2))
    flipped = FlipBits(rate)(population, np.random.default_rng(0)) ^ population
    assert flipped.mean(axis=0) == pytest.approx(rate, abs=0.005)


@given(populations)
def test_one_bit_mutation_changes_one_bit_of_each_or_none(population):
    rng = np.random.default_rng(0)
    assert ((FlipOneBit()(population, rng) ^ population).sum(axis=1) == 1).all()
    assert (FlipOneBit(rate=0)(population, rng) == population).all()


@given(populations, st.data())
def test_repair_reaches_the_size_with_the_fewest_changes(population, data):
    size = data.draw(st.integers(0, population.shape[1]))
    repaired = ExactSize(size)(population, np.random.default_rng(0))
    assert (repaired.sum(axis=1) == size).all()
    assert ((repaired ^ population).sum(axis=1) == abs(population.sum(axis=1) - size)).all()
