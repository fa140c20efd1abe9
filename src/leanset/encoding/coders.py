"""How one source column becomes encoded columns. There is a coder for each kind of column.

Most cells of one-hot and sparse columns are alike, so a coder states the `background` code of each
of its columns, and `encode` yields only the patches that lie over it.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from leanset.arrays import Floats, Ints, Mask
from leanset.encoding.keys import mix, row_keys
from leanset.encoding.notations import Amounts, Times
from leanset.encoding.ranks import OFF, ON, Ranks
from leanset.encoding.values import (
    Entries,
    clock_numbers,
    distinct,
    entries,
    numbers,
    positions_in,
    shape_of,
    texts,
)
from leanset.encoding.words import word_entries

_MAX_LEVELS = 10_000
_HASH_BUCKETS_PER_LEVEL = 12
_SPARSE_OWN, _SPARSE_SHARED = 512, 256
_MOST_SHARERS = 8
_SPARSE_FIT_ROWS = 16_000
_HOUR, _DAY = 3600, 86_400
_ALL = slice(None)


class Allowance(Struct, frozen=True):
    """What each column may spend, so that a wide table's encoding stays in proportion."""

    knots: int
    one_hot: int
    constants: bool
    """Whether a column that is constant in the sample may still vary in rare rows."""
    text_columns: int
    """They share the slots that one alone would have."""


class Patch(NamedTuple):
    """Fractional codes for some cells of a coder's own columns, indexed as numpy does."""

    rows: Ints | slice
    columns: Ints | int
    codes: Floats | float


class _Coder(Struct, frozen=True):
    name: str

    @property
    def width(self) -> int:
        raise NotImplementedError

    @property
    def background(self) -> list[float]:
        return [OFF] * self.width


class Number(_Coder, frozen=True, tag="number"):
    """A rank, and a flag if values are missing."""

    ranks: Ranks | None
    flags_missing: bool
    usual: float | None = None
    """The only value that the sample held; a flag then marks any other."""
    notation: Amounts | None = None
    """How the column spells its numbers, if it holds text."""

    @classmethod
    def fit(
        cls,
        name: str,
        column: pa.Array | pa.ChunkedArray,
        allowance: Allowance,
        notation: Amounts | None = None,
    ) -> Self:
        values = numbers(column) if notation is None else notation.read(column)
        ranks, missing = Ranks.fit(values, allowance.knots), np.isnan(values)
        constant = allowance.constants and ranks is None and np.isfinite(values).all()
        usual = float(values[0]) if constant and len(values) else None
        return cls(name, ranks, bool(0 < missing.sum() < len(values)), usual, notation)

    @property
    def width(self) -> int:
        return (self.ranks is not None) + self.flags_missing + (self.usual is not None)

    def encode(self, column: pa.Array | pa.ChunkedArray) -> Iterator[Patch]:
        values = numbers(column) if self.notation is None else self.notation.read(column)
        if self.ranks is not None:
            yield Patch(_ALL, 0, self.ranks(values))
        if self.flags_missing:
            yield _flag(np.isnan(values), int(self.ranks is not None))
        if self.usual is not None:
            yield _flag(values != self.usual, self.width - 1)


class Time(_Coder, frozen=True, tag="time"):
    """A date or a time as a number, and then the ranks of its local hour and weekday."""

    instant: Number
    cycles: list[Ranks | None]
    notation: Times | None = None
    """How the column spells its times, if it holds text."""

    @classmethod
    def fit(
        cls, name: str, column: pa.ChunkedArray, allowance: Allowance, notation: Times | None = None
    ) -> Self:
        instants, clock = cls._read(column, notation)
        cycles = [Ranks.fit(values, allowance.knots) for values in cls._cycles(clock)]
        return cls(name, Number.fit(name, pa.array(instants), allowance), cycles, notation)

    @staticmethod
    def _read(column: pa.ChunkedArray, notation: Times | None) -> tuple[Floats, Floats]:
        if notation is None or shape_of(column.type) == "number":
            return numbers(column), clock_numbers(column)
        return notation.read_with_clock(column)

    @staticmethod
    def _cycles(clock: Floats) -> Floats:
        """The hour, and the weekday from Monday. The first of January 1970 was a Thursday."""
        days = np.floor(clock / _DAY)
        hours = np.floor((clock - days * _DAY) / _HOUR)
        return np.array([hours, days + 3 - 7 * np.floor((days + 3) / 7)])

    @property
    def width(self) -> int:
        return self.instant.width + _count(self.cycles)

    def encode(self, column: pa.ChunkedArray) -> Iterator[Patch]:
        instants, clock = self._read(column, self.notation)
        yield from self.instant.encode(pa.array(instants))
        yield from _rank_each(self.cycles, self._cycles(clock), self.instant.width)


