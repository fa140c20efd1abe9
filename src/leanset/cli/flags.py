"""Command-line flags, made from the settings model."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import msgspec

from leanset.errors import InputError
from leanset.settings import Job, Settings, parse, read_config
from leanset.settings.run import choices_of

ENGINE_FLAGS = ("engine", "master", "workers")
_COLUMNS = ("label", "ignore", "group", "time", "weight", "segment")


@cache
def _fields() -> dict[str, dict[str, Any]]:
    return dict(msgspec.json.schema(Job)["$defs"]["Job"]["properties"])


def add_settings(parser: ArgumentParser, without: Collection[str] = ()) -> None:
    """A flag for every setting but those named, the engine's flags and --config."""
    first = ["label", "task", "keep", "method", "effort"]
    names = dict.fromkeys([*first, *Settings.__struct_fields__, *ENGINE_FLAGS])
    add_flags(parser, [name for name in names if name not in without])
    parser.add_argument("--config", metavar="FILE", help="a YAML file of settings; flags win")


def add_flags(parser: ArgumentParser, names: Sequence[str]) -> None:
    """A flag that is not given is absent from the parsed arguments."""
    for name in names:
        field = _fields()[name]
        flag, metavar, default = name.replace("_", "-"), name.split("_")[-1].upper(), ""
        if name == "options":
            flag, metavar = "option", "NAME=VALUE"
        elif name == "catalog":
            metavar = "NAME"
        elif name in _COLUMNS:
            metavar = "COL"
        elif choices := choices_of(field):
            metavar = "{" + ",".join(choices) + "}"
        if field.get("default") not in (None, [], (), {}):
            default = f" (default: {field['default']})"
        repeats = field.get("type") in ("array", "object")
        parser.add_argument(
            f"--{flag}",
            dest=name,
            metavar=metavar,
            default=SUPPRESS,
            action="append" if repeats or name == "label" else "store",
            help=(field["description"] + ("; may repeat" if repeats else default)).replace(
                "%", "%%"
            ),
        )


def read_job(arguments: Namespace, without: Collection[str] = ()) -> Job:
    """The config file's values, less those named, overridden by the command line."""
    values = read_config(arguments.config) if arguments.config else {}
    values = {name: value for name, value in values.items() if name not in without}
    given = {n: v for n, v in vars(arguments).items() if n in _fields() and v is not None}
    if "label" in given:
        given["label"], *others = given["label"]
        if others:
            raise InputError("--label is given twice, and leanset predicts one column: name one")
    if "options" in given:
        inherited = values.get("options")
        given["options"] = (inherited if isinstance(inherited, dict) else {}) | dict(
            map(_option, given["options"])
        )
    return parse(values | given, Job)


def _option(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--option {text!r} has no value: write NAME=VALUE")
    try:
        return name, msgspec.json.decode(value, type=bool | int | float)
    except msgspec.DecodeError:
        return name, value
