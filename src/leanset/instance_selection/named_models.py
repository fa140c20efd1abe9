"""What selection needs to know of the model that the user named: its family and its objective."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

Family = Literal["trees", "linear", "any"]

MAX_STUDENT_TREES = 200
"""An ensemble of more trees takes too long to refit in every round."""

_FAMILY_BY_NAME: dict[str, Family] = {
    "lightgbm": "trees",
    "xgboost": "trees",
    "catboost": "trees",
    "forest": "trees",
    "linear": "linear",
    "logistic": "linear",
}
_STUDENT_MODULES = ("lightgbm.", "xgboost.", "sklearn.ensemble._forest.", "sklearn.tree.")
_MODULES_BY_FAMILY: dict[Family, tuple[str, ...]] = {
    "trees": (
        *_STUDENT_MODULES,
        "catboost.",
        "sklearn.ensemble._hist_gradient_boosting.",
        "sklearn.ensemble._gb.",
    ),
    "linear": ("sklearn.linear_model.",),
}
_FAMILY_DESCRIPTIONS: dict[Family, str] = {
    "trees": "a tree-based model",
    "linear": "a linear model",
}
_OBJECTIVE_PARAMETERS = ("objective", "loss", "loss_function", "criterion")


@dataclass(frozen=True)
class NamedModel:
    name: str = ""
    family: Family = "any"
    student: Any = None
    """The user's estimator, if it is refitted as the student in every round."""
    quantile: float | None = None
    """The quantile that the model predicts, if its objective is the pinball loss."""
    variance_power: float = 0.0
    """The Tweedie power of its objective: 0 for squared error, 1 for Poisson and 2 for gamma."""

    def describe_selection(self) -> str:
        if self.student is not None:
            return f"The rows were chosen for {self.name}, which was itself the student."
        if self.family == "any":
            return f"The rows suit all models, as {self.name} is neither tree-based nor linear."
        return f"The rows were chosen for {self.name}, as {_FAMILY_DESCRIPTIONS[self.family]}."


def describe_named_model(name: str, estimator: Any) -> NamedModel:
    """`estimator` is a model passed from Python, or None if `name` is a name or an import path."""
    if estimator is None and name in _FAMILY_BY_NAME:
        return NamedModel(name, _FAMILY_BY_NAME[name])
    models = _unwrap_model(estimator if estimator is not None else _import_model(name))
    quantile, variance_power = _parse_objective(models[-1]) if models else (None, 0.0)
    predicts_mean = quantile is None and not variance_power
    return NamedModel(
        name if estimator is None else type(estimator).__name__,
        _find_family(models),
        estimator if predicts_mean and _can_be_student(estimator) else None,
        quantile,
        variance_power,
    )


def _find_family(models: list[Any]) -> Family:
    for model in models:
        for cls in (model if isinstance(model, type) else type(model)).__mro__:
            for family, modules in _MODULES_BY_FAMILY.items():
                if f"{cls.__module__}.".startswith(modules):
                    return family
    return "any"


def _parse_objective(model: Any) -> tuple[float | None, float]:
    """Return the quantile and Tweedie power of a LightGBM, XGBoost, CatBoost or sklearn model."""
    is_class = isinstance(model, type)
    parameters = {} if is_class or not hasattr(model, "get_params") else model.get_params()
    names = [parameters.get(key) for key in _OBJECTIVE_PARAMETERS]
    names.append((model if is_class else type(model)).__name__)
    objective = " ".join(name for name in names if isinstance(name, str)).lower()
    # CatBoost writes its parameters into the name, as in "Quantile:alpha=0.9".
    inline = objective.partition("=")[2].partition(" ")[0].partition(";")[0]

    def get_number(keys: tuple[str, ...], default: float) -> float:
        values = [parameters.get(key) for key in keys]
        numbers = [value for value in values if isinstance(value, int | float)]
        return float(numbers[0] if numbers else inline.partition(",")[0] or default)

    if "quantile" in objective:
        default = 0.9 if "lgbm" in objective else 0.5
        return get_number(("quantile", "quantile_alpha", "alpha"), default), 0.0
    if {"l1", "mae", "regression_l1"} & set(objective.split()) or "absolute" in objective:
        return 0.5, 0.0
    if "tweedie" in objective:
        return None, max(get_number(("tweedie_variance_power", "power"), 1.5), 0.0)
    return None, 1.0 if "poisson" in objective else 2.0 if "gamma" in objective else 0.0


def _can_be_student(estimator: Any) -> bool:
    """Whether it is a small tree model with no parameter that is tied to the user's own data."""
    if estimator is None or not type(estimator).__module__.startswith(_STUDENT_MODULES):
        return False
    parameters = estimator.get_params()
    # These need a validation set, or name columns that the encoding has rearranged.
    prefixes = ("early_stopping", "monoton", "interaction_con", "categorical_f", "feature_types")
    if any(name.startswith(prefixes) and value is not None for name, value in parameters.items()):
        return False
    # Its probabilities are meant to differ from the table's, which selection would undo.
    if any(parameters.get(name) for name in ("class_weight", "scale_pos_weight", "is_unbalance")):
        return False
    return (parameters.get("n_estimators") or 1) <= MAX_STUDENT_TREES


def _import_model(path: str) -> Any:
    """Return None for a name without a module, or for a bad path, which is reported elsewhere."""
    try:
        return resolve_name(path) if "." in path or ":" in path else None
    except (ImportError, AttributeError, ValueError):
        return None


def _unwrap_model(model: Any) -> list[Any]:
    """Return the model, followed by the last step or inner estimator of each wrapper."""
    if model is None:
        return []
    steps = getattr(model, "steps", None)
    inner = steps[-1][1] if isinstance(steps, list) else vars(model).get("estimator")
    return [model, *_unwrap_model(inner if inner is not None else vars(model).get("regressor"))]
