"""What a user would do instead. Each takes a problem, a size and a generator.

It returns the rows to keep, and their weights if it needs any.
"""

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.performance.judge import LIGHTGBM
from benchmarks.performance.tables import Problem
from leanset.allocation import allocate
from leanset.encoding.task import Classification, Regression

Choice = tuple[np.ndarray, np.ndarray | None]


def random(problem: Problem, size: int, rng: np.random.Generator) -> Choice:
    task = Regression() if problem.regression else Classification()
    return task.sample(problem.y, size, rng), None


def thinning(problem: Problem, size: int, rng: np.random.Generator) -> Choice:
    """Rare classes kept and common ones thinned, with weights."""
    return _draw(1 / np.bincount(problem.y)[problem.y], size, rng)


def local_case_control(problem: Problem, size: int, rng: np.random.Generator) -> Choice:
    """Fithian and Hastie (2014): chances that grow with a pilot model's error, with weights."""
    x, y, folds = problem.x, problem.y, KFold(5, shuffle=True, random_state=0)
    if problem.regression:
        error = abs(y - cross_val_predict(LGBMRegressor(**LIGHTGBM), x, y, cv=folds))
    else:
        pilot = cross_val_predict(
            LGBMClassifier(**LIGHTGBM), x, y, cv=folds, method="predict_proba"
        )
        error = 1 - pilot[np.arange(len(y)), y]
    return draw_by_error(error, size, rng)


def draw_by_error(error: np.ndarray, size: int, rng: np.random.Generator) -> Choice:
    # An even part bounds the weights of the rows that the pilot finds easy.
    return _draw(error + 0.4 * error.mean(), size, rng)


def uncertainty(problem: Problem, size: int, rng: np.random.Generator, threads: int = 1) -> Choice:
    """Active learning: eight rounds that add the rows of smallest margin."""
    x, y, kept = problem.x, problem.y, np.zeros(len(problem.y), bool)
    kept[rng.choice(len(y), size // 4, replace=False)] = True
    quick = {"n_estimators": 25, "learning_rate": 0.35, "num_leaves": 127, "max_bin": 63}
    model = LGBMClassifier(**LIGHTGBM | quick | {"n_jobs": threads}, min_child_samples=5)
    for total in np.geomspace(size // 4, size, 9).round().astype(int)[1:]:
        probabilities = model.fit(x[kept], y[kept]).predict_proba(x[~kept])
        margin = np.diff(np.sort(probabilities)[:, -2:])[:, 0]
        kept[np.flatnonzero(~kept)[np.argsort(margin)[: total - kept.sum()]]] = True
    return np.flatnonzero(kept), None


def _draw(odds: np.ndarray, size: int, rng: np.random.Generator) -> Choice:
    """Systematic sampling along shuffled rows, each weighted by the inverse of its chance."""
    chances, order = allocate(size, odds, np.ones(len(odds))), rng.permutation(len(odds))
    marks = np.arange(size) + rng.random() * (1 - 1e-6)
    rows = np.unique(order[np.searchsorted(np.cumsum(chances[order]), marks)])
    return rows, 1 / chances[rows]
