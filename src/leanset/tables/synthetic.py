"""Generated tables: the four of Zhai and Song (2022), and a larger one for the demo.

The paper's means and covariances for its Gaussian sets are not available, so these are ours.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from leanset.arrays import Floats, Ints


def circle(rows: int = 1000, seed: int = 0) -> pa.Table:
    """A disc of radius 0.3 in a ring that reaches 0.5, both centred on (0.5, 0.5)."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    inner, outer = np.array([0.0, 0.3])[y], np.array([0.3, 0.5])[y]
    radius, angle = np.sqrt(rng.uniform(inner**2, outer**2)), rng.uniform(0, 2 * np.pi, rows)
    return _table(0.5 + radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), y)


def square(rows: int = 2000, seed: int = 0) -> pa.Table:
    """A unit square in each quadrant, each a class."""
    y = np.arange(rows) % 4
    centres = np.array([[0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5], [0.5, -0.5]])
    return _table(centres[y] + np.random.default_rng(seed).uniform(-0.5, 0.5, (rows, 2)), y)


def gaussian1(rows: int = 1500, seed: int = 0) -> pa.Table:
    """Three overlapping classes in two dimensions."""
    return _gaussians([[0, 0], [3, 0.5], [1.2, 2.8]], rows, seed)


def gaussian2(rows: int = 1500, seed: int = 0) -> pa.Table:
    """Three overlapping classes in three dimensions."""
    return _gaussians([[0, 0, 0], [2.6, 0.6, 1], [0.8, 2.4, -1]], rows, seed)


PAPER_SETS: dict[str, Callable[..., pa.Table]] = {
    "circle": circle,
    "square": square,
    "gaussian1": gaussian1,
    "gaussian2": gaussian2,
}


def waves(rows: int = 60_000, seed: int = 0, columns: int = 6) -> pa.Table:
    """Four classes with winding boundaries in three columns; other columns are noise, as are 1%
    of the labels. The seed draws the rows only, so tables of any seed share one concept."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, columns), np.float32)
    a, b, c = x[:, :3].T
    y = 2 * (np.sin(2.2 * a) + 0.5 * c > b) + (np.cos(1.8 * b + c) > 0.6 * a + 0.2)
    return _table(x, np.where(rng.random(rows) < 0.01, rng.integers(4, size=rows), y))


def _gaussians(means: Sequence[Sequence[float]], rows: int, seed: int) -> pa.Table:
    """Unit variances, with the first two columns correlated differently in each class."""
    y = np.arange(rows) % 3
    x = np.random.default_rng(seed).standard_normal((rows, len(means[0])))
    correlation = np.array([0.0, 0.4, -0.4])[y]
    x[:, 1] = correlation * x[:, 0] + np.sqrt(1 - correlation**2) * x[:, 1]
    return _table(x + np.array(means)[y], y)


def _table(x: Floats, y: Ints) -> pa.Table:
    return pa.table(
        {f"x{place + 1}": column for place, column in enumerate(x.T)} | {"label": y + 1}
    )