class Category(_Coder, frozen=True, tag="category"):
    """The commonest levels one-hot, null among them; all levels also by rank if there are more."""

    levels: list[str | None]
    one_hot: int
    trimmed: bool = False
    """Whether stray spaces are ignored. They are not in the encoders of format 1."""

    @classmethod
    def fit(cls, name: str, column: pa.ChunkedArray, allowance: Allowance) -> Self:
        values, places = distinct(column)
        counts = pa.table({"level": _trim(values), "n": np.bincount(places, minlength=len(values))})
        counts = counts.group_by("level", use_threads=False).aggregate([("n", "sum")])
        counts = counts.filter(pc.greater(counts["n_sum"], 0))
        ordered = counts.sort_by([("n_sum", "descending"), ("level", "ascending")])
        levels = ordered["level"][:_MAX_LEVELS].to_pylist()
        needed = {0: 0, 1: int(allowance.constants), 2: 1}.get(len(levels), len(levels))
        return cls(name, levels, min(needed, allowance.one_hot), trimmed=True)

    @property
    def _ranked(self) -> bool:
        return len(self.levels) > self.one_hot + 1

    @property
    def width(self) -> int:
        return self.one_hot + self._ranked

    @property
    def level_id_count(self) -> int:
        return len(self.levels) * (1 + _HASH_BUCKETS_PER_LEVEL)

    def get_level_ids(self, column: pa.ChunkedArray) -> Ints:
        """Return each row's index in `levels`. Other levels are hashed to the ids after those."""
        values, value_indices = distinct(column)
        names = self._normalize_names(values)
        ids = positions_in(names, self.levels).astype(np.int32)
        if len(unlisted := np.flatnonzero(ids < 0)):
            hashes = mix(row_keys(pa.table({"level": names.take(unlisted)}), ["level"]))
            bucket_count = np.uint64(self.level_id_count - len(self.levels))
            ids[unlisted] = len(self.levels) + (hashes % bucket_count).astype(np.int32)
        return ids[value_indices]

    def _normalize_names(self, values: pa.Array) -> pa.Array:
        return _trim(values) if self.trimmed else texts(values)

    def encode(self, column: pa.ChunkedArray) -> Iterator[Patch]:
        values, places = distinct(column)
        levels = positions_in(self._normalize_names(values), self.levels)
        hot = (levels >= 0) & (levels < self.one_hot)
        rows = np.flatnonzero(hot[places])
        yield Patch(
            rows, levels.astype(np.int64)[places if len(rows) == len(places) else places[rows]], ON
        )
        if self._ranked:
            ranks = np.where(levels < 0, 255, levels * (254 / len(self.levels)))
            yield Patch(_ALL, self.one_hot, ranks.astype(np.float32)[places])


class Vector(_Coder, frozen=True, tag="vector"):
    """A list of numbers, such as an embedding: a rank for each position."""

    ranks: list[Ranks | None]

    @classmethod
    def fit(cls, name: str, column: pa.ChunkedArray, allowance: Allowance) -> Self:
        values = cls._dense(column, vector_length(column))
        return cls(name, [Ranks.fit(position, allowance.knots) for position in values])

    @staticmethod
    def _dense(column: pa.ChunkedArray, length: int) -> Floats:
        rows, indices, items = entries(column)
        within = indices < length
        values = np.full((length, len(column)), np.nan)
        values[indices[within], rows[within]] = items[within]
        return values

    @property
    def width(self) -> int:
        return _count(self.ranks)

    def encode(self, column: pa.ChunkedArray) -> Iterator[Patch]:
        return _rank_each(self.ranks, self._dense(column, len(self.ranks)))


