"""CSV, TSV and other text tables with one character between their cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from leanset.errors import InputError
from leanset.io.cells import looks_numeric
from leanset.io.formats.base import Contents, text_schema
from leanset.io.formats.filler import data_rows
from leanset.io.formats.heading import Rows, find_heading, names_label, usual_width
from leanset.io.formats.quotes import Quotes
from leanset.io.formats.text import (
    MAX_ROW_BYTES,
    TextFile,
    native_copy,
    ragged,
    split_cells,
    split_lines,
    to_table,
)
from leanset.io.formats.unquoted import LiteralQuotes
from leanset.settings.reading import Reading

_CANDIDATES = ",\t;|\x01"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "\\001": "\x01", "\\x01": "\x01"}
_SAMPLE_ROWS = 100
_SAMPLE_CELLS = 20_000


class _Sample(NamedTuple):
    """The first rows under one separator, and the line on which each starts."""

    separator: str
    rows: Rows
    lines: list[int]
    padded: bool
    all_quoted: bool
    text_quoted: bool
    """All text is quoted, as R writes it, so a bare NA is a missing value."""


def read_delimited(file: TextFile, reading: Reading) -> Contents:
    lines = io.StringIO(file.sample(), newline="").readlines()
    skipped = reading.skip_lines or 0
    separators = _separators(reading.separator)
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        separators, skipped = hint[1], max(skipped, 1)
    sample = _best_sample(lines[skipped:], separators, reading.label)
    if not any(map(any, sample.rows)):
        return Contents(pa.schema([]), iter(()))
    quotes = Quotes(file, sample.separator)
    literal = LiteralQuotes(file, sample.separator, usual_width(sample.rows)[0], reading.quoting)
    if literal.applies_to("".join(lines).encode()):
        doubled = [literal.escape(line.encode()).decode() for line in lines]
    else:
        doubled = quotes.doubled_lines(lines)
    if doubled != lines:
        lines, sample = doubled, _sample(doubled[skipped:], sample.separator)
    heading = find_heading(_with_whole_header(sample, lines[skipped:]), reading)
    skipped += sample.lines[heading.start]
    schema, blocks = (
        text_schema(heading.names),
        _normalize_quotes(file.blocks(skipped), quotes, literal),
    )
    # Arrow's parser takes one character as the separator, and a quote only straight after it.
    if sample.separator == " " or (sample.padded and f'{sample.separator} "' in "".join(lines)):
        tables = _read_aligned(blocks, sample.separator, schema)
    else:
        tables = _read_separated(blocks, sample, schema)
    tables = data_rows(tables, heading)
    return Contents(
        schema, tables, schema.names, sample.separator, spare=heading.spare, delimited=True
    )


def _normalize_quotes(
    blocks: Iterator[bytes], quotes: Quotes, literal: LiteralQuotes
) -> Iterator[bytes]:
    """Yield `blocks` with RFC 4180 quoting. The first block with a quote selects the dialect."""
    for block in blocks:
        if literal.applies_to(block):
            yield from map(literal.escape, chain([block], blocks))
        elif b'"' in block:
            yield from quotes.doubled(chain([block], blocks))
        else:
            yield block


def _with_whole_header(sample: _Sample, lines: list[str]) -> Rows:
    """The rows, with a blank name added to a header that is one cell shorter than all the rest.

    R's `write.table` gives its row names no heading, and some programs end only rows of data
    with a separator.
    """
    header, *body = sample.rows
    body = [row for row in body if any(row)]
    if len(header) < 2 or not body or any(len(row) != len(header) + 1 for row in body):
        return sample.rows
    if not any(row[-1] for row in body):
        return [[*header, ""], *sample.rows[1:]]
    as_r_writes = sample.separator in " \t" or lines[sample.lines[1]].startswith('"')
    named = len({row[0] for row in body}) == len(body) and not any(map(looks_numeric, header))
    return [["", *header], *sample.rows[1:]] if as_r_writes and named else sample.rows


def _separators(setting: str) -> str:
    if setting == "auto":
        return _CANDIDATES
    separator = _NAMED.get(setting, setting)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"--separator is {setting!r}; give one ASCII character, tab or space")
    return separator


def _best_sample(lines: list[str], separators: str, label: str) -> _Sample:
    """The separator that shows the label, gives most rows one width, and frees most numbers."""

    def merit(sample: _Sample) -> tuple[bool, int, int, int]:
        width, count = usual_width(sample.rows)
        named = any(len(row) > 1 and names_label(row, label) for row in sample.rows[:20])
        misfits = sum(map(any, sample.rows)) - count
        return named, -misfits, sum(map(looks_numeric, sample.rows[-1])), width

    text = "".join(lines)
    present = [separator for separator in separators if separator in text]
    if separators == _CANDIDATES and not (
        lines and any(s in text[-len(lines[-1]) :] for s in present)
    ):
        present += " " if " " in text else ""
    samples = [_sample(lines, separator) for separator in present or separators[0]]
    return max(samples, key=merit) if len(samples) > 1 else samples[0]


def _sample(lines: list[str], separator: str) -> _Sample:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts, cells = [], [0], 0
    for row in islice(reader, _SAMPLE_ROWS):
        rows.append([cell.strip() for cell in row])
        starts.append(reader.line_num)
        cells += len(row)
        if cells > _SAMPLE_CELLS and len(rows) > 10:
            break
    body = "".join(lines[starts[len(rows) // 2] : starts[-1]])
    bare = re.sub(r'"[^"]*"', '"', body)
    spaced, quoted = bare.count(f"{separator} "), bare.count(f'{separator}"')
    padded = quoted < spaced == bare.count(separator) - quoted
    all_quoted = not bare.strip(f'{separator}"\r\n')
    words = set(re.findall(r"[^\W\deE_]\w*", re.sub(r'"[^"]*"', "", "".join(lines[: starts[-1]]))))
    text_quoted = '"' in body and words <= {"NA", "NaN", "Inf", "TRUE", "FALSE"}
    return _Sample(separator, rows, starts, padded, all_quoted, text_quoted)


def _read_separated(
    blocks: Iterator[bytes], sample: _Sample, schema: pa.Schema
) -> Iterator[pa.Table]:
    """Arrow's streaming reader is not used: its read-ahead thread can abort Python at exit."""
    unfinished = ""
    for block in blocks:
        table, unfinished = _parse(unfinished.encode() + block, sample, schema)
        if len(unfinished) > MAX_ROW_BYTES:
            break
        yield _unpadded(table) if sample.padded else table
    if unfinished:
        raise InputError(
            f"a quote in the row {unfinished[:60]!r} is never closed; "
            "close it, or pass --quoting no"
        )


