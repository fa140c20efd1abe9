"""Whole large tables, split into training, validation and test rows, and models tuned on them."""

import time
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import metrics
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.performance.tables import as_numbers

MAX_ROWS, MAX_TEST_ROWS, MAX_VALIDATION_ROWS = 1_000_000, 100_000, 20_000
MAX_TREES = 500


class TableOptions(NamedTuple):
    is_regression: bool = False
    time_column: str | None = None
    ignored_columns: tuple[str, ...] = ()
    is_one_vs_rest: bool = False


TUNING_TABLES = {
    "covertype": TableOptions(is_one_vs_rest=True),
    "census_kdd": TableOptions(),
    "tennis_matches": TableOptions(time_column="tourney_date"),
    "baseball_pitches": TableOptions(time_column="date", ignored_columns=("game_id",)),
    "beijing_air": TableOptions(is_regression=True),
    "sgemm": TableOptions(is_regression=True),
    "brazil_temperature": TableOptions(is_regression=True, time_column="time"),
}
UNSEEN_TABLES = dict.fromkeys(["localization_coarse", "poker_125k", "skin"], TableOptions())


class Part(NamedTuple):
    x: pd.DataFrame
    y: np.ndarray

    def take(self, indices: np.ndarray | slice) -> "Part":
        return Part(self.x.iloc[indices], self.y[indices])


@dataclass(frozen=True)
class LargeTable:
    training: Part
    validation: Part
    test: Part
    class_count: int
    """0 for regression."""


