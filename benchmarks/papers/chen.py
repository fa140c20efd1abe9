"""Chen et al. (2015): GBA against the plain genetic algorithm."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.page import Row, timed
from benchmarks.papers.task import Task

SEEDS = range(3)
SEARCHES = {
    "`ga-knn`": ("ga-knn", {}),
    "`gba`": ("gba", {}),
    "`gba`, no migration": ("gba", {"migration": 0}),
}


def gba(data: Path) -> Iterator[Row]:
    for name in ("german_credit", "letter", "electricity", "localization_ab"):
        task = Task.load(data, name, 20_000)
        title = f"{name} ({task.accuracy('knn'):.1f})"
        for label, (method, options) in SEARCHES.items():
            runs = [timed(task.select, method, seed, options=options) for seed in SEEDS]
            kept, accuracy, random, seconds = np.mean(
                [
                    (
                        len(rows) / len(task.y),
                        task.accuracy("knn", rows),
                        task.accuracy("knn", task.random_like(rows, seed)),
                        seconds,
                    )
                    for seed, (rows, seconds) in enumerate(runs)
                ],
                axis=0,
            )
            yield {
                "table (all rows)": title,
                "method": label,
                "rows kept": f"{kept:.1%}",
                "1-NN (random)": f"{accuracy:.1f} ({random:.1f})",
                "seconds": f"{seconds:.2f}",
            }
            title = ""
