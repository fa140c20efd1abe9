"""What staging learns from a file's rows. It is kept in the staged file's footer."""

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec import Struct

from leanset.errors import InputError
from leanset.io import cells
from leanset.io.cells import Traits
from leanset.io.columns import fold_name
from leanset.io.decimal_marks import settle
from leanset.io.formats import libsvm
from leanset.io.formats.base import Contents
from leanset.settings.reading import Reading

NOTES_KEY = b"leanset.notes"


class Notes(Struct, frozen=True):
    """For text: each column's `traits`, the nameless columns that proved `empty`, and `strays`,
    the words that keep a column of numbers text. For LIBSVM: the lowest and highest index.
    """

    traits: dict[str, int] = {}
    empty: list[str] = []
    strays: dict[str, str] = {}
    indices: tuple[int, int] | None = None
    whole_labels: bool = False
    delimited: bool = False
    declared_text: list[str] = []


def read_notes(parquet: pq.ParquetFile) -> Notes:
    return msgspec.json.decode(parquet.metadata.metadata[NOTES_KEY], type=Notes)


class Notebook:
    """Gathers a file's `Notes` while its rows pass."""

    def __init__(self, contents: Contents, reading: Reading) -> None:
        self._contents = contents
        self._decimal = reading.decimal
        self._labels = {n for n in contents.cells if fold_name(n) == fold_name(reading.label)}
        self._traits = dict.fromkeys(contents.cells, cells.NOTHING)
        self._strays: dict[str, str] = {}
        self._indices = (1, 0) if contents.vectors else None
        self._whole_labels = contents.vectors

    def add(self, table: pa.Table) -> None:
        for name, seen in self._traits.items():
            if not seen & Traits.TEXT:
                self._traits[name] = self._survey(name, table[name].combine_chunks(), seen)
        if self._indices:
            _, keys, _ = libsvm.entries(table[libsvm.VECTOR.name].combine_chunks())
            lowest, highest = self._indices
            self._indices = int(keys.min(initial=lowest)), int(keys.max(initial=highest))
            labels = table["label"].to_numpy()
            self._whole_labels &= bool(np.all((labels == np.floor(labels)) & (abs(labels) < 2**53)))

    def write(self, writer: pq.ParquetWriter) -> None:
        settled = settle(self._traits, self._decimal, self._contents.separator)
        empty = sorted(name for name in self._contents.spare if not settled[name])
        traits = {name: int(traits) for name, traits in settled.items()}
        notes = Notes(
            traits,
            empty,
            self._strays,
            self._indices,
            self._whole_labels,
            self._contents.delimited,
            [name for name, dtype in self._contents.declared.items() if dtype == "text"],
        )
        writer.add_key_value_metadata({NOTES_KEY: msgspec.json.encode(notes)})

    def _survey(self, name: str, column: pa.Array, seen: Traits) -> Traits:
        declared = self._contents.declared.get(name)
        # Among the classes 1, 2 and None, None is a class.
        if declared == "text" or (name in self._labels and pc.equal(column, "None").true_count):
            return Traits.TEXT
        traits = cells.survey(column, seen)
        if declared == "number" and cells.type_of(traits) == pa.string():
            if not cells.casts(column, pa.float64()):
                raise InputError(f"the numeric attribute {name!r} holds text; mend it or its type")
            return Traits.FRACTION
        if traits & Traits.TEXT and (word := cells.stray_word(column)):
            self._strays[name] = word
        return traits
