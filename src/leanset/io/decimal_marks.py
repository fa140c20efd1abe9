"""Whether a text file's numbers have a decimal point or a decimal comma."""

import pyarrow as pa

from leanset.errors import InputError
from leanset.io.cells import NOTHING, SPELLING, Traits, type_of

_MARKS = Traits.POINT | Traits.COMMA


def settle(columns: dict[str, Traits], decimal: str, separator: str) -> dict[str, Traits]:
    """Traits with one reading: the column's own, else the setting's, else the rest of the file's.

    Of the spellings only COMMA and THOUSANDS remain, for the columns that `respell` must change.
    """
    numeric = {
        name: traits
        for name, traits in columns.items()
        if traits & SPELLING and type_of(traits) != pa.string()
    }
    marks = {traits & _MARKS for traits in numeric.values()} - {NOTHING, _MARKS}
    formatted = decimal != "auto" or any(
        traits & (Traits.COMMA | Traits.THOUSANDS) for traits in numeric.values()
    )
    settled = {name: traits & ~SPELLING for name, traits in columns.items()}
    for name, traits in numeric.items():
        mark = _mark(name, traits, marks, decimal, separator)
        if traits & _MARKS & ~mark or (traits & SPELLING == Traits.OPEN_GAPS and not formatted):
            settled[name] = Traits.TEXT
        elif mark == Traits.COMMA:
            settled[name] |= mark | (Traits.FRACTION if traits & Traits.OPEN_COMMA else NOTHING)
        else:
            settled[name] |= Traits.FRACTION if traits & Traits.OPEN_POINT else NOTHING
            if traits & (Traits.OPEN_COMMA | Traits.OPEN_GAPS | Traits.THOUSANDS):
                settled[name] |= Traits.THOUSANDS
    return settled


def _mark(name: str, traits: Traits, marks: set[Traits], decimal: str, separator: str) -> Traits:
    if traits & Traits.POINT or decimal == "point":
        return Traits.POINT
    if decimal == "comma" or (traits & Traits.COMMA and separator != ","):
        return Traits.COMMA
    # In a comma-separated file, a quoted 1,5 may as well be a list.
    if Traits.POINT in marks and (separator == "," or len(marks) == 1):
        return Traits.POINT
    if marks == {Traits.COMMA} and separator != ",":
        return Traits.COMMA
    commas = traits & (Traits.COMMA | Traits.OPEN_COMMA)
    if not commas and not (traits & Traits.OPEN_POINT and (marks or separator == ";")):
        return Traits.POINT
    raise InputError(
        f"the column {name!r} holds numbers written like {'1,234' if commas else '1.234'}, which "
        "can be read in two ways; pass --decimal point or --decimal comma"
    )
