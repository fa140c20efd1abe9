"""From settings to a configured method. What a method cannot honour is refused."""

from collections.abc import Callable
from typing import Any

from leanset.errors import InputError
from leanset.instance_selection import METHODS
from leanset.instance_selection.base import Method
from leanset.settings import Settings, parse


def build_method(settings: Settings, estimator: Any = None) -> Method:
    """`estimator` is a model passed from Python, which `settings.model` then only describes."""
    name, options = settings.method, settings.method_options
    if (kind := METHODS.get(name)) is None:
        raise InputError(f"there is no method {name!r}: choose from {', '.join(METHODS)}")
    if settings.weight is not None:
        _require(name, "weights", lambda method: method.honours_weights)
    if settings.effort != "normal":
        _require(name, "effort", lambda method: "effort" in method.__struct_fields__)
        options["effort"] = settings.effort
    method = parse(options, kind, f"{name} option")
    return method if settings.model is None else method.for_model(settings.model, estimator)


def _require(name: str, what: str, honours: Callable[[type[Method]], bool]) -> None:
    if not honours(METHODS[name]):
        able = " or ".join(other for other, method in METHODS.items() if honours(method))
        raise InputError(f"the method {name} cannot honour {what}: leave that out, or use {able}")
