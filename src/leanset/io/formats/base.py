"""What a format's reader hands over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa


@dataclass
class Contents:
    """A file's rows, as tables of one schema.

    `cells` names the text columns whose type is still to be found, and `declared` those that the
    file itself calls `number` or `text`. A `spare` column has no name, and is dropped if it
    proves empty. `vectors` marks LIBSVM rows, and `delimited` those of a CSV file or the like.
    """

    schema: pa.Schema
    tables: Iterator[pa.Table]
    cells: Sequence[str] = ()
    separator: str = ","
    declared: dict[str, str] = field(default_factory=dict)
    spare: frozenset[str] = frozenset()
    vectors: bool = False
    delimited: bool = False


def text_schema(names: list[str]) -> pa.Schema:
    return pa.schema((name, pa.string()) for name in names)
