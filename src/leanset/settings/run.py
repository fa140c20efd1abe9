"""The settings that decide which rows are kept and how they are judged."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

import msgspec
from msgspec import Meta

from leanset.errors import InputError
from leanset.settings.reading import Reading
from leanset.settings.size import SIZE_EXAMPLES, parse_size

DEFAULT_SHARE = 0.1
DEFAULT_MODEL = "lightgbm"
JUDGING_SETTINGS = ("time", "metric", "max_loss", "train_rows")
"""The settings that mean something only where rows are held out."""

Effort = Literal["low", "normal", "high"]
TaskChoice = Literal["auto", "classification", "regression"]
Metric = Literal[
    "accuracy",
    "balanced-accuracy",
    "macro-f1",
    "roc-auc",
    "average-precision",
    "log-loss",
    "rmse",
    "mae",
    "r2",
]
Parsed = TypeVar("Parsed")


class Settings(Reading, frozen=True, kw_only=True):
    """A change to any of these makes the next run on a store start afresh."""

    task: Annotated[TaskChoice, Meta(description="whether the label is a class or a number")] = (
        "auto"
    )
    keep: Annotated[
        int | float | None,
        Meta(
            description="a share of the input rows (10% or 0.1) or a count (5,000); by default the "
            "method's natural size if it has one, else 0.1"
        ),
    ] = None
    method: Annotated[
        str,
        Meta(
            description="how rows are chosen: committee, ga-entropy, gba, ga-knn, meb, cnn, lsh, "
            "importance or random"
        ),
    ] = "committee"
    effort: Annotated[Effort, Meta(description="the compute budget of selection")] = "normal"
    features: Annotated[
        str,
        Meta(
            description="how columns are chosen: none, ga, pearson, slda, or a chain: slda,pearson"
        ),
    ] = "none"
    options: Annotated[
        dict[str, bool | int | float | str],
        Meta(description="an option of the method (variant=s) or of a selector (ga.islands=4)"),
    ] = {}
    seed: Annotated[int, Meta(ge=0, le=2**32 - 1, description="the seed of all random choices")] = 0
    ignore: Annotated[
        tuple[str, ...], Meta(description="a column to carry through without scoring it")
    ] = ()
    group: Annotated[
        str | None, Meta(description="a column whose groups stay on one side of every split")
    ] = None
    weight: Annotated[str | None, Meta(description="a column of row weights")] = None
    segment: Annotated[
        str | None, Meta(description="a column whose every value must stay well served")
    ] = None
    shard_rows: Annotated[
        int, Meta(ge=100, description="the most rows that one task selects from")
    ] = 2**20
    time: Annotated[
        str | None, Meta(description="a column of times; the latest rows are held out")
    ] = None
    model: Annotated[
        str | None,
        Meta(
            description="the model that the subset is for: lightgbm, xgboost, catboost, forest, "
            "mlp, linear, logistic, elm, knn, svm, meb-svm, qgda, naive-bayes, or the import path "
            "of a scikit-learn estimator; by default it suits all, and lightgbm judges it"
        ),
    ] = None
    metric: Annotated[
        Metric | None, Meta(description="what the gate judges by; by default accuracy or rmse")
    ] = None
    max_loss: Annotated[
        Annotated[float, Meta(ge=0, le=100)] | None,
        Meta(
            description="what may be lost against the full table, in hundredths of the metric or, "
            "for a number, in percent of the error; without --keep, find the smallest such size"
        ),
    ] = None
    train_rows: Annotated[
        int,
        Meta(ge=100, description="the most rows that the stored sample holds or a model trains on"),
    ] = 1_000_000

    def __post_init__(self) -> None:
        share = isinstance(self.keep, float)
        if self.keep is not None and not 0 < self.keep <= (1 if share else math.inf):
            raise InputError(f"keep cannot be {self.keep}: give {SIZE_EXAMPLES}")

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """A stored run's settings, less any that this release does not know."""
        return parse({n: v for n, v in values.items() if n in cls.__struct_fields__}, cls)

    @property
    def model_name(self) -> str:
        """The model that judges the subset."""
        return self.model or DEFAULT_MODEL

    @property
    def selectors(self) -> list[str]:
        """The column selectors, in the order that they apply."""
        names = [name.strip() for name in self.features.split(",")]
        return [] if names == ["none"] else names

    @property
    def method_options(self) -> dict[str, object]:
        return {name: value for name, value in self.options.items() if "." not in name}

    @property
    def selector_options(self) -> dict[str, object]:
        return {name: value for name, value in self.options.items() if "." in name}

    @property
    def searches_size(self) -> bool:
        return self.keep is None and self.max_loss is not None


def parse(values: Mapping[str, Any], kind: type[Parsed], what: str = "setting") -> Parsed:
    """Check plain values against a Struct. Text such as "0.1" is read as its field's type."""
    if issubclass(kind, Settings) and isinstance(values.get("keep"), str):
        values = {**values, "keep": parse_size(values["keep"])}
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, InputError):
            raise error.__cause__ from None
        raise InputError(_explain(str(error), kind, what)) from None


def choices_of(field: Mapping[str, Any]) -> list[str]:
    """The values that a field's JSON schema allows, if it lists them."""
    return [choice for part in field.get("anyOf", [field]) for choice in part.get("enum", [])]


def _explain(problem: str, kind: type[Any], what: str) -> str:
    fields = msgspec.json.schema(kind)["$defs"][kind.__name__]["properties"]
    if found := re.fullmatch("Object contains unknown field `(.*)`", problem, re.DOTALL):
        known = f"choose from {', '.join(fields)}" if fields else "it takes none"
        return f"there is no {what} {found[1]!r}: {known}"
    if found := re.fullmatch("Object missing required field `(.*)`", problem):
        return f"the {what} {found[1]!r} is missing: give {fields[found[1]]['description']}"
    if found := re.fullmatch(r"(.)(.*) - at `\$\.(\w+).*`", problem, re.DOTALL):
        choices = choices_of(fields[found[3]])
        hint = f"; choose from {', '.join(map(str, choices))}" if choices else ""
        return f"bad {what} {found[3]!r}: {found[1].lower()}{found[2]}{hint}"
    return problem
