"""A trial fit on a few rows, which finds a broken model and the input that a sound one takes."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanset.allocation import class_floors, rank_in_class, stratify
from leanset.arrays import Ints
from leanset.evaluation.training import ModelError
from leanset.io.columns import take_rows
from leanset.store.folder import SourceRows

Choice = TypeVar("Choice")

_ROWS_PER_CLASS = 10


def first_that_works(
    attempt: Callable[[SourceRows, Choice], None],
    samples: Iterable[SourceRows],
    choices: Sequence[Choice],
) -> tuple[Choice, str | None]:
    """The first choice that the model accepts, and what it said about the first of all.

    A larger sample is tried only if all fail, since a sound model may just need more rows.
    """
    errors: list[ModelError] = []
    for rows in samples:
        errors = []
        for choice in choices:
            try:
                with warnings.catch_warnings(action="ignore"):
                    attempt(rows, choice)
            except ModelError as error:
                errors.append(error)
            else:
                return choice, errors[0].problem if errors else None
    first, last = errors[0], errors[-1]
    if first.problem == last.problem:
        raise first
    both = f"on the raw columns, {first.problem}; on leanset's encoding, {last.problem}"
    raise ModelError(first.name, both) from first


def trial_rows(
    sample: SourceRows,
    strata: Ints,
    held_out: Sequence[SourceRows],
    label: str,
    size: int,
    rng: np.random.Generator,
) -> SourceRows:
    """Rows of every class, and for each column one that lacks a value, if any table has one.

    Held-out rows lend only their features: they take the label of a training row.
    """
    counts, shuffled = np.bincount(strata), rng.permutation(len(strata))
    quotas = stratify(size, class_floors(size, counts, _ROWS_PER_CLASS), counts, counts)
    usual = sample.take(
        np.sort(shuffled[rank_in_class(strata[shuffled]) < quotas[strata[shuffled]]])
    )
    odd = SourceRows.join([rows.take(_with_gaps(rows.table)) for rows in (sample, *held_out)])
    labels = take_rows(usual.table, np.zeros(len(odd.ids), int))[label]
    place = odd.table.schema.get_field_index(label)
    table = odd.table.set_column(place, odd.table.field(place), labels)
    return SourceRows.join([usual, odd._replace(table=table)])


def _with_gaps(table: pa.Table) -> Ints:
    """For each column, the first row whose value is missing or is not finite."""
    firsts = set()
    for column in table.columns:
        if pa.types.is_floating(column.type):
            firsts.add(pc.index(pc.is_finite(column).fill_null(False), False).as_py())
        elif column.null_count:
            firsts.add(pc.index(column.is_null(), True).as_py())
    return np.array(sorted(firsts - {-1}), np.int64)
