"""Columns that predict the label by themselves, which usually means that they leak it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from leanset.arrays import Floats, Ints, Targets
from leanset.encoding.task import Regression, Task
from leanset.encoding.values import numbers, shape_of, texts
from leanset.evaluation.results import Leak

_ERRORS_LEFT = 0.05
_FEWEST_ERRORS = 10


def find_leaks(
    table: pa.Table, y: Targets, task: Task, learning: int, columns: Sequence[str]
) -> list[Leak]:
    """The first `learning` rows teach a rule for each column, and the others check it.

    A column is named if it removes 95% of the error of always making the same guess.
    """
    values, places = np.unique(y, return_inverse=True)
    taught, checked, is_number = places[:learning], y[learning:], isinstance(task, Regression)

    def errors(guesses: Ints) -> Floats:
        misses: Floats = abs(values[guesses] - checked)
        return misses if is_number else np.sign(misses)

    usual = np.sort(taught)[learning // 2] if is_number else np.bincount(taught).argmax()
    guessed = errors(np.full(len(checked), usual))
    if np.count_nonzero(guessed) < _FEWEST_ERRORS:
        return []
    leaks, worst = [], float(guessed.sum()) if is_number else len(checked)
    for name in columns:
        if (line := _on_a_line(table[name])) is None:
            continue
        left = float(errors(_nearest_label(line[:learning], taught, line[learning:])).sum())
        if left <= _ERRORS_LEFT * guessed.sum():
            leaks.append(Leak(name, 1 - left / worst, 1 - float(guessed.sum()) / worst))
    return sorted(leaks, key=lambda leak: -leak.accuracy)


def _on_a_line(column: pa.ChunkedArray) -> Floats | None:
    """Missing values go to one end: that a value is missing may itself give the label away."""
    shape = shape_of(column.type)
    if shape == "number":
        return np.nan_to_num(numbers(column), nan=-1e300, posinf=1e299, neginf=-1e299)
    if shape == "category":
        return np.asarray(texts(column).dictionary_encode().indices.fill_null(-1), float)
    return None


def _nearest_label(known: Floats, y: Ints, values: Floats) -> Ints:
    """The commonest label at the nearest known value."""
    levels, level = np.unique(known, return_inverse=True)
    classes = int(y.max()) + 1
    pairs, counts = np.unique(level * classes + y, return_counts=True)
    pairs = pairs[np.lexsort((-counts, pairs // classes))]
    commonest = pairs[np.searchsorted(pairs // classes, np.arange(len(levels)))] % classes
    return np.asarray(commonest[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, values)])
