"""The parts of a committee round: the gain, the constraints, the search and the schedule."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanset.instance_selection.committee.batch_search import BatchSearch
from leanset.instance_selection.committee.constraints import CellConstraint
from leanset.instance_selection.committee.gain import compute_gains, draw_priorities
from leanset.instance_selection.committee.schedule import plan_rounds
from leanset.learners.objectives import LogLoss, SquaredError


def test_a_class_gains_only_where_the_student_understates_it():
    teacher, student = np.full((4, 1), 0.2), np.array([[0.1], [0.1], [0.6], [0.6]])
    gains = compute_gains(np.array([1, 0, 1, 0]), teacher, student, LogLoss(2))
    variances = np.array([0.15 * 0.85, 0.4 * 0.6]) + 0.004
    assert gains[[1, 2]].tolist() == [0, 0]
    assert gains[[0, 3]] == pytest.approx(np.array([0.1, 0.4]) ** 2 / variances)


def test_a_label_gains_only_on_the_teachers_side_and_no_less_for_being_far_out():
    y, student = np.array([-3.0, -1.5, 0, 1, 500]), np.full((5, 1), -2.0)
    gains = compute_gains(y, np.zeros((5, 1)), student, SquaredError())
    assert gains == pytest.approx([0, 2 * 0.5, 4, 4, 4])


def test_the_highest_priority_is_drawn_in_proportion_to_the_gain_to_the_power():
    rng, gains = np.random.default_rng(0), np.array([1.0, 2, 3])
    winners = [draw_priorities(gains, 2, rng).argmax() for _ in range(5000)]
    assert np.bincount(winners) / 5000 == pytest.approx(gains**2 / 14, abs=0.03)


@given(seed=st.integers(0, 1000), output_count=st.integers(1, 3))
def test_a_rows_cost_is_what_it_adds_to_the_penalty(seed, output_count):
    rng = np.random.default_rng(seed)
    partitions, values = list(rng.integers(4, size=(2, 50))), rng.normal(size=(50, output_count))
    constraint = CellConstraint(partitions, [1.0, 3.0], values, np.ones(50), self_cost=0.5)
    sums = constraint.sum_rows(np.arange(40))
    penalties = [
        constraint.compute_penalty(constraint.sum_rows(np.r_[:40, row])) for row in range(40, 50)
    ]
    expected = np.array(penalties) - constraint.compute_penalty(sums)
    assert constraint.compute_costs(sums, np.arange(40, 50)) == pytest.approx(expected, abs=1e-4)


def build_search(strength, rng, selected_count=200, candidate_count=4000, batch_size=500):
    """The priorities favour positive values, and so do the rows that are already selected."""
    values = rng.normal(size=selected_count + candidate_count)
    values[:selected_count] += 0.5
    cells = rng.integers(5, size=len(values))
    inclusion = np.r_[
        np.ones(selected_count), np.full(candidate_count, batch_size / candidate_count)
    ]
    constraint = CellConstraint([cells], [strength], values[:, None], inclusion)
    priorities = (0.5 * values[selected_count:] + rng.gumbel(size=candidate_count)).astype("f4")

    def compute_cell_sums(batch):
        return np.bincount(cells, values * np.r_[np.ones(selected_count), batch])

    return BatchSearch(priorities, [constraint], selected_count, batch_size), compute_cell_sums


def test_a_batch_cancels_the_sums_that_its_priorities_and_the_earlier_rows_would_raise():
    rng = np.random.default_rng(0)
    for strength, low, high in [(0, 40, np.inf), (40, -8, 8)]:
        search, compute_cell_sums = build_search(strength, rng)
        batch = search.draw_batch(rng)
        assert batch.sum() == 500
        assert all(low < total < high for total in compute_cell_sums(batch))


@given(candidate_count=st.integers(2, 80), data=st.data())
def test_every_search_returns_exactly_the_batch_size(candidate_count, data):
    rng, batch_size = np.random.default_rng(0), data.draw(st.integers(1, candidate_count - 1))
    search = build_search(10, rng, 3, candidate_count, batch_size)[0]
    batch = search.draw_batch(rng)
    assert batch.sum() == search.evolve_batch(batch, rng)[0].sum() == batch_size


def test_the_genetic_search_finds_a_fitter_batch_than_independent_draws_do():
    rng = np.random.default_rng(0)
    search = build_search(40, rng)[0]
    draws = [search.draw_batch(rng) for _ in range(10)]
    evolved, history = search.evolve_batch(draws[0], rng)
    improvement = search.compute_fitness(evolved) - search.compute_fitness(draws[0])

    assert search.compute_fitness(evolved) > max(map(search.compute_fitness, draws))
    assert history[-1] == pytest.approx(improvement / 500)


@given(
    quotas=st.dictionaries(st.integers(0, 4), st.integers(0, 5000), min_size=1),
    frozen_count=st.sampled_from([0, 7, 100_000]),
    round_count=st.integers(1, 50),
)
def test_the_rounds_raise_every_fold_to_its_whole_quota(quotas, frozen_count, round_count):
    rounds = plan_rounds(quotas, frozen_count, round_count, 0)
    for fold, quota in quotas.items():
        fractions = [round_.end_fraction for round_ in rounds if round_.fold == fold]
        assert fractions[-1:] == [1.0] * bool(quota)
        assert (np.diff([0, *fractions]) > 0).all()


def test_a_small_addition_to_a_large_subset_takes_one_round_for_each_fold():
    assert len(plan_rounds({2: 50, 3: 50}, 10_000, 25, 5)) == 2
    assert len(plan_rounds(dict.fromkeys(range(5), 2000), 0, 25, 0)) >= 20
