"""Selection time on Covertype: each method against the default, and cnn against a peer."""

import multiprocessing
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.page import Row, timed
from benchmarks.papers.task import Task, read
from leanset.arrays import Floats, Ints
from leanset.features import FEATURES
from leanset.instance_selection import METHODS

PEER_SECONDS = 20


def methods(data: Path) -> Iterator[Row]:
    task, small = Task.load(data, "covertype", share=0.95), Task.load(data, "covertype", 2000)
    choices = {f"`{name}`": {"method": name} for name in METHODS} | {
        f"`--features {name}`": {"method": "committee", "features": name} for name in FEATURES
    }
    default = None
    for label, settings in choices.items():
        small.select(**settings)  # loads the libraries and the compiled loops
        rows, seconds = timed(task.select, **settings)
        default = default or seconds
        yield {
            "method": label,
            "rows kept": f"{len(rows) / len(task.y):.1%}",
            "seconds": f"{seconds:.1f}",
            "against the default": f"{seconds / default:.1f}",
        }


def condensing(data: Path) -> Iterator[Row]:
    drawn, whole = Task.load(data, "covertype", 25_000), read(data, "covertype")
    leading = np.random.default_rng(0).permutation(25_000)
    commonest = np.bincount(drawn.y).argmax()
    tasks = {
        "at random": drawn,
        "at random, commonest class against the rest": replace(
            drawn, y=1 * (drawn.y == commonest), y_test=1 * (drawn.y_test == commonest)
        ),
        "from the file's first 25,000": Task.split(whole.take(leading), 20_000),
    }
    drawn.select("cnn")  # loads the compiled loops
    for name, task in tasks.items():
        rows, ours = timed(task.select, "cnn")
        peer_rows, theirs = _peer_within(PEER_SECONDS, task)
        bound = "over " if peer_rows is None else ""
        yield {
            "20,000 rows": name,
            "`cnn`": f"{ours:.2f} s, {_outcome(task, rows)}",
            "imbalanced-learn": f"{bound}{theirs:.1f} s, {_outcome(task, peer_rows)}",
            "ratio of times": f"{bound}{theirs / ours:.0f}",
        }


def _outcome(task: Task, rows: Ints | None) -> str:
    return "stopped" if rows is None else f"{len(rows):,} rows, {task.accuracy('knn', rows):.1f}%"


def _peer_within(seconds: float, task: Task) -> tuple[Ints | None, float]:
    with multiprocessing.get_context("spawn").Pool(1) as process:
        process.apply(_peer, (np.eye(4), np.arange(4) % 2))  # starts it and loads the libraries
        try:
            return process.apply_async(timed, (_peer, task.x, task.y)).get(seconds)
        except multiprocessing.TimeoutError:
            return None, seconds


def _peer(x: Floats, y: Ints) -> Ints:
    from imblearn.under_sampling import CondensedNearestNeighbour

    sampler = CondensedNearestNeighbour(random_state=0)
    sampler.fit_resample(x, y)
    return sampler.sample_indices_
