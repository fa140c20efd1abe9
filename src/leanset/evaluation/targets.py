"""How the evaluator trains and scores for each task. Nothing else in it asks which task it has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanset.allocation import apportion, rank_in_class
from leanset.arrays import Floats, Ints, Targets
from leanset.encoding.labels import label_levels
from leanset.encoding.rows import Rows
from leanset.encoding.task import Classification, Regression, Task, TaskName
from leanset.encoding.values import plain
from leanset.evaluation.bootstrap import Bootstrap
from leanset.evaluation.calibration import calibrate
from leanset.evaluation.class_scoring import ClassScorer
from leanset.evaluation.inputs import Features, Inputs
from leanset.evaluation.number_scoring import NumberScorer
from leanset.evaluation.results import Training
from leanset.evaluation.scoring import Scorer, Scores
from leanset.evaluation.trained import Classifier, Regressor, lightest
from leanset.evaluation.training import Trainer
from leanset.io.widening import is_string

Model = TypeVar("Model")

IMBALANCE = 5
"""A table is imbalanced if one class has so many times the rows of another."""


class Target(ABC, Generic[Model]):
    """`training` and `held_out` are the label columns of all the tables that will be used."""

    estimator_type: str
    """scikit-learn's name for the models that suit it."""
    task: Task
    outputs: int
    """The classes that training knows, or one."""
    label_forms: list[bool]
    """Whether a user's model gets the labels as the source spells them, in the order to try."""

    @abstractmethod
    def __init__(
        self,
        training: Sequence[pa.ChunkedArray],
        held_out: Sequence[pa.ChunkedArray],
        class_names: Sequence[str] = (),
    ):
        pass

    @abstractmethod
    def scorer(self, bootstrap: Bootstrap, seed: int) -> Scorer[Any]: ...

    @abstractmethod
    def fit(
        self, trainer: Trainer, rows: Rows, inputs: Inputs, spelled: bool
    ) -> tuple[Model, Training]: ...

    @abstractmethod
    def score(self, scorer: Any, model: Model, x: Features, own_rule: bool) -> Scores: ...

    def gives_probabilities(self, model: Model) -> bool:
        """Or needs none."""
        return True

    def calibrated(self, model: Model, validation: Rows) -> Model | None:
        return None

    def undersample(
        self, y: Targets, size: int, rng: np.random.Generator
    ) -> tuple[Ints, Floats] | None:
        """For an imbalanced table, the rows that usual practice keeps, and their weights."""
        return None


class ClassTarget(Target[Classifier]):
    estimator_type = "classifier"
    task: Classification

    def __init__(
        self,
        training: Sequence[pa.ChunkedArray],
        held_out: Sequence[pa.ChunkedArray],
        class_names: Sequence[str] = (),
    ):
        trained, self._labels = _distinct_labels(training, class_names)
        held = _distinct_labels(held_out, [*class_names, *trained])[0]
        # The classes that only held-out rows have come last.
        self.task = Classification([*trained, *sorted(set(held) - set(trained))])
        self.outputs = len(trained)
        # XGBoost needs classes that are numbered without gaps, also in a subset that lacks one.
        numbered = self._labels.to_pylist() == list(range(self.outputs))
        self.label_forms = [False] if numbered else [True, False]

    def scorer(self, bootstrap: Bootstrap, seed: int) -> ClassScorer:
        return ClassScorer(bootstrap, self.task.classes, seed)

    def fit(
        self, trainer: Trainer, rows: Rows, inputs: Inputs, spelled: bool
    ) -> tuple[Classifier, Training]:
        from sklearn.dummy import DummyClassifier

        seen, places = np.unique(rows.y, return_inverse=True)
        given = self._labels.to_numpy()[seen] if spelled else np.arange(len(seen))
        instead = DummyClassifier() if len(seen) == 1 else None
        estimator, training = trainer.fit(rows.features, given[places], _weights(rows), instead)
        numbers = dict(zip(given.tolist(), seen.tolist(), strict=True))
        order = np.array([numbers[label] for label in np.asarray(estimator.classes_).tolist()])
        return Classifier(lightest(estimator), inputs, self._labels, order), training

    def score(self, scorer: ClassScorer, model: Classifier, x: Features, own_rule: bool) -> Scores:
        return scorer.score(model.blocks(x, own_rule))

    def gives_probabilities(self, model: Classifier) -> bool:
        return model.gives_probabilities

    def calibrated(self, model: Classifier, validation: Rows) -> Classifier:
        known = validation.y < self.outputs
        scores = model.scores(validation.features)[known]
        keys = len(validation) if validation.key is None else len(np.unique(validation.key))
        weights = validation.relative_weight[known] * (keys / len(validation))
        found = calibrate(scores, model.seen, validation.y[known], weights, self.outputs)
        return replace(model, calibration=found)

    def undersample(
        self, y: Targets, size: int, rng: np.random.Generator
    ) -> tuple[Ints, Floats] | None:
        counts = np.bincount(y)
        if counts.max() < IMBALANCE * counts[counts > 0].min():
            return None
        quotas, shuffled = apportion(size, np.ones(len(counts)), counts), rng.permutation(len(y))
        rows = np.sort(shuffled[rank_in_class(y[shuffled]) < quotas[y[shuffled]]])
        return rows, counts[y[rows]] / quotas[y[rows]]


class NumberTarget(Target[Regressor]):
    estimator_type = "regressor"

    def __init__(
        self,
        training: Sequence[pa.ChunkedArray],
        held_out: Sequence[pa.ChunkedArray],
        class_names: Sequence[str] = (),
    ):
        self.task, self.outputs, self.label_forms = Regression(), 1, [False]

    def scorer(self, bootstrap: Bootstrap, seed: int) -> NumberScorer:
        return NumberScorer(bootstrap)

    def fit(
        self, trainer: Trainer, rows: Rows, inputs: Inputs, spelled: bool
    ) -> tuple[Regressor, Training]:
        from sklearn.dummy import DummyRegressor

        instead = None if np.ptp(rows.y) else DummyRegressor()
        estimator, training = trainer.fit(rows.features, np.array(rows.y), _weights(rows), instead)
        return Regressor(lightest(estimator), inputs), training

    def score(self, scorer: NumberScorer, model: Regressor, x: Features, own_rule: bool) -> Scores:
        return scorer.score(model.predict(x))


TARGETS: dict[TaskName, type[Target[Any]]] = {
    "classification": ClassTarget,
    "regression": NumberTarget,
}


def _weights(rows: Rows) -> Floats | None:
    return None if rows.weight is None else rows.relative_weight


def _distinct_labels(
    columns: Sequence[pa.ChunkedArray], class_names: Sequence[str]
) -> tuple[list[str], pa.ChunkedArray]:
    """The labels that occur, as text and in the column's own type, sorted by value."""
    labels = pa.chunked_array([plain(column) for column in columns])
    if is_string(labels.type):
        names = sorted(label_levels(labels, class_names)[0])
        return names, pa.chunked_array([names], labels.type)
    found = pc.unique(labels).sort()
    levels, places = label_levels(pa.chunked_array([found]))
    return levels, pa.chunked_array([found.take(np.unique(places, return_index=True)[1])])