@lru_cache(1)
def load_large_table(data: Path, name: str, max_rows: int = MAX_ROWS) -> LargeTable:
    """Use the last `max_rows` rows, in time order if the table has one and shuffled otherwise."""
    options = (TUNING_TABLES | UNSEEN_TABLES)[name]
    frame = pd.read_parquet(data / f"{name}.parquet").drop(columns=[*options.ignored_columns])
    if options.time_column is None:
        frame = frame.sample(frac=1, random_state=0)
    else:
        frame = frame.iloc[np.argsort(frame.pop(options.time_column).to_numpy(), kind="stable")]
    frame = frame.tail(max_rows).reset_index(drop=True)
    labels = frame.pop("label")
    if options.is_regression:
        y = labels.to_numpy(float)
    elif options.is_one_vs_rest:
        y = (labels == labels.value_counts().idxmax()).to_numpy(int)
    else:
        y = np.unique(labels.astype(str), return_inverse=True)[1]
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("datetime"), "int64"))
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        frame[column] = frame[column].astype("category").cat.remove_unused_categories()
    test_count, validation_count = (
        min(len(y) // 6, MAX_TEST_ROWS),
        min(len(y) // 12, MAX_VALIDATION_ROWS),
    )
    first, second = len(y) - test_count - validation_count, len(y) - test_count
    parts = map(Part(frame, y).take, (slice(first), slice(first, second), slice(second, None)))
    return LargeTable(*parts, 0 if options.is_regression else int(y.max()) + 1)


def evaluate_model(
    table: LargeTable, model: str, training: Part, weight: np.ndarray | None = None
) -> tuple[float, float]:
    """Return the test loss of a model of `training`, and the CPU seconds that it took."""
    weight = np.ones(len(training.y)) if weight is None else weight / weight.mean()
    start = time.process_time()
    with (
        threadpool_limits(1),
        warnings.catch_warnings(category=ConvergenceWarning, action="ignore"),
    ):
        loss = _EVALUATORS[model](table, training, weight)
    return loss, time.process_time() - start


def fit_lightgbm(
    table: LargeTable,
    training: Part,
    weight: np.ndarray | None,
    leaf_counts: tuple[int, ...] = (15, 127),
) -> lightgbm.Booster:
    """Return the early-stopped booster with the least validation loss."""
    rows = lightgbm.Dataset(*training, weight=weight, params={"verbose": -1})
    validation = rows.create_valid(*table.validation)
    params = {"lambda_l2": 1, "min_sum_hessian_in_leaf": 0.01, "num_threads": 1, "verbose": -1}
    if table.class_count > 2:
        params |= {"objective": "multiclass", "num_class": table.class_count}
    else:
        params |= {"objective": "cross_entropy" if table.class_count else "l2"}
    boosters = []
    for leaf_count in leaf_counts:
        callbacks = [lightgbm.early_stopping(20, verbose=False)]
        sized = params | {"num_leaves": leaf_count}
        boosters.append(lightgbm.train(sized, rows, MAX_TREES, [validation], callbacks=callbacks))
    return min(boosters, key=lambda booster: min(booster.best_score["valid_0"].values()))


def compute_errors(table: LargeTable, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Return each row's absolute residual, or the probability of the classes that it lacks."""
    return abs(y - prediction) if table.class_count <= 2 else 1 - prediction[np.arange(len(y)), y]


def compute_loss(table: LargeTable, y: np.ndarray, prediction: np.ndarray) -> float:
    errors = compute_errors(table, y, prediction.astype(float))
    if table.class_count:
        return float(-np.log(np.maximum(1 - errors, 1e-7)).mean())
    return float(np.sqrt(np.mean(errors**2)))


def _evaluate_lightgbm(table: LargeTable, training: Part, weight: np.ndarray) -> float:
    prediction = fit_lightgbm(table, training, weight).predict(table.test.x, num_threads=1)
    return compute_loss(table, table.test.y, prediction)


def _evaluate_xgboost(table: LargeTable, training: Part, weight: np.ndarray) -> float:
    options = {"enable_categorical": True, "nthread": 1}
    params = {"max_depth": 8, "eta": 0.15, "min_child_weight": 5, "nthread": 1}
    if table.class_count > 2:
        params |= {"objective": "multi:softprob", "num_class": table.class_count}
    elif table.class_count:
        params |= {"objective": "binary:logistic"}
    booster = xgboost.train(
        params,
        xgboost.DMatrix(*training, weight=weight, **options),
        MAX_TREES,
        evals=[(xgboost.DMatrix(*table.validation, **options), "validation")],
        callbacks=[xgboost.callback.EarlyStopping(rounds=15, save_best=True)],
        verbose_eval=False,
    )
    prediction = booster.predict(xgboost.DMatrix(table.test.x, **options))
    return compute_loss(table, table.test.y, prediction)


def _evaluate_linear(table: LargeTable, training: Part, weight: np.ndarray) -> float:
    parts = [table.validation.x, table.test.x, training.x]
    x = as_numbers(pd.concat(parts))
    scaler = make_pipeline(SimpleImputer(), StandardScaler()).fit(x[: len(parts[0])])
    _, x_test, x = np.split(scaler.transform(x).clip(-5, 5), np.cumsum([*map(len, parts[:2])]))
    if not table.class_count:
        return compute_loss(table, table.test.y, Ridge().fit(x, training.y, weight).predict(x_test))
    model = LogisticRegression(C=0.1, max_iter=200).fit(x, training.y, weight)
    probabilities = np.zeros((len(x_test), table.class_count))
    probabilities[:, model.classes_] = model.predict_proba(x_test)
    prediction = probabilities[:, 1] if table.class_count == 2 else probabilities
    return compute_loss(table, table.test.y, prediction)


def _evaluate_quantiles(table: LargeTable, training: Part, weight: np.ndarray) -> float:
    losses = []
    for alpha in (0.1, 0.9):
        model = lightgbm.LGBMRegressor(objective="quantile", alpha=alpha, n_jobs=1, verbose=-1)
        prediction = model.fit(*training, sample_weight=weight).predict(table.test.x)
        losses.append(metrics.mean_pinball_loss(table.test.y, prediction, alpha=alpha))
    return float(np.mean(losses))


_EVALUATORS = {
    "lightgbm": _evaluate_lightgbm,
    "xgboost": _evaluate_xgboost,
    "linear": _evaluate_linear,
    "quantile": _evaluate_quantiles,
}