class Sparse(_Coder, frozen=True, tag="sparse"):
    """A sparse vector: its commonest indices on their own, the rest hashed into shared slots."""

    own: list[int]
    ranks: list[Ranks | None]

    @staticmethod
    def _entries(column: pa.ChunkedArray) -> Entries:
        return entries(column)

    @staticmethod
    def _sharers(allowance: Allowance) -> int:
        return 1

    @classmethod
    def fit(cls, name: str, column: pa.ChunkedArray, allowance: Allowance) -> Self:
        indices, counts = np.unique(cls._entries(column)[1], return_counts=True)
        most, shared = (slots // cls._sharers(allowance) for slots in (_SPARSE_OWN, _SPARSE_SHARED))
        # A vector that is stored as sparse but is mostly filled keeps all of its positions.
        most = max(most, int(np.count_nonzero(2 * counts > len(column))))
        own = np.sort(indices[np.argsort(-counts, kind="stable")[:most]])
        column = column.take(np.arange(0, len(column), -(-len(column) // _SPARSE_FIT_ROWS)))
        ranks = [
            Ranks.fit(np.pad(sums, (0, len(column) - len(sums))), allowance.knots)
            for _, sums in cls._slots(column, own, shared)
        ]
        return cls(name, own.tolist(), ranks)

    @classmethod
    def _slots(
        cls, column: pa.ChunkedArray, own: Ints, shared: int
    ) -> Iterator[tuple[Ints, Floats]]:
        """For each slot, the rows that have entries in it, and the sums of those entries."""
        from scipy.sparse import csc_array

        rows, indices, items = cls._entries(column)
        found = pc.index_in(indices, pa.array(own)).fill_null(-1).to_numpy()
        hashed = len(own) + (mix(indices) % np.uint64(shared)).astype(np.int64)
        shape = (len(column), len(own) + shared)
        sums = csc_array((items, (rows, np.where(found < 0, hashed, found))), shape)
        bounds = sums.indptr[1:-1]
        return zip(np.split(sums.indices, bounds), np.split(sums.data, bounds), strict=True)

    @property
    def width(self) -> int:
        return _count(self.ranks)

    @property
    def background(self) -> list[float]:
        return [float(ranks(np.zeros(1))[0]) for ranks in self.ranks if ranks is not None]

    def encode(self, column: pa.ChunkedArray) -> Iterator[Patch]:
        own, shared = np.array(self.own, np.int64), len(self.ranks) - len(self.own)
        slots = zip(self.ranks, self._slots(column, own, shared), strict=True)
        varying = ((ranks, slot) for ranks, slot in slots if ranks is not None)
        for place, (ranks, (rows, sums)) in enumerate(varying):
            yield Patch(rows, place, ranks(sums))


class Text(Sparse, frozen=True, tag="text"):
    """Free text, as the sparse vector of its hashed words."""

    @staticmethod
    def _entries(column: pa.ChunkedArray) -> Entries:
        return word_entries(column)

    @staticmethod
    def _sharers(allowance: Allowance) -> int:
        return min(allowance.text_columns, _MOST_SHARERS)


def vector_length(column: pa.ChunkedArray) -> int:
    return int(entries(column)[1].max(initial=-1)) + 1


def _trim(values: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(pc.replace_substring(texts(values), "\u00a0", " "))


def _flag(mask: Mask, column: int) -> Patch:
    return Patch(np.flatnonzero(mask), column, ON)


def _count(ranks: list[Ranks | None]) -> int:
    return sum(rank is not None for rank in ranks)


def _rank_each(ranks: list[Ranks | None], values: Floats, first: int = 0) -> Iterator[Patch]:
    varying = (rank(row) for rank, row in zip(ranks, values, strict=True) if rank is not None)
    return (Patch(_ALL, place, codes) for place, codes in enumerate(varying, first))


Coder = Number | Time | Category | Vector | Sparse | Text
