import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanset.encoding.rows import Rows
from leanset.instance_selection.base import Quota, Work
from leanset.instance_selection.importance import ImportanceSampling, inclusion_chances
from tests import samples


def fold_of(y, weight=None):
    return Rows(
        np.zeros((len(y), 1), np.uint8), y, samples.classes(3), weight, np.arange(len(y)) > 2
    )


def draw(fold, probability, quota, seed):
    work = Work(np.random.default_rng(seed))
    return ImportanceSampling().select(
        fold, {"loss": -np.log(probability + 1e-9)}, fold.take(slice(0)), quota, work
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_each_rows_expected_weight_is_its_own_though_hard_rows_are_drawn_more(weighted):
    weight = np.resize([1.0, 2.0], 30) if weighted else np.ones(30)
    fold = fold_of(np.repeat([0, 1, 2], [20, 6, 4]), weight if weighted else None)
    probability, quota, draws = np.linspace(0, 1, 30), Quota(12, np.array([1, 1, 3])), 3000
    total, drawn = np.zeros(30), np.zeros(30)
    for seed in range(draws):
        picks = draw(fold, probability, quota, seed)
        total[picks.rows] += picks.weights
        drawn[picks.rows] += 1
    np.testing.assert_allclose(total / draws, weight, rtol=0.15)
    assert total.sum() / draws == pytest.approx(weight.sum(), rel=0.01)
    assert drawn[:4].sum() > 1.5 * drawn[16:20].sum()


@given(st.integers(1, 30), st.floats(0, 1), st.integers(0, 1000))
def test_any_quota_is_met_with_finite_weights(count, share, seed):
    rng = np.random.default_rng(seed)
    fold = fold_of(rng.integers(3, size=count), rng.choice([0, 1, 1e6], count))
    floors = rng.integers(np.bincount(fold.y, minlength=3) + 1)
    quota = Quota(int(floors.sum() + round(share * (count - floors.sum()))), floors)
    picks = draw(fold, rng.choice([0, 0.5, 1], count), quota, seed)
    assert len(set(picks.rows)) == len(picks.rows) == quota.size
    assert (np.bincount(fold.y[picks.rows], minlength=3) >= floors).all()
    assert np.isfinite(picks.weights).all()
    assert (picks.weights >= fold.weight[picks.rows] * (1 - 1e-9)).all()


def test_a_chance_stops_at_one_and_the_excess_goes_to_the_others():
    chances = inclusion_chances(
        np.array([20.0, 1, 1, 2]), np.zeros(4, int), Quota(2, np.zeros(1, int))
    )
    np.testing.assert_allclose(chances, [1, 0.25, 0.25, 0.5])
