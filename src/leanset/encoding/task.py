"""What is predicted: one of several classes, or a number."""

from collections.abc import Iterable
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
from msgspec import Struct

from leanset.allocation import stratified_sample
from leanset.arrays import Floats, Ints, Targets
from leanset.encoding.labels import class_numbers, label_levels
from leanset.encoding.values import numbers

TaskName = Literal["classification", "regression"]

ONE_STRATUM = ""
"""Rows are counted and shared out by stratum. That is their class, or for a number this one."""
_BINS = 8


class Classification(Struct, frozen=True, tag=True):
    """A row's target is the position of its label in `classes`."""

    name: ClassVar[TaskName] = "classification"
    default_metric: ClassVar[str] = "accuracy"
    fewest_strata: ClassVar[int] = 2

    classes: list[str] = []

    @property
    def strata_names(self) -> list[str]:
        return self.classes

    @property
    def n_strata(self) -> int:
        return len(self.classes)

    def with_strata(self, names: Iterable[str]) -> "Classification":
        return Classification(sorted(names))

    def levels(self, labels: pa.ChunkedArray) -> tuple[list[str], Ints]:
        """The strata that occur, and each row's position among them: -1 if it has no label."""
        return label_levels(labels, self.classes)

    def targets(self, labels: pa.ChunkedArray) -> Ints:
        return class_numbers(labels, self.classes)

    def strata(self, y: Targets) -> Ints:
        return y

    def bins(self, y: Targets) -> Ints:
        """Groups of rows with like targets, numbered without gaps, for what needs classes."""
        return np.unique(y, return_inverse=True)[1]

    def explain(self, y: Targets, prediction: Floats, loss: Floats) -> pa.Table:
        """The scores of some rows, for people to read. NaN marks a row that was not scored."""
        classes, unscored = pa.array(self.classes, pa.string()), np.isnan(prediction)
        predicted = pa.array(np.nan_to_num(prediction).astype(np.int32), mask=unscored)
        return pa.table(
            {
                "label": pa.DictionaryArray.from_arrays(y.astype(np.int32), classes),
                "prediction": pa.DictionaryArray.from_arrays(predicted, classes),
                "label_probability": pa.array(np.exp(-loss), pa.float32(), mask=unscored),
            }
        )

    def sample(self, y: Targets, size: int, rng: np.random.Generator) -> Ints:
        """Ascending positions of a stratified random sample, with a row of each class."""
        return stratified_sample(y, size, rng)


class Regression(Struct, frozen=True, tag=True):
    """A row's target is its label, as float64."""

    name: ClassVar[TaskName] = "regression"
    default_metric: ClassVar[str] = "rmse"
    fewest_strata: ClassVar[int] = 1
    strata_names: ClassVar[list[str]] = [ONE_STRATUM]
    n_strata: ClassVar[int] = 1

    def with_strata(self, names: Iterable[str]) -> "Regression":
        return self

    def levels(self, labels: pa.ChunkedArray) -> tuple[list[str], Ints]:
        return [ONE_STRATUM], np.where(np.isfinite(self.targets(labels)), 0, -1)

    def targets(self, labels: pa.ChunkedArray) -> Floats:
        return numbers(labels)

    def strata(self, y: Targets) -> Ints:
        return np.zeros(len(y), np.int32)

    def bins(self, y: Targets) -> Ints:
        """Quantiles, as in sliced inverse regression. A very common value has one to itself."""
        edges = np.quantile(y, np.arange(1, _BINS) / _BINS, method="lower")
        common = edges[1:][edges[1:] == edges[:-1]]
        return np.unique(2 * np.searchsorted(edges, y) + np.isin(y, common), return_inverse=True)[1]

    def explain(self, y: Targets, prediction: Floats, loss: Floats) -> pa.Table:
        columns = {"label": y, "prediction": prediction, "residual": y - prediction}
        return pa.table(
            {n: pa.array(v, pa.float64(), from_pandas=True) for n, v in columns.items()}
        )

    def sample(self, y: Targets, size: int, rng: np.random.Generator) -> Ints:
        """Ascending positions of rows that lie evenly along the sorted targets."""
        by_target, size = np.lexsort((rng.random(len(y)), y)), min(size, len(y))
        steps = (np.arange(size) + rng.random()) * (len(y) / max(size, 1))
        return np.sort(by_target[steps.astype(np.int64)])


Task = Classification | Regression
TASKS: dict[str, Task] = {task.name: task for task in (Classification(), Regression())}
