"""Whether a label holds classes or a number, and whether it can serve as that."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from leanset.arrays import Ints
from leanset.encoding.labels import label_spellings
from leanset.encoding.task import TASKS, Classification, Regression, Task
from leanset.encoding.values import numbers
from leanset.errors import InputError

MAX_CLASSES = 10_000
FEW_CLASSES = 20
"""Up to so many whole numbers are taken for classes, whatever their values."""

_BOTH = "give --task regression if it is a quantity, or --task classification if these are classes"


class LabelValues(Struct, frozen=True):
    """What some rows show of a label."""

    fractions: bool = False
    countless: bool = False
    """It has more values than there may be classes."""
    low: float = np.inf
    high: float = -np.inf


def holds_numbers(kind: pa.DataType) -> bool:
    """A dictionary of numbers is a category by its type, and truth values are two classes."""
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def check_task(wanted: str, field: pa.Field) -> None:
    """Refuse, before any row is read, a label whose type rules out the task."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if wanted == Regression.name and not (holds_numbers(kind) or pa.types.is_boolean(kind)):
        raise InputError(
            f"--task regression needs numbers, and the label {field.name!r} holds {kind} values: "
            "mend or empty the cells that are not plain numbers, or leave --task out"
        )


def read_levels(
    wanted: str, name: str, column: pa.ChunkedArray
) -> tuple[list[str], Ints, LabelValues]:
    """The strata of some rows. Values that cannot be classes are not listed one by one."""
    values = LabelValues()
    if wanted == Regression.name or holds_numbers(column.type):
        y = numbers(column)
        y = y[np.isfinite(y)]
        fractions = bool((y % 1).any())
        listed = wanted == Classification.name or (wanted == "auto" and not fractions)
        countless = listed and pc.count_distinct(pa.array(y)).as_py() > MAX_CLASSES
        values = LabelValues(fractions, countless, y.min(initial=np.inf), y.max(initial=-np.inf))
        if countless or not listed:
            return *Regression().levels(column), values
    levels, places = label_spellings(column)
    _check_class_limit(name, len(levels) > MAX_CLASSES)
    return levels, places, values


def choose_task(
    wanted: str, field: pa.Field, counts: Counter[str], seen: list[LabelValues]
) -> Task:
    """`counts` has the labelled rows by the levels of `read_levels`."""
    name, fractions = field.name, any(values.fractions for values in seen)
    countless = any(values.countless for values in seen) or len(counts) > MAX_CLASSES
    if not counts:
        raise InputError(f"the label {name!r} is empty in every row: name another column")
    task = TASKS.get(wanted) or (Regression() if fractions else Classification())
    if isinstance(task, Regression):
        return task
    if wanted == "auto" and holds_numbers(field.type) and (countless or not _are_codes(counts)):
        many = f"over {MAX_CLASSES:,}" if countless else f"{len(counts):,}"
        raise InputError(
            f"the label {name!r} has {many} distinct whole numbers, which are not class codes "
            f"that count up from 0 or 1: {_BOTH}"
        )
    _check_class_limit(name, countless)
    if len(counts) == 1:
        raise InputError(
            f"the label {name!r} has only one class, {next(iter(counts))!r}: "
            "give a table with two or more, or name another column"
        )
    if 2 * len(counts) > counts.total() >= 50:
        raise InputError(
            f"the label {name!r} has {len(counts):,} distinct values in {counts.total():,} rows, "
            "so it looks continuous or like an ID: give --task regression, or name another column"
        )
    return task.with_strata(counts)


def _are_codes(counts: Mapping[str, int]) -> bool:
    """Codes count up from 0 or 1. A few may be absent, but not as in a quantity's thin tail."""
    if len(counts) <= FEW_CLASSES:
        return True
    codes, rows = np.array([float(code) for code in counts]), np.array([*counts.values()])
    span = codes.max() - codes.min() + 1
    thin_tail = rows[codes > 0.8 * codes.max()].sum() < 0.02 * rows.sum()
    return codes.min() in (0, 1) and len(codes) >= (1.0 if thin_tail else 0.9) * span


def _check_class_limit(name: str, too_many: bool) -> None:
    if too_many:
        raise InputError(
            f"the label {name!r} has over {MAX_CLASSES:,} distinct values, so it looks continuous "
            "or like an ID: give --task regression, or name another column"
        )
