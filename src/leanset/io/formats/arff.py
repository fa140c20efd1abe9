"""Weka's ARFF, dense or sparse, and its KEEL dialect."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanset.errors import InputError
from leanset.io.formats.base import Contents, text_schema
from leanset.io.formats.text import TextFile, split_cells, split_lines, to_table

_QUOTES = "'\""
_WORD = r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|"""
_ATTRIBUTE = re.compile(rf"@attribute\s+(?:{_WORD}([^\s{{]+))\s*(.*)", re.IGNORECASE)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_BATCH_CELLS = 1 << 22


class _Attribute(NamedTuple):
    """`zero` is the value of a cell that a sparse row leaves out."""

    name: str
    kind: str
    zero: str | None


def read_arff(file: TextFile) -> Contents:
    blocks = (_without_comments(lines) for lines in map(split_lines, file.blocks()))
    attributes: list[_Attribute] = []
    for lines in blocks:
        end = pc.index(pc.starts_with(lines, "@data", ignore_case=True), True).as_py()
        declarations = (lines if end < 0 else lines[:end]).to_pylist()
        attributes += [
            _attribute(line) for line in declarations if line.lower().startswith("@attr")
        ]
        if end >= 0 and attributes:
            schema = text_schema([attribute.name for attribute in attributes])
            tables = _tables(chain([lines[end + 1 :]], blocks), attributes, schema)
            declared = {name: kind for name, kind, _ in attributes if kind != "date"}
            return Contents(schema, tables, cells=schema.names, declared=declared)
    raise InputError("it lacks the @attribute and @data lines of ARFF; check --format")


def _without_comments(lines: pa.Array) -> pa.Array:
    return lines.filter(pc.invert(pc.or_(pc.equal(lines, ""), pc.starts_with(lines, "%"))))


def _attribute(line: str) -> _Attribute:
    match = _ATTRIBUTE.fullmatch(line)
    if match is not None:
        name, kind = re.sub(r"\\(.)", r"\1", match[1] or match[2] or match[3] or ""), match[4]
        if kind.startswith("{"):
            levels = split_cells(pa.array([kind[1:].rpartition("}")[0]]), ",", _QUOTES)
            return _Attribute(name, "text", levels[0][0].as_py())
        if re.match("numeric|real|integer", kind, re.IGNORECASE):
            return _Attribute(name, "number", "0")
        if known := re.match("string|date", kind.lower()):
            return _Attribute(name, "text" if known[0] == "string" else "date", None)
    raise InputError(f"{line[:60]!r} is not a numeric, nominal, string or date attribute; mend it")


def _tables(
    blocks: Iterator[pa.Array], attributes: list[_Attribute], schema: pa.Schema
) -> Iterator[pa.Table]:
    step = _BATCH_CELLS // len(schema) + 1
    for block in blocks:
        for start in range(0, len(block), step):
            lines = block[start : start + step]
            if pc.all(pc.starts_with(lines, "{")).as_py():
                rows = _sparse_rows(lines, attributes)
            else:
                rows = split_cells(lines, ",", _QUOTES)
            cells = rows.flatten()
            cells = pc.if_else(pc.is_in(cells, pa.array(["?", "<null>"])), None, cells)
            yield to_table(pa.ListArray.from_arrays(rows.offsets, _unescape(cells)), lines, schema)


def _sparse_rows(lines: pa.Array, attributes: list[_Attribute]) -> pa.Array:
    """`{1 x, 3 y}` gives the second and fourth cells."""
    inside = pc.utf8_slice_codeunits(lines, 1, -1)
    pairs = pc.replace_substring_regex(inside, rf"(\d+)\s+({_WORD}[^,]*)", r"\1,\2")
    listed = split_cells(pairs, ",", _QUOTES)
    filled = pc.not_equal(pc.utf8_trim_whitespace(inside), "")
    counts = pc.list_value_length(listed).to_numpy() // 2
    tokens = listed.filter(filled).flatten()
    width, given = len(attributes), np.arange(0, len(tokens) - 1, 2)
    columns = tokens.take(given).cast(pa.int64()).to_numpy()
    if len(tokens) != 2 * counts.sum() or ((columns < 0) | (columns >= width)).any():
        raise InputError("a sparse row does not pair each value with an attribute's index; mend it")
    zeros = pa.array([attribute.zero for attribute in attributes], pa.string())
    picks = np.tile(np.arange(width), (len(lines), 1))
    picks[np.repeat(np.arange(len(lines)), counts), columns] = width + given + 1
    cells = pa.concat_arrays([zeros, tokens]).take(picks.ravel())
    return pa.ListArray.from_arrays(np.arange(len(lines) + 1, dtype=np.int32) * width, cells)


def _unescape(cells: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring(cells, "\\")).as_py():
        return cells
    cells = pc.replace_substring(cells, "\\\\", "\0")
    for letter, character in _ESCAPES.items():
        cells = pc.replace_substring(cells, f"\\{letter}", character)
    cells = pc.replace_substring_regex(cells, r"""\\(['"%])""", r"\1")
    return pc.replace_substring(cells, "\0", "\\")
