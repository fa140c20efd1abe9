import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize

from leanset.models.balls import cover
from leanset.models.meb_svm import boundary_rows
from leanset.models.partition import partition

tables = arrays(
    np.float32, st.tuples(st.integers(1, 60), st.integers(1, 4)), elements=st.integers(-3, 3)
)


def smallest_radius(points):
    """The exact answer, from the dual: the greatest weighted variance of the points."""
    count = len(points)
    best = minimize(
        lambda u: (u @ points) @ (u @ points) - u @ (points**2).sum(axis=1),
        np.full(count, 1 / count),
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda u: u.sum() - 1},
        tol=1e-12,
    )
    return np.sqrt(max(-best.fun, 0))


@pytest.mark.parametrize("epsilon", [0.3, 0.05, 0.005])
def test_each_ball_is_within_epsilon_of_the_smallest(epsilon):
    x = np.random.default_rng(0).normal(size=(200, 5))
    balls = cover(x, 15, epsilon)
    smallest = np.array([smallest_radius(x[balls.of_row == b]) for b in range(len(balls.radii))])
    assert (balls.radii <= (1 + epsilon) * smallest + 1e-6).all()
    assert (balls.radii >= smallest - 1e-6).all()


@given(tables, st.integers(1, 20))
def test_every_row_lies_in_its_ball(x, ball_rows):
    balls = cover(x, ball_rows, 0.05)
    distances = np.linalg.norm(x - balls.centres[balls.of_row], axis=1)
    assert (distances <= balls.radii[balls.of_row] + 1e-9).all()


@given(tables, st.integers(1, 20))
def test_groups_hold_every_row_once_and_are_bounded(x, size):
    order, bounds = partition(x, size)
    assert sorted(order) == list(range(len(x)))
    assert (bounds[0], bounds[-1]) == (0, len(x))
    assert 1 <= np.diff(bounds).min() <= np.diff(bounds).max() <= size


def test_groups_follow_clusters():
    rng = np.random.default_rng(0)
    cluster = rng.integers(2, size=300)
    order, bounds = partition(rng.normal(size=(300, 6)) + 20 * cluster[:, None], 200)
    assert [len(set(cluster[rows])) for rows in np.split(order, bounds[1:-1])] == [1, 1]


def test_mixed_balls_are_kept_whole_and_far_pure_balls_are_dropped():
    x = np.random.default_rng(0).uniform(-1, 1, size=(3000, 2))
    y = (x[:, 0] > 0).astype(int)
    y[np.argmin(np.abs(x - [0.6, 0]).sum(axis=1))] = 0
    near, ball = boundary_rows(x, y, 12, 0.05)
    share = np.bincount(ball, y) / np.bincount(ball)
    mixed = ((share > 0) & (share < 1))[ball]
    assert near[mixed].all()
    assert near[~mixed].any()
    assert near[x[:, 0] < -0.4].mean() < 0.05
