"""The sampler for scikit-learn and imbalanced-learn pipelines."""

import sys
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from leanset.engines import LocalEngine
from leanset.errors import InputError
from leanset.instance_selection import METHODS
from leanset.io.frames import Frame, take, to_column, to_table
from leanset.models.catalog import describe_model
from leanset.settings import Settings, parse
from leanset.workflows.reduce import reduce_table


class Reducer(BaseEstimator):
    """Keeps the rows of a labelled table that matter for training.

    X may be numpy, pandas, polars, Arrow or a sparse matrix, with strings, nulls and timestamps.
    The result holds the caller's own rows in their order, and always all the columns, because a
    pipeline skips its samplers when it predicts.

    Parameters
    ----------
    keep : a share of the rows (0.1) or a count (5000). None is the method's natural size, or 0.1.
    task, method, effort, features, options : as on the command line.
    model : the model that the subset is for, as a name or an estimator. None suits all.
    ignore : columns that take no part in scoring, by name or, for an array, by position.
    group, weight : columns of X; or pass `groups` and `sample_weight` to `fit_resample`.
    segment : a column of X, each of whose values keeps enough rows of each class.
    shard_rows : the most rows that are selected from at once.
    random_state : a seed, a `RandomState`, or None for a new result each time.
    n_jobs : threads; None or -1 is one per core. The result does not depend on it.

    Attributes
    ----------
    sample_indices_ : the ascending positions in X of the rows kept.
    sample_weight_ : their training weights; all 1 unless the caller or the method sets them.
    selected_columns_ : the columns that were scored, after any column selection.
    summary_ : rows and classes before and after, and why other columns were not scored.
    scores_ : a pandas frame with a line for each row of X: whether it was kept, its out-of-fold
        prediction, and how well its label fits.
    """

    _estimator_type = "sampler"

    def __init__(
        self,
        keep: float | None = None,
        *,
        task: str = "auto",
        model: Any = None,
        method: str = "committee",
        effort: str = "normal",
        features: str = "none",
        options: Mapping[str, Any] | None = None,
        ignore: Sequence[str | int] = (),
        group: str | int | None = None,
        weight: str | int | None = None,
        segment: str | int | None = None,
        shard_rows: int = 2**20,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.keep = keep
        self.task = task
        self.model = model
        self.method = method
        self.effort = effort
        self.features = features
        self.options = options
        self.ignore = ignore
        self.group = group
        self.weight = weight
        self.segment = segment
        self.shard_rows = shard_rows
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Frame, y: Frame, sample_weight: Frame = None, groups: Frame = None) -> Self:
        """Choose the rows, and set the attributes."""
        if y is None:
            raise InputError("Reducer requires y to be passed, but the target y is None")
        table = features = to_table(X)
        names = {"group": self.group, "weight": self.weight, "segment": self.segment}
        for role, values in (("label", y), ("weight", sample_weight), ("group", groups)):
            if values is not None:
                if names.get(role) is not None:
                    raise InputError(
                        f"the {role} is given both as a column and as values: give one"
                    )
                table = _append(table, role, values)
                names[role] = table.column_names[-1]
        names["model"], estimator = describe_model(self.model)
        with LocalEngine(self._workers()) as engine:
            chosen = reduce_table(table, self._settings(names), engine, estimator)
        self.sample_indices_, self.sample_weight_, self.summary_, self._scores = chosen
        self.selected_columns_ = self.summary_.roles.scored
        self.n_features_in_ = np.shape(X)[1] if hasattr(X, "shape") else features.num_columns
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(features.column_names, dtype=object)
        return self

    def fit_resample(
        self, X: Frame, y: Frame, sample_weight: Frame = None, groups: Frame = None
    ) -> tuple[Frame, Frame]:
        """The kept rows of X and y, each as the type that it came in."""
        caller = sys._getframe(1).f_globals.get("__name__")
        weighted = self.method in METHODS and METHODS[self.method].sets_weights
        if weighted and caller == "imblearn.pipeline":
            raise InputError(
                f"the method {self.method} needs its weights, and a pipeline drops them: use the "
                "default method, or call fit_resample yourself and train with sample_weight_"
            )
        rows = self.fit(X, y, sample_weight, groups).sample_indices_
        return take(X, rows), take(y, rows)

    @property
    def scores_(self) -> Frame:
        return self._scores().drop_columns("file").to_pandas()

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Frame:
        """The input's names, since every column is passed on."""
        from sklearn.base import OneToOneFeatureMixin

        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def _settings(self, columns: Mapping[str, str | int | None]) -> Settings:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        ignore = [self.ignore] if isinstance(self.ignore, str) else self.ignore
        values = {
            "keep": self.keep,
            "task": self.task,
            "method": self.method,
            "effort": self.effort,
            "features": self.features,
            "options": {name: _plain(value) for name, value in (self.options or {}).items()},
            "ignore": [str(name) for name in ignore],
            "shard_rows": self.shard_rows,
            "seed": seed,
        } | {role: str(name) for role, name in columns.items() if name is not None}
        return parse({name: _plain(value) for name, value in values.items()}, Settings)

    def _workers(self) -> int:
        from joblib import effective_n_jobs

        return int(effective_n_jobs(-1 if self.n_jobs is None else self.n_jobs))


def _append(table: pa.Table, role: str, values: Frame) -> pa.Table:
    column, name = to_column(values), "y" if role == "label" else role
    if not table.num_columns:
        raise InputError("X has no columns")
    if len(column) != table.num_rows:
        raise InputError(f"X has {table.num_rows:,} rows but {name} has {len(column):,}")
    while name in table.column_names:
        name += "_"
    return table.append_column(name, column)


def _plain(value: object) -> object:
    """A parameter grid built with numpy holds numpy scalars."""
    return value.item() if isinstance(value, np.generic) else value
