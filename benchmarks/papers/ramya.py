"""Ramya and Shashikala: feature selection by a genetic algorithm, beside sklearn-genetic-opt."""

import random
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from benchmarks.page import Row, timed
from benchmarks.papers.task import Task, read
from leanset.arrays import Mask
from leanset.engines import LocalEngine
from leanset.features.genetic_selector import GeneticSelector

SEEDS = range(10)


def feature_search(data: Path) -> Iterator[Row]:
    for name in ("german_credit", "audiology"):
        whole = read(data, name)
        task = Task.split(whole, round(0.6 * len(whole)))
        everything = [((np.ones(task.x.shape[1], bool), 0), 0.0) for _ in SEEDS]
        ours = [timed(_ours, task, seed) for seed in SEEDS]
        peer = [timed(_peer, task, seed, count) for seed, ((_, count), _) in enumerate(ours)]
        searches = {"none": everything, "`--features ga`": ours, "sklearn-genetic-opt": peer}
        for label, runs in searches.items():
            scores = [_accuracy(task, kept, seed) for seed, ((kept, _), _) in enumerate(runs)]
            columns = np.mean([len(set(task.sources[kept])) for (kept, _), _ in runs])
            yield {
                "table": name,
                "selection": label,
                "columns": f"{columns:.0f}",
                "accuracy": f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f}",
                "evaluations": f"{np.mean([count for (_, count), _ in runs]):.0f}",
                "seconds": f"{np.mean([seconds for _, seconds in runs]):.2f}",
            }


def _tree(seed: int) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=seed)


def _accuracy(task: Task, kept: Mask, seed: int) -> float:
    return 100 * _tree(seed).fit(task.x[:, kept], task.y).score(task.x_test[:, kept], task.y_test)


def _ours(task: Task, seed: int) -> tuple[Mask, int]:
    with LocalEngine() as engine:
        selector = GeneticSelector(map=engine.map, random_state=seed)
        selector.fit(task.x, task.y, groups=task.sources)
    return selector.get_support(), selector.evaluations_


def _peer(task: Task, seed: int, evaluations: int) -> tuple[Mask, int]:
    """The same tree and three folds, stopped at the generation nearest to so many evaluations."""
    from sklearn_genetic import GAFeatureSelectionCV
    from sklearn_genetic.callbacks.base import BaseCallback

    class Enough(BaseCallback):
        def on_step(self, record, logbook, estimator) -> bool:
            # A generation breeds twice the population.
            return len(estimator.fitness_cache) + estimator.population_size >= evaluations

    random.seed(seed)
    selector = GAFeatureSelectionCV(
        _tree(0), cv=3, population_size=20, generations=1000, verbose=False, refit=False
    )
    with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
        selector.fit(task.x, task.y, callbacks=Enough())
    return selector.support_, len(selector.fitness_cache)
