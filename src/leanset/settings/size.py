"""A subset's size as people write it, in a table's file, a form or a flag."""

import re
from decimal import Decimal

from leanset.errors import InputError

SIZE_EXAMPLES = "a share such as 10% or 0.1, or a number of rows such as 5,000"

# A comma must set off three digits, so that a decimal comma (0,1) is never read as a count.
_COUNT = r"[1-9]\d{0,2}(,\d{3})+|[1-9]\d*"
_FRACTION = r"0?\.\d*[1-9]\d*|1\.0+"
_PERCENTAGE = rf"({_FRACTION}|[1-9]\d?(\.\d+)?|100(\.0+)?) ?%"

SIZE_PATTERN = f"{_COUNT}|{_FRACTION}|{_PERCENTAGE}"
"""The usual spellings of a valid size, for a form that can only check text against a pattern."""


def parse_size(text: str) -> int | float:
    """An int counts rows and a float is a share: 1 is one row, and 1.0 or 100% is all of them."""
    written = text.strip()
    if re.fullmatch(rf"{_COUNT}|\+?\d+", written):
        return int(Decimal(written.replace(",", "")))
    try:
        share = float(Decimal(written.removesuffix("%")) / (100 if written.endswith("%") else 1))
    except ArithmeticError:
        share = 0
    if not 0 < share <= 1:
        raise InputError(f"keep cannot be {written}: give {SIZE_EXAMPLES}")
    return share
