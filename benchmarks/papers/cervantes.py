"""Cervantes et al. (2008): the two-stage SVM against one that is trained on every row."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.page import Row, timed
from benchmarks.papers.task import Task
from leanset.models.catalog import build_model

ROWS = 25_000


def meb_svm(data: Path) -> Iterator[Row]:
    tasks = {"the paper's example 1": _linear_example(200_000)} | {
        name: Task.load(data, name, ROWS) for name in ("skin", "letter", "adult", "covertype")
    }
    build_model("meb-svm", 0).fit(np.eye(2), [0, 1])  # loads the compiled loops
    for name, task in tasks.items():
        full, full_seconds = timed(build_model("svm", 0).fit, task.x, task.y)
        staged, staged_seconds = timed(build_model("meb-svm", 0).fit, task.x, task.y)
        yield {
            "table": name,
            "training rows": f"{len(task.y):,}",
            "in second stage": f"{len(staged.rows_) / len(task.y):.1%}",
            "`svm`": f"{100 * full.score(task.x_test, task.y_test):.2f}",
            "`meb-svm`": f"{100 * staged.score(task.x_test, task.y_test):.2f}",
            "`svm`, seconds": f"{full_seconds:.2f}",
            "`meb-svm`, seconds": f"{staged_seconds:.2f}",
        }


def _linear_example(rows: int) -> Task:
    x = np.random.default_rng(0).uniform(0, 40, (2, rows + 5000))
    label = 1.2 * x[0] + 2.3 * x[1] + 10 > 95
    return Task.split(pa.table({"x1": x[0], "x2": x[1], "label": label}), rows)
