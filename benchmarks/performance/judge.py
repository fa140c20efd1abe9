"""Ordinary models, trained on some rows as they stand and scored with no correction."""

import warnings
from copy import deepcopy

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import metrics
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier, XGBRegressor

from benchmarks.performance.tables import Problem

# With its own defaults for the last two, LightGBM diverges on a rare class.
LIGHTGBM = {"n_jobs": 1, "verbose": -1, "reg_lambda": 1, "min_child_weight": 0.01}
NETWORK = {"hidden_layer_sizes": (64, 64), "learning_rate_init": 0.003, "alpha": 0.01}
PATIENCE = 8
RARE_TEST_ROWS = 100

Losses = dict[str, float]


def losses(problem: Problem, model: str, rows: np.ndarray, weight: np.ndarray | None) -> Losses:
    """The first is the main one. `bias` is how far off the mean prediction is."""
    weight = np.ones(len(rows)) if weight is None else weight / weight.mean()
    with (
        threadpool_limits(1),
        warnings.catch_warnings(category=ConvergenceWarning, action="ignore"),
    ):
        predicted, y = _predict(problem, model, rows, weight), problem.y_test
    if problem.regression:
        return {
            "RMSE": metrics.root_mean_squared_error(y, predicted),
            "MAE": metrics.mean_absolute_error(y, predicted),
            "bias": (predicted.mean() - y.mean()) / y.std(),
        }
    present, counts = np.unique(y, return_counts=True)
    rarest = min(present[counts >= RARE_TEST_ROWS], key=lambda label: (y == label).sum())
    areas = [metrics.roc_auc_score(y == label, predicted[:, label]) for label in present]
    return {
        "log loss": -np.log(predicted[np.arange(len(y)), y]).mean(),
        "ROC AUC": 1 - np.mean(areas),
        "accuracy": (predicted.argmax(1) != y).mean(),
        "bias": predicted[:, rarest].mean() / (y == rarest).mean() - 1,
    }


def _predict(problem: Problem, model: str, rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
    x, x_test, y = problem.x[rows], problem.x_test, problem.y[rows]
    if model in ("linear", "mlp"):
        scaler = make_pipeline(StandardScaler(), SimpleImputer(strategy="constant")).fit(problem.x)
        x, x_test = scaler.transform(x).clip(-5, 5), scaler.transform(x_test).clip(-5, 5)
    if problem.regression:
        centre, unit = problem.y.mean(), problem.y.std()
        return centre + unit * _fit(model, True, x, (y - centre) / unit, weight).predict(x_test)
    classes, y = np.unique(y, return_inverse=True)
    probabilities = np.zeros((len(x_test), max(problem.y.max(), problem.y_test.max()) + 1))
    probabilities[:, classes] = _fit(model, False, x, y, weight).predict_proba(x_test)
    return probabilities.clip(1e-7)


def _fit(model: str, regression: bool, x: np.ndarray, y: np.ndarray, weight: np.ndarray):
    if model == "mlp":
        return _fit_network(regression, x, y, weight)
    untrained = {
        "lightgbm": (LGBMRegressor if regression else LGBMClassifier)(**LIGHTGBM),
        "xgboost": (XGBRegressor if regression else XGBClassifier)(n_jobs=1),
        "linear": Ridge() if regression else LogisticRegression(max_iter=200),
    }[model]
    return untrained.fit(x, y, sample_weight=weight)


def _fit_network(regression: bool, x: np.ndarray, y: np.ndarray, weight: np.ndarray):
    """The epoch with the least loss on every tenth row. scikit-learn would stop on accuracy."""
    network = (MLPRegressor if regression else MLPClassifier)(**NETWORK, random_state=0)
    known = {} if regression else {"classes": np.unique(y)}
    checks, history, best = np.arange(len(y)) % 10 == 0, [], network
    while len(history) < max(15, 300_000 // len(y)):
        network.partial_fit(x[~checks], y[~checks], sample_weight=weight[~checks], **known)
        if regression:
            loss = metrics.mean_squared_error(y[checks], network.predict(x[checks]))
        else:
            loss = metrics.log_loss(
                y[checks], network.predict_proba(x[checks]), labels=known["classes"]
            )
        history.append(loss)
        if (since_best := len(history) - 1 - np.argmin(history)) == 0:
            best = deepcopy(network)
        elif since_best == PATIENCE:
            break
    return best
