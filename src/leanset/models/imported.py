"""A user's own model, named by an import path."""

import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from leanset.errors import InputError

Estimator = Any
"""A scikit-learn classifier, regressor or pipeline; scikit-learn publishes no types."""


def is_estimator(model: object) -> bool:
    return hasattr(model, "fit") and hasattr(model, "get_params")


def import_estimator(path: str, seed: int) -> Estimator:
    """`package.module:name` may name a class, an estimator or a pipeline."""
    # A command's Python does not look in the current folder. Coming last, it hides no package.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = resolve_name(path)
    except Exception as error:
        raise InputError(
            f"cannot import the model {path!r} ({type(error).__name__}: {error}): "
            "check the path and install its package"
        ) from error
    if not is_estimator(found):
        raise InputError(
            f"{path!r} is not a scikit-learn estimator: name a class such as "
            "sklearn.tree:DecisionTreeClassifier, or a variable that holds a model or a pipeline"
        )
    if not isinstance(found, type):
        return found
    try:
        model = found()
    except TypeError as error:
        raise InputError(
            f"the model {path!r} needs arguments: put an instance of it in a module, and name that"
        ) from error
    seeded = "random_state" in model.get_params(deep=False)
    return model.set_params(random_state=seed) if seeded else model
