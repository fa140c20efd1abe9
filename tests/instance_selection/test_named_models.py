import numpy as np
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import GammaRegressor, LogisticRegression, QuantileRegressor
from sklearn.metrics import log_loss, mean_pinball_loss, mean_poisson_deviance
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBRegressor

from leanset import Reducer
from leanset.instance_selection.named_models import describe_named_model

QUIET = {"n_jobs": 1, "verbose": -1}


def make_table(row_count, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, 4))
    return x, x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] * x[:, 3] / 2, rng


def make_classes(row_count, seed):
    x, signal, rng = make_table(row_count, seed)
    return x, np.searchsorted([-0.5, 1], signal + rng.normal(size=row_count) / 4)


@pytest.mark.parametrize(
    ("name", "estimator", "family", "is_student"),
    [
        ("catboost", None, "trees", False),
        ("logistic", None, "linear", False),
        ("knn", None, "any", False),
        ("sklearn.ensemble:ExtraTreesClassifier", None, "trees", False),
        ("no.such:Model", None, "any", False),
        ("", LGBMClassifier(), "trees", True),
        ("", LGBMClassifier(n_estimators=2000), "trees", False),
        ("", LGBMClassifier(early_stopping_round=5), "trees", False),
        ("", LGBMRegressor(objective="quantile"), "trees", False),
        ("", RandomForestClassifier(class_weight="balanced"), "trees", False),
        ("", GridSearchCV(make_pipeline(LogisticRegression()), {}), "linear", False),
        ("", KNeighborsClassifier(), "any", False),
    ],
)
def test_a_models_family(name, estimator, family, is_student):
    model = describe_named_model(name, estimator)
    assert (model.family, model.student is not None) == (family, is_student)


@pytest.mark.parametrize(
    ("estimator", "quantile", "variance_power"),
    [
        (LGBMRegressor(), None, 0),
        (LGBMRegressor(objective="quantile"), 0.9, 0),
        (LGBMRegressor(objective="quantile", alpha=0.05), 0.05, 0),
        (LGBMRegressor(objective="l1"), 0.5, 0),
        (LGBMRegressor(objective="tweedie", tweedie_variance_power=1.2), None, 1.2),
        (XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.7), 0.7, 0),
        (XGBRegressor(objective="count:poisson"), None, 1),
        (CatBoostRegressor(loss_function="Quantile:alpha=0.8"), 0.8, 0),
        (CatBoostRegressor(loss_function="Tweedie:variance_power=1.7"), None, 1.7),
        (HistGradientBoostingRegressor(loss="quantile", quantile=0.25), 0.25, 0),
        (make_pipeline(StandardScaler(), QuantileRegressor(quantile=0.3, alpha=2)), 0.3, 0),
        (GammaRegressor(), None, 2),
    ],
)
def test_a_models_objective(estimator, quantile, variance_power):
    model = describe_named_model("", estimator)
    assert (model.quantile, model.variance_power) == (quantile, variance_power)


@pytest.mark.parametrize(
    ("name", "model"), [("lightgbm", LGBMClassifier(**QUIET)), ("linear", LogisticRegression())]
)
def test_a_named_family_closes_most_of_its_own_gap(name, model):
    (x, y), (test_x, test_y) = make_classes(10_000, 0), make_classes(20_000, 1)

    def compute_loss(rows):
        return log_loss(test_y, model.fit(x[rows], y[rows]).predict_proba(test_x))

    reducer = Reducer(0.05, model=name).fit(x, y)
    random_loss = np.mean([compute_loss(slice(start, None, 20)) for start in range(10)])
    gap = random_loss - compute_loss(slice(None))
    assert random_loss - compute_loss(reducer.sample_indices_) > 0.5 * gap > 0
    assert f"chosen for {name}, as a" in " ".join(reducer.summary_.notes)


def test_a_poisson_model_gains_in_its_own_deviance():
    (x, signal, rng), (test_x, test_signal, _) = make_table(20_000, 0), make_table(20_000, 1)
    y, test_y = (rng.poisson(np.exp(values / 1.5)) for values in (signal, test_signal))
    model = LGBMRegressor(objective="poisson", **QUIET)

    def compute_deviance(rows):
        return mean_poisson_deviance(test_y, model.fit(x[rows], y[rows]).predict(test_x))

    selected = Reducer(0.1, task="regression", model=model).fit(x, y).sample_indices_
    assert compute_deviance(selected) < min(compute_deviance(slice(n, None, 10)) for n in range(5))


def test_a_quantile_model_is_no_worse_in_its_own_loss():
    (x, signal, rng), (test_x, test_signal, _) = make_table(30_000, 0), make_table(20_000, 1)
    y, test_y = (values + rng.exponential(size=len(values)) for values in (signal, test_signal))
    model = LGBMRegressor(objective="quantile", alpha=0.95, **QUIET)

    def compute_loss(rows):
        return mean_pinball_loss(test_y, model.fit(x[rows], y[rows]).predict(test_x), alpha=0.95)

    selected = Reducer(0.1, model=model).fit(x, y).sample_indices_
    assert compute_loss(selected) < np.mean([compute_loss(slice(n, None, 10)) for n in range(5)])


def test_a_small_tree_model_is_the_student_and_gives_the_same_rows_on_any_threads():
    (x, y), model = make_classes(1200, 0), DecisionTreeClassifier()
    first, second = (Reducer(0.1, model=model, n_jobs=count).fit(x, y) for count in (1, 2))
    stump = Reducer(0.1, model=DecisionTreeClassifier(max_depth=1)).fit(x, y)

    assert "itself the student" in " ".join(first.summary_.notes)
    assert [*first.sample_indices_] == [*second.sample_indices_] != [*stump.sample_indices_]
