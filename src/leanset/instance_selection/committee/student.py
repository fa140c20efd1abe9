"""The student: a model of the subset so far, which stands in for the user's model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from leanset.arrays import Codes, Floats, Map
from leanset.errors import InputError
from leanset.instance_selection.committee.features import FeatureEncoder
from leanset.instance_selection.committee.view import Examples, TableView
from leanset.learners.boosting import BoostedTrees, BoostingParams
from leanset.learners.dataset import Dataset, transpose_codes
from leanset.learners.objectives import Objective
from leanset.learners.scaling import CodeScaler


@dataclass(frozen=True)
class FittedEstimator:
    """A scikit-learn estimator, fitted on one thread and with a fixed seed."""

    estimator: Any
    scaler: CodeScaler
    classes: Any
    """The classes among the training rows, or None for regression."""

    @classmethod
    def fit(cls, estimator: Any, data: Dataset, code_values: Floats, rng: Generator) -> Self:
        from sklearn.base import clone

        estimator, codes = clone(estimator), transpose_codes(data.codes)
        fixed = {"n_jobs": 1, "random_state": int(rng.integers(2**31))}
        estimator.set_params(**{key: fixed[key] for key in fixed.keys() & estimator.get_params()})
        scaler, classes, y = CodeScaler.fit(codes, code_values), None, data.y
        if data.objective.class_count:
            classes, y = np.unique(data.y, return_inverse=True)
        try:
            estimator.fit(scaler.transform(codes)[:, :-1], y, sample_weight=data.weight)
        except Exception as error:
            name = type(estimator).__name__
            raise InputError(f"the model {name} failed on {len(y):,} rows: {error}") from error
        return cls(estimator, scaler, classes)

    def predict_mean(self, codes: Codes, objective: Objective) -> Floats:
        x = self.scaler.transform(transpose_codes(codes))[:, :-1]
        if self.classes is None:
            return np.asarray(self.estimator.predict(x), np.float32).reshape(-1, 1)
        probabilities = np.zeros((len(x), objective.class_count), np.float32)
        probabilities[:, self.classes] = self.estimator.predict_proba(x)
        return probabilities[:, -objective.output_count :]


@dataclass(frozen=True)
class Student:
    encoder: FeatureEncoder
    model: BoostedTrees | FittedEstimator

    @classmethod
    def fit(
        cls,
        examples: Examples,
        view: TableView,
        params: BoostingParams,
        estimator: Any,
        rng: Generator,
    ) -> Self:
        """Fit `estimator` on `examples`, which must not be empty, or boosted trees if it is None.

        Categories are not cross-fitted, so the student overfits them as the user's model will.
        """
        encoder = FeatureEncoder.fit(examples, view)
        data = encoder.build_dataset(examples, view.objective)
        if estimator is None or not np.ptp(examples.y):
            return cls(encoder, BoostedTrees.fit(data, params, rng))
        code_values = encoder.get_code_values(view)
        return cls(encoder, FittedEstimator.fit(estimator, data, code_values, rng))

    def predict_mean(self, examples: Examples, objective: Objective) -> Floats:
        codes = self.encoder.encode_examples(examples)
        if isinstance(self.model, FittedEstimator):
            return self.model.predict_mean(codes, objective)
        return objective.to_mean(self.model.predict_raw(codes))


def tune_student(
    training: Examples,
    validation: Examples,
    view: TableView,
    candidates: list[BoostingParams],
    rng: Generator,
    map_: Map,
) -> tuple[BoostingParams, float]:
    """Return the candidate with the least validation loss, stopped early, and that loss."""
    encoder = FeatureEncoder.fit(training, view)
    data = encoder.build_dataset(training, view.objective, rng)
    held_out = encoder.build_dataset(validation, view.objective)
    boosters = map_(
        lambda unit: BoostedTrees.fit(data, *unit, held_out),
        list(zip(candidates, rng.spawn(len(candidates)), strict=True)),
    )
    losses = [held_out.compute_loss(booster.predict_raw(held_out.codes)) for booster in boosters]
    return boosters[int(np.argmin(losses))].params, min(losses)