def _parse(block: bytes, sample: _Sample, schema: pa.Schema) -> tuple[pa.Table, str]:
    """The block's whole rows, and the start of a last row that is cut off inside quotes.

    A probe line goes after the block. It closes an open quote and has too many cells, so the
    parser always hands it back, joined to whatever row was unfinished.
    """
    probe = f'\x1e"{sample.separator * len(schema)}\x1e'
    uneven: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f"{sample.separator} \t\x1a"):
            uneven.append(row)
        return "skip"

    block.decode()  # Checked here, since an error in `set_aside` could not be raised.
    ending = "" if block.endswith((b"\n", b"\r")) else "\n"
    stream = native_copy(block, f"{ending}{probe}\n".encode())
    table = pyarrow.csv.read_csv(
        stream,
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=stream.size() + 1, column_names=schema.names
        ),
        pyarrow.csv.ParseOptions(
            delimiter=sample.separator, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=schema,
            null_values=["", "NA"] if sample.text_quoted and not sample.all_quoted else [""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=sample.all_quoted,
        ),
    )
    if len(uneven) > 1:
        raise ragged(uneven[0].text, uneven[0].actual_columns, len(schema))
    return table, uneven[0].text.removesuffix(probe)


def _unpadded(table: pa.Table) -> pa.Table:
    trimmed = (pc.utf8_trim(column, " ") for column in table.itercolumns())
    columns = [pc.if_else(pc.equal(column, ""), None, column) for column in trimmed]
    return pa.Table.from_arrays(columns, schema=table.schema)


def _read_aligned(blocks: Iterator[bytes], separator: str, schema: pa.Schema) -> Iterator[pa.Table]:
    for block in map(split_lines, blocks):
        lines = block.filter(pc.not_equal(block, ""))
        rows = split_cells(lines, separator, escapes=False)
        cells = pc.replace_substring(rows.flatten(), '""', '"')
        yield to_table(pa.ListArray.from_arrays(rows.offsets, cells), lines, schema)
