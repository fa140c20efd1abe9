"""The models that `--model` names, and how many rows each can be trained on.

They all receive the encoded matrix: float32 ranks of about unit variance and one-hot levels.
`svm` and `meb-svm` have `decision_function` and no probabilities; `knn` and `qgda` take no weights.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from leanset.encoding.task import TaskName
from leanset.errors import InputError, MissingDependency
from leanset.models.imported import Estimator, import_estimator, is_estimator

Builder = Callable[[], Estimator]


def _of(path: str, **parameters: Any) -> Builder:
    """A library is imported only when its model is built."""
    return lambda: resolve_name(path)(**parameters)


def _scaled_svr() -> Estimator:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVR

    return TransformedTargetRegressor(SVR(C=10), transformer=StandardScaler())


@dataclass(frozen=True)
class Model:
    classifier: Builder | None
    regressor: Builder | None
    max_rows: int
    """Past this, training or prediction takes many minutes on a few cores."""
    max_cells: int = 2**40
    """Rows times classes, for a model whose memory grows with that."""
    max_classes: int = 2**20
    """For a model that trains on every pair of classes."""
    extra: str | None = None
    """The optional install that it needs, which is also the library's name."""

    def builder(self, task: TaskName) -> Builder | None:
        return self.classifier if task == "classification" else self.regressor


# The library's defaults, since the score should be the one that a user gets. Without the first
# two settings, a rare class's leaves grow until training diverges.
_LIGHTGBM = {
    "reg_lambda": 1,
    "min_child_weight": 0.01,
    "deterministic": True,
    "force_row_wise": True,
    "verbose": -1,
}
_LOGISTIC = _of("sklearn.linear_model:LogisticRegression", max_iter=1000, tol=1e-3)
_FOREST = {"n_estimators": 40, "n_jobs": -1}

MODELS = {
    "lightgbm": Model(
        _of("lightgbm:LGBMClassifier", **_LIGHTGBM),
        _of("lightgbm:LGBMRegressor", **_LIGHTGBM),
        2_000_000,
        max_cells=2**25,
    ),
    "xgboost": Model(
        _of("xgboost:XGBClassifier"),
        _of("xgboost:XGBRegressor"),
        2_000_000,
        max_cells=2**25,
        extra="xgboost",
    ),
    "catboost": Model(
        _of("catboost:CatBoostClassifier", iterations=300, silent=True, allow_writing_files=False),
        _of("catboost:CatBoostRegressor", iterations=300, silent=True, allow_writing_files=False),
        1_000_000,
        max_cells=2**23,
        extra="catboost",
    ),
    "mlp": Model(
        _of("leanset.models.network:NetworkClassifier"),
        _of("leanset.models.network:NetworkRegressor"),
        500_000,
    ),
    "linear": Model(_LOGISTIC, _of("sklearn.linear_model:Ridge"), 1_000_000, max_cells=2**25),
    "forest": Model(
        _of("sklearn.ensemble:RandomForestClassifier", **_FOREST),
        # Breiman's settings for a number. A leaf for each row would also take far more memory.
        _of(
            "sklearn.ensemble:RandomForestRegressor",
            min_samples_leaf=5,
            max_features=1 / 3,
            **_FOREST,
        ),
        1_000_000,
        max_cells=2**22,
    ),
    "elm": Model(_of("leanset.models.elm:ExtremeLearningMachine", hidden=500), None, 2_000_000),
    "knn": Model(
        # One neighbour is the rule that cnn, gba and ga-knn select for, and it needs only one row.
        _of("sklearn.neighbors:KNeighborsClassifier", n_neighbors=1),
        _of("sklearn.neighbors:KNeighborsRegressor"),
        500_000,
    ),
    "svm": Model(_of("leanset.models.meb_svm:gaussian_svm"), _scaled_svr, 30_000, max_classes=300),
    "meb-svm": Model(_of("leanset.models.meb_svm:EnclosingBallSVM"), None, 60_000, max_classes=300),
    "qgda": Model(_of("leanset.models.qgda:QuadraticGaussianClassifier"), None, 2_000_000),
    # With the default smoothing, a one-hot level that a class never has rules that class out.
    "naive-bayes": Model(
        _of("sklearn.naive_bayes:GaussianNB", var_smoothing=0.01), None, 2_000_000
    ),
    "logistic": Model(_LOGISTIC, None, 1_000_000, max_cells=2**25),
}
_OWN = Model(None, None, 1_000_000)
"""The limits of a user's own model."""


def max_training_rows(name: str, classes: int = 1) -> int:
    """The largest table that the model is trained on; a larger one is sampled down to this."""
    model = MODELS.get(name, _OWN)
    if classes > model.max_classes:
        raise InputError(
            f"{name} trains on every pair of classes, so it takes at most "
            f"{model.max_classes} and not {classes:,}: choose another --model"
        )
    return min(model.max_rows, model.max_cells // classes)


def check_model_name(name: str) -> None:
    if name not in MODELS and "." not in name and ":" not in name:
        raise InputError(
            f"unknown model {name!r}: choose from {', '.join(MODELS)}, "
            "or give an import path such as sklearn.tree:DecisionTreeClassifier"
        )


def describe_model(model: Any) -> tuple[str | None, Any]:
    """The `model` setting, and the estimator if `model` is one and not a name.

    The setting spells out an estimator's class and parameters, so that a change is noticed.
    """
    if model is None or isinstance(model, str):
        return model, None
    if isinstance(model, type) or not is_estimator(model):
        raise InputError(
            f"the model {model!r} is not a scikit-learn estimator: pass an instance of one"
        )
    return re.sub(r" at 0x[0-9A-Fa-f]+", "", " ".join(_printed(model).split())), model


def _printed(model: Any) -> str:
    from sklearn.base import BaseEstimator

    if isinstance(model, BaseEstimator):
        return str(model.__repr__(N_CHAR_MAX=10**6))
    return f"{type(model).__name__}({model.get_params()})"


def build_model(name: str, seed: int, task: TaskName = "classification") -> Estimator:
    """An untrained model, from its name or from an import path, which runs code."""
    check_model_name(name)
    if (model := MODELS.get(name)) is None:
        return import_estimator(name, seed)
    if (build := model.builder(task)) is None:
        able = ", ".join(other for other, known in MODELS.items() if known.builder(task))
        raise InputError(f"the model {name} cannot do {task}: choose from {able}")
    if model.extra:
        import_extra(model.extra)
    built = build()
    seeded = "random_state" in built.get_params(deep=False)
    return built.set_params(random_state=seed) if seeded else built


def import_extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise MissingDependency(
            f"the model needs {name}, which is not installed: pip install 'leanset[{name}]'"
        ) from error
