"""The evaluator: it trains one model on any rows, and scores it on a run's held-out rows."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from leanset.arrays import Map, Targets
from leanset.encoding.rows import Rows
from leanset.errors import InputError
from leanset.evaluation.bootstrap import Bootstrap
from leanset.evaluation.inputs import (
    Features,
    InputForm,
    Inputs,
    ZeroCentred,
    features,
    raw_forms,
    whole_space,
)
from leanset.evaluation.judge import build_judge
from leanset.evaluation.limits import model_rows, train_rows
from leanset.evaluation.metrics import metric_for
from leanset.evaluation.results import Training
from leanset.evaluation.scoring import Scores
from leanset.evaluation.targets import TARGETS
from leanset.evaluation.trained import CELLS_AT_ONCE, Trained
from leanset.evaluation.training import Trainer, few_warnings, library_of, weight_parameter
from leanset.evaluation.trial import first_that_works, trial_rows
from leanset.models.catalog import MODELS
from leanset.settings import Settings
from leanset.store.folder import RunFolder, SourceRows
from leanset.store.records import DataFile, EvaluationData, TableName

_CALIBRATION_ROWS = 30_000
_ENCODER_ROWS, _MEDIAN_ROWS = 50_000, 200
_TRIAL_SIZES = (500, 20_000)

log = logging.getLogger(__name__)


class Tested(NamedTuple):
    scores: Scores
    training: Training
    model: Trained | None = None


class Evaluator:
    """`subsets` are those that it will be given, which may have classes that the sample lacks.

    `dropped` names the columns that they lack, and that only the full baseline gets.
    """

    def __init__(
        self,
        folder: RunFolder,
        data: EvaluationData,
        dropped: list[str],
        settings: Settings,
        estimator: Any,
        within: Map,
        subsets: Sequence[SourceRows] = (),
        scored_on: Literal["test", "validation"] = "test",
    ) -> None:
        self.data, self.metric = data, metric_for(settings.metric, data.task)
        self._seed, self._within = settings.seed, within
        self._trainer = Trainer(build_judge(settings, estimator, data.task), settings.seed)
        names: list[TableName] = ["sample", "validation", scored_on]
        self.sample, self.validation, self.held_out = within(
            lambda name: read_rows(folder, name, data.tables[name]), names
        )
        self.target = TARGETS[data.task](
            [rows.table[data.label] for rows in (self.sample, *subsets)],
            [rows.table[data.label] for rows in (self.validation, self.held_out)],
            data.class_names,
        )
        self.sample_targets = self.targets(self.sample)
        bootstrap = Bootstrap(self._keyed(self.held_out, None), settings.seed)
        self.scorer = self.target.scorer(bootstrap, settings.seed)
        self.scorer.require(self.metric)

        some = self.sample.at_most(_ENCODER_ROWS if dropped else 1, self._rng(6)).table
        whole = whole_space(data.space, some, dropped)
        encoded = InputForm("encoded", data.space, whole)
        if library_of(self._trainer.template) == "lightgbm":
            few = self.sample.at_most(_MEDIAN_ROWS, self._rng(6)).table
            encoded = InputForm("encoded", *(ZeroCentred.fit(s, few) for s in (data.space, whole)))
        self.model_limit = model_rows(settings, self.target.outputs, whole.width)
        allowed = train_rows(settings, max((len(rows.ids) for rows in subsets), default=None))
        self.limit = min(self.model_limit, allowed, len(self.sample.ids))
        """The most rows that any one model is trained on."""
        self.full_is_sample = data.sample_rate < 1 or self.limit < len(self.sample.ids)

        self._own_model = estimator is not None or settings.model_name not in MODELS
        self.form, self._spelled = encoded, False
        self.raw_problem: str | None = None
        """Why a user's model could not take the raw columns."""
        if self._own_model:
            raw = raw_forms(whole.encoder, some.schema, dropped, data.label, settings)
            self._choose([(f, s) for f in (*raw, encoded) for s in self.target.label_forms])
        self.drops_columns = self.form.kept != self.form.whole
        self._features: dict[bool, Features] = {}

    def targets(self, rows: SourceRows) -> Targets:
        y = self.target.task.targets(rows.table[self.data.label])
        return y.astype(np.promote_types(y.dtype, np.int64))

    def try_model(self) -> None:
        """Raise a `ModelError` unless the model can be trained on a few rows and predict them."""
        if not self._own_model:
            self._choose([(self.form, self._spelled)])

    def side_by_side(self, jobs: Sequence[Callable[[], Tested]]) -> list[Tested]:
        with few_warnings():
            return self._within(lambda job: job(), jobs)

    def on_subset(self, rows: SourceRows) -> Tested:
        """Thinned by a stratified draw if there are more rows than the limit."""
        if len(rows.ids) > self.limit:
            rows = rows.take(self.target.task.sample(self.targets(rows), self.limit, self._rng(3)))
        return self._test(rows)

    def on_random(self, size: int, number: int = 1) -> Tested:
        """On the stratified random sample of this size and number."""
        return self._test(self._random(size, number))._replace(model=None)

    def on_full(self) -> Tested:
        return self._test(self._random(self.limit, 0), whole=True)._replace(model=None)

    def undersampled(self, size: int) -> Callable[[], Tested] | None:
        """The job that tests the usual practice on an imbalanced table, if the model allows."""
        if size >= len(self.sample.ids) or not weight_parameter(self._trainer.template):
            return None
        if (found := self.target.undersample(self.sample_targets, size, self._rng(7))) is None:
            return None
        rows = self.sample.take(found[0])
        weights = found[1] if rows.weights is None else found[1] * rows.weights
        return partial(self._test, rows._replace(weights=weights))

    def calibrated(self, model: Trained) -> tuple[Trained, Scores | None]:
        """The model to store, and its scores if calibration has changed it."""
        with self._trainer.working():
            if (better := self._calibrate(model)) is None:
                return model, None
            x = self._held_out_features(False)
            return better, self.target.score(self.scorer, better, x, own_rule=False)

    def _test(self, rows: SourceRows, whole: bool = False) -> Tested:
        inputs, x = self._inputs(whole), self._held_out_features(whole)
        training_rows = self._rows(rows, inputs)
        with self._trainer.working():
            model, training = self.target.fit(self._trainer, training_rows, inputs, self._spelled)
            log.info("trained on %d rows in %.1f s", training.rows, training.seconds)
            scored, own_rule = model, self._own_model
            if not self.target.gives_probabilities(model):
                scored, own_rule = self._calibrate(model), True
            return Tested(self.target.score(self.scorer, scored, x, own_rule), training, model)

    def _calibrate(self, model: Trained) -> Trained | None:
        most = min(_CALIBRATION_ROWS, CELLS_AT_ONCE // self.target.outputs)
        rows = self.validation.at_most(most, self._rng(8))
        return self.target.calibrated(model, self._keyed(rows, features(model.inputs, rows.table)))

    def _choose(self, forms: list[tuple[InputForm, bool]]) -> None:
        def attempt(rows: SourceRows, choice: tuple[InputForm, bool]) -> None:
            form, spelled = choice
            for inputs in [form.kept] if form.kept == form.whole else [form.kept, form.whole]:
                with self._trainer.working():
                    examples = self._rows(rows, inputs)
                    model = self.target.fit(self._trainer, examples, inputs, spelled)[0]
                    model.try_predicting(features(inputs, rows.table))

        strata, held_out = (
            self.target.task.strata(self.sample_targets),
            (self.validation, self.held_out),
        )
        samples = (
            trial_rows(self.sample, strata, held_out, self.data.label, size, self._rng(9))
            for size in sorted({min(size, self.limit) for size in _TRIAL_SIZES})
        )
        (self.form, self._spelled), problem = first_that_works(attempt, samples, forms)
        self.raw_problem = problem if self.form.kind == "encoded" and self._own_model else None

    def _held_out_features(self, whole: bool) -> Features:
        if (key := whole and self.drops_columns) not in self._features:
            self._features[key] = features(self._inputs(key), self.held_out.table)
        return self._features[key]

    def _inputs(self, whole: bool) -> Inputs:
        return self.form.whole if whole else self.form.kept

    def _random(self, size: int, number: int) -> SourceRows:
        if size >= len(self.sample.ids):
            return self.sample
        rng = self._rng(2, number)
        return self.sample.take(self.target.task.sample(self.sample_targets, size, rng))

    def _rows(self, rows: SourceRows, inputs: Inputs) -> Rows:
        """To train on."""
        x = features(inputs, rows.table, training=True)
        return Rows(x, self.targets(rows), self.target.task, rows.weights)

    def _keyed(self, rows: SourceRows, x: Features) -> Rows:
        """Held-out rows, with the keys that say which of them are independent."""
        keys = self.data.split.keys(rows.table, rows.ids)
        return Rows(x, self.targets(rows), self.target.task, rows.weights, key=keys)

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *purpose])


def read_rows(folder: RunFolder, table: TableName, files: list[DataFile]) -> SourceRows:
    """A stored table in the order of its row ids, less the rows of weight zero."""
    if not files:
        raise InputError(f"the run's {table} table has no rows: run again with --full")
    rows = folder.rows(table, files)
    if (np.diff(rows.ids) < 0).any():
        rows = rows.take(np.argsort(rows.ids))
    if rows.weights is None:
        return rows
    if not rows.weights.any():
        raise InputError(f"every {table} row has the weight 0: check the --weight column")
    return rows.take(rows.weights > 0)
