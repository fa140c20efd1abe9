"""The form of a manual trigger. It offers no path and no import path, only closed choices."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

import msgspec
from airflow.sdk import Param

from leanset.errors import InputError
from leanset.instance_selection import METHODS
from leanset.models.catalog import MODELS
from leanset.settings import Settings, parse
from leanset.settings.run import Effort, Metric, TaskChoice
from leanset.settings.size import SIZE_EXAMPLES, SIZE_PATTERN

_UNCHANGED = "as in the table's file"


def _choice(text: str, choices: Iterable[str]) -> dict[str, Any]:
    names = {choice: choice for choice in choices}
    return {
        "description": text,
        "type": ["null", "string"],
        "enum": [None, *names],
        "values_display": {"null": _UNCHANGED} | names,
    }


def _number(text: str, hint: str, pattern: str, examples: list[str], **json: Any) -> dict[str, Any]:
    """A text field, since Airflow's number field silently changes what it dislikes.

    `json` limits a number that comes through the REST API.
    """
    return {
        "description": f"{text}: {hint}. Empty: {_UNCHANGED}.",
        "type": ["null", "string", "number"],
        # A plain pattern's refusal would quote the pattern. This one says "<hint> was expected".
        "if": {"type": "string", "not": {"pattern": rf"^\s*({pattern})\s*$"}},
        "then": {"const": hint},
        "examples": examples,
    } | json


_FIELDS = {
    "keep": _number(
        "How much to keep", SIZE_EXAMPLES, SIZE_PATTERN, ["10%", "5,000"], exclusiveMinimum=0
    ),
    "max_loss": _number(
        "What may be lost against the full table, in hundredths of the metric or, for regression, "
        "in percent of the error",
        "a number from 0 to 100, such as 0.5",
        r"[1-9]?\d(\.\d+)?|100",
        ["0.5", "2"],
        minimum=0,
        maximum=100,
    ),
    "task": _choice("Whether the label is a class or a number.", get_args(TaskChoice)),
    "method": _choice("How rows are chosen.", METHODS),
    "effort": _choice(
        "The compute budget of selection. More gives a better subset.", get_args(Effort)
    ),
    "model": _choice("The model that the subset is for, and that judges it.", MODELS),
    "metric": _choice("What the gate judges by.", get_args(Metric)),
    "seed": _number(
        "The seed of all random choices",
        "a whole number such as 42",
        r"0|[1-9]\d{0,9}",
        ["42"],
        minimum=0,
        maximum=2**32 - 1,
        multipleOf=1,
    ),
}
_SIZES = {"keep_share": float, "keep_rows": int}
"""A caller of the REST API may name the kind of size, as JSON does not tell 1.0 from 1."""


def form() -> dict[str, Param]:
    """Every setting starts empty, so a run that nobody fills in gets exactly the file's."""
    fields = {name: Param(None, **field) for name, field in _FIELDS.items()}
    return fields | {"full": Param(False, "Read every file and start afresh.", type="boolean")}


def filled_in(settings: Settings, params: Mapping[str, Any]) -> Settings:
    """`settings` with the form's values, which Airflow has checked against the form."""
    if unknown := sorted(params.keys() - {*_FIELDS, *_SIZES, "full"}):
        raise InputError(
            f"a trigger cannot set {unknown[0]!r}: change it in the table's file, "
            f"or choose from {', '.join(_FIELDS)}, full"
        )
    given = {
        name: value.strip() if isinstance(value, str) else value
        for name, value in params.items()
        if value is not None and name != "full"
    }
    if len(sizes := sorted(given.keys() & {"keep", *_SIZES})) > 1:
        raise InputError(f"{' and '.join(sizes)} each set the size: give only one")
    for name in given.keys() & _SIZES:
        try:
            given["keep"] = msgspec.convert(given.pop(name), _SIZES[name], strict=False)
        except msgspec.ValidationError:
            raise InputError(f"cannot read {name}: set keep to {SIZE_EXAMPLES}") from None
    if given.get("method", settings.method) != settings.method:
        given["options"] = settings.selector_options
    return parse(msgspec.to_builtins(settings) | given, Settings)
