"""Shrinkage LDA, the Pearson filter and QGDA, against naive Bayes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import multilabel_confusion_matrix

from benchmarks.page import Row, timed
from benchmarks.papers.task import ENCODER_ROWS, Task
from leanset.arrays import Ints, serial
from leanset.features import choose_columns
from leanset.models.catalog import build_model

SHARES = (0.8, 0.85, 0.9)
CHAINS = [
    ("naive-bayes", []),
    ("naive-bayes", ["slda", "pearson"]),
    ("qgda", []),
    ("qgda", ["pearson"]),
    ("qgda", ["slda"]),
    ("qgda", ["slda", "pearson"]),
]


def qgda(data: Path) -> Iterator[Row]:
    for name in ("covertype", "localization_ab"):
        tasks = [Task.load(data, name, share=share) for share in SHARES]
        for model, chain in CHAINS:
            runs = [timed(_predict, task, model, chain) for task in tasks]
            accuracies = [
                100 * np.mean(predicted == task.y_test)
                for task, ((predicted, _), _) in zip(tasks, runs, strict=True)
            ]
            (predicted, columns), seconds = runs[0]
            counts = multilabel_confusion_matrix(tasks[0].y_test, predicted)
            specificity, sensitivity = 100 * (counts.diagonal(0, 1, 2) / counts.sum(2)).mean(0)
            yield {
                "table": name,
                "`--model`": model,
                "`--features`": ",".join(chain) or "none",
                "columns": str(columns),
                "accuracy": " / ".join(f"{accuracy:.1f}" for accuracy in accuracies),
                "sensitivity": f"{sensitivity:.1f}",
                "specificity": f"{specificity:.1f}",
                "seconds": f"{seconds:.1f}",
            }


def _predict(task: Task, model: str, chain: list[str]) -> tuple[Ints, int]:
    sample = slice(ENCODER_ROWS)
    choice = choose_columns(chain, task.x[sample], task.y[sample], task.sources, 0, serial, {})
    x, x_test = (rows[:, np.isin(task.sources, choice.sources)] for rows in (task.x, task.x_test))
    if choice.projection:
        x, x_test = choice.projection.apply(x), choice.projection.apply(x_test)
    return build_model(model, 0).fit(x, task.y).predict(x_test), x.shape[1]
