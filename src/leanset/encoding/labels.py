"""The label and weight columns. A class is known by its label's text, up to its spelling."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from leanset.arrays import Floats, Ints
from leanset.encoding.values import distinct, numbers, shape_of, texts
from leanset.errors import InputError
from leanset.io.cells import NULLS
from leanset.io.columns import type_name

_NO_LABEL = {"", "nan", "NaN", "inf", "-inf", "Inf", "-Inf", "Infinity", "-Infinity", *NULLS}
_BOOLEAN_DIGITS = {"false": "0", "true": "1"}


def label_spellings(column: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """Return the distinct labels as they are spelled, and each row's index there, or -1."""
    labels, indices = _labels(column)
    spellings = [label for label in count_labels(labels, indices) if _class_key(label)]
    return spellings, _positions(labels, spellings)[indices]


def label_levels(column: pa.ChunkedArray, known: Sequence[str] = ()) -> tuple[list[str], Ints]:
    """The classes that occur, and each row's position among them: -1 if it has no label.

    Classes are named as by `merge_classes`.
    """
    labels, places = _labels(column)
    merged = merge_classes(count_labels(labels, places), known)
    levels = [name for name in merged if _class_key(name)]
    return levels, _positions(labels, levels)[places]


def class_numbers(column: pa.ChunkedArray, classes: list[str]) -> Ints:
    """Each row's position in `classes`, or -1."""
    labels, places = _labels(column)
    return _positions(labels, classes)[places]


def merge_classes(counts: Mapping[str, int], known: Sequence[str] = ()) -> Counter[str]:
    """Counts by class, with each label replaced as by `find_class_names`."""
    merged = Counter[str]()
    for label, name in find_class_names(counts, known).items():
        merged[name] += counts[label]
    return merged


def find_class_names(counts: Mapping[str, int], known: Sequence[str] = ()) -> dict[str, str]:
    """Map each label to its class, which is spelled as in `known` or else as most rows spell it.

    The classes in `known` are never merged, and a label that matches several of them is its own.
    """
    by_count = sorted(counts, key=lambda label: (label != label.strip(), -counts[label], label))
    names = {_class_key(name): name for name in reversed([*known, *by_count])}
    known_keys = Counter(map(_class_key, set(known)))
    return {
        label: names[key] if (key := _class_key(label)) and known_keys[key] < 2 else label
        for label in counts
    }


def _class_key(label: str) -> str:
    """What the spellings of one class share, or nothing if the text is no label.

    Single letters differ by case, as the classes of an alphabet do.
    """
    spaced = " ".join(label.split())
    if spaced in _NO_LABEL:
        return ""
    if len(spaced) == 1:
        return spaced
    key = unicodedata.normalize("NFKC", spaced).lower()
    if key.endswith(".") and key[-2:-1].isalnum():
        key = key[:-1]
    return _BOOLEAN_DIGITS.get(key, key)


def _labels(column: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """The text of each value, which is empty for null, and each row's position among them."""
    values, places = distinct(column)
    if pa.types.is_floating(values.type):
        values = pa.array(numbers(values) + 0.0)
    return texts(values).fill_null("").to_pylist(), places


def _positions(labels: list[str], classes: list[str]) -> Ints:
    """An exact match comes first, since a stored run may hold two spellings as two classes."""
    exact = {name: place for place, name in enumerate(classes)}
    alike = {key: place for name, place in exact.items() if (key := _class_key(name))}
    found = [exact[x] if x in exact else alike.get(_class_key(x), -1) for x in labels]
    return np.array(found, np.int32)


def count_labels(levels: list[str], places: Ints) -> Counter[str]:
    counts = np.bincount(places[places >= 0], minlength=len(levels))
    found = Counter[str]()
    for place in np.flatnonzero(counts).tolist():
        found[levels[place]] += int(counts[place])
    return found


def check_label_type(field: pa.Field) -> None:
    if shape_of(field.type) not in ("number", "category"):
        raise InputError(
            f"the label {field.name!r} holds {type_name(field.type)} values: "
            "name a column with one number or text per row"
        )


def row_weights(table: pa.Table, name: str) -> Floats:
    kind = table.schema.field(name).type
    if shape_of(kind) != "number" or pa.types.is_temporal(kind):
        raise InputError(
            f"the weight {name!r} holds {type_name(kind)} values: name a column of numbers"
        )
    weights = numbers(table[name])
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        value = "a missing value" if np.isnan(weights[bad][0]) else weights[bad][0]
        raise InputError(f"the weight {name!r} holds {value}: weights must be finite and 0 or more")
    return weights
