"""Fitting a copy of any scikit-learn estimator: on one thread, seeded, and timed."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from threadpoolctl import ThreadpoolController

from leanset.arrays import Floats, Targets
from leanset.engines.cost import measure
from leanset.errors import InputError
from leanset.evaluation.inputs import Features
from leanset.evaluation.results import Training
from leanset.models.imported import Estimator

_LONGEST_PROBLEM = 300
_CATBOOST_DEFAULTS: list[tuple[str, Any, set[str]]] = [
    ("silent", True, {"verbose", "logging_level"}),
    ("allow_writing_files", False, set()),
]
"""A parameter, its value, and the parameters that a user may have given in its place."""


class ModelError(InputError):
    """The model raised an error while it was trained or while it predicted."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem, self.advice = name, problem, "mend it or choose another --model"

    def __str__(self) -> str:
        return f"the model {self.name} failed ({self.problem}); {self.advice}"


class Trainer:
    """Thread pools that share cores spin against each other, so models run side by side instead."""

    def __init__(self, template: Estimator, seed: int) -> None:
        self.template, self._seed = template, seed
        self._openmp = ThreadpoolController().select(user_api="openmp")

    @contextmanager
    def working(self) -> Iterator[None]:
        """Holds OpenMP to the calling thread, and turns any failure into a `ModelError`."""
        try:
            with self._openmp.limit(limits=1):
                yield
        except (MemoryError, ModelError):
            raise
        except Exception as error:
            problem = f"{type(error).__name__}: {' '.join(str(error).split())}"
            if len(problem) > _LONGEST_PROBLEM:
                problem = problem[:_LONGEST_PROBLEM] + "..."
            raise ModelError(type(self.template).__name__, problem) from error

    def fit(
        self, x: Features, y: Targets, weights: Floats | None, instead: Estimator = None
    ) -> tuple[Estimator, Training]:
        with self.working():
            model = _unfitted(self.template) if instead is None else instead
            model.set_params(**self._overrides(model))
            arguments = {} if weights is None else {weight_parameter(model): weights}
            with measure() as cost:
                start = time.thread_time()
                model.fit(x, y, **arguments)
                cpu_seconds = time.thread_time() - start
        return model, Training(len(y), cost.seconds, cpu_seconds, cost.peak_bytes)

    def _overrides(self, model: Estimator) -> dict[str, Any]:
        """One thread, no printing, and a seed wherever the model or a part of it has none."""
        nested = {f"{name}__": part for name, part in model.get_params().items()}
        return {
            prefix + name: value
            for prefix, part in {"": model, **nested}.items()
            if hasattr(part, "get_params") and not isinstance(part, type)
            for name, value in self._own_overrides(part)
        }

    def _own_overrides(self, part: Estimator) -> Iterator[tuple[str, Any]]:
        given, library = part.get_params(deep=False), library_of(part)
        # None means one thread to scikit-learn, and every core to these libraries.
        if given.get("n_jobs") or library in ("lightgbm", "xgboost"):
            yield "n_jobs", 1
        if given.get("random_state", 0) is None:
            yield "random_state", self._seed
        if library == "lightgbm" and not {"verbose", "verbosity"} & set(given):
            yield "verbose", -1
        if library == "catboost":
            yield "thread_count", 1
            seed = ("random_seed", self._seed, {"random_state"})
            for name, value, aliases in [*_CATBOOST_DEFAULTS, seed]:
                if not {name, *aliases} & set(given):
                    yield name, value


@contextmanager
def few_warnings() -> Iterator[None]:
    """Hide the warnings that small samples provoke. Enter it before any thread starts."""
    with warnings.catch_warnings():
        # scikit-learn suspects a regression problem when a small subset has many classes.
        warnings.filterwarnings("ignore", "The number of unique classes is greater than 50%")
        yield


def weight_parameter(model: Estimator) -> str:
    """The argument of `fit` that takes row weights; empty if there is none."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (inner := weight_parameter(last)) and f"{name}__{inner}"
    if isinstance(model, TransformedTargetRegressor):
        return "sample_weight" if model.regressor is None else weight_parameter(model.regressor)
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else ""


def library_of(model: Estimator) -> str:
    return type(model).__module__.partition(".")[0]


def _unfitted(template: Estimator) -> Estimator:
    from sklearn.base import clone

    try:
        return clone(template)
    except RuntimeError:
        # CatBoost copies its list parameters, which `clone` takes for a fault.
        return deepcopy(template)
