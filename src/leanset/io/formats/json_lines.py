"""JSON Lines, in two passes: one finds the types that fit every row, one reads the rows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from leanset.errors import InputError
from leanset.io.formats.base import Contents
from leanset.io.formats.text import TextFile, native_copy
from leanset.io.widening import widen

_LONG_INTEGER = re.compile(rb"[:,\[]\s*-?\d{16,}\s*[,\]}]")
_BARE_WORD = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")|NaN|-?Infinity')
_RECORD_START = re.compile(rb"(?<=\n)(?=[^\s}\]])")
_CHANGED = re.compile(r"Column\(/([^/]*).*\) changed from")
_RECORDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
# Arrow allocates a cell for each row and key, so only the size of a chunk bounds its memory.
_INFERENCE_BYTES = 1 << 15
_MAX_CHUNK_CELLS = 1 << 22
_MAX_SPARSE_KEYS = 1000
_MAX_COLUMNS = 50_000


def read_json_lines(file: TextFile) -> Contents:
    """A column that no one Arrow type can hold without loss goes the way of a text table's."""
    if file.sample().lstrip().startswith("["):
        raise _not_lines("array")
    schema, as_text, row_bytes = _infer_schema(file)
    chunk_bytes = row_bytes * (_MAX_CHUNK_CELLS // max(_count_leaves(pa.struct(schema)), 1) + 1)

    def iter_tables() -> Iterator[pa.Table]:
        for line_number, chunk in _iter_chunks(file, chunk_bytes):
            with _locate_errors(chunk, line_number):
                table = _parse(chunk, as_text, schema)
            yield table

    return Contents(schema, iter_tables(), sorted(as_text))


def _infer_schema(file: TextFile) -> tuple[pa.Schema, set[str], int]:
    """Return the schema, the names of the columns to read as text, and the mean bytes per line.

    A record takes several bytes for each key that it has. So more keys than a mean line has bytes
    are data, such as product codes, and do not describe columns.
    """
    as_text: set[str] = set()
    types: dict[str, pa.DataType] = {}
    long: set[str] = set()
    byte_count = line_count = 0
    row_bytes, previous = 1, None
    for line_number, chunk in _iter_chunks(file, _INFERENCE_BYTES):
        if not byte_count and _is_document(chunk):
            raise _not_lines("document")
        with _locate_errors(chunk, line_number):
            schema = _infer(chunk, as_text)
            long |= _long_integers(chunk)
        byte_count, line_count = byte_count + len(chunk), line_count + (chunk.count(b"\n") or 1)
        row_bytes = byte_count // line_count + 1
        for field in schema if schema != previous else ():
            wider = widen(types.get(field.name, pa.null()), _without_times(field.type))
            if wider is None or _count_leaves(wider) > max(_MAX_SPARSE_KEYS, row_bytes):
                as_text.add(field.name)
            types[field.name] = pa.string() if field.name in as_text else wider
        previous = schema
        if len(types) > max(_MAX_COLUMNS, row_bytes):
            raise _build_key_count_error(len(types), line_count)
    if len(types) > max(_MAX_SPARSE_KEYS, row_bytes, line_count // 2):
        raise _build_key_count_error(len(types), line_count)
    as_text |= {
        name
        for name, type_ in types.items()
        if "struct<>" in str(type_) or (name in long and "double" in str(type_))
    }
    schema = pa.schema((name, pa.string() if name in as_text else t) for name, t in types.items())
    return schema, as_text, row_bytes


def _count_leaves(dtype: pa.DataType) -> int:
    return sum(_count_leaves(dtype.field(i).type) for i in range(dtype.num_fields)) or 1


def _build_key_count_error(key_count: int, line_count: int) -> InputError:
    return InputError(
        f"{line_count:,} lines have {key_count:,} distinct keys, and each key would be a column; "
        "nest the keys that vary under one key"
    )


@contextmanager
def _locate_errors(chunk: bytes, line_number: int) -> Iterator[None]:
    """Name the first invalid record of `chunk`, which starts at `line_number`, if parsing fails."""
    try:
        yield
    except (pa.ArrowInvalid, msgspec.DecodeError) as error:
        for record in _RECORD_START.split(chunk):
            try:
                _RECORDS.decode_lines(record)
            except msgspec.DecodeError:
                text = record.decode().strip()[:60]
                raise InputError(
                    f"line {line_number} is not a JSON object: {text!r}; correct or remove it, or "
                    "pass --format"
                ) from error
            line_number += record.count(b"\n")
        raise


def _not_lines(what: str) -> InputError:
    return InputError(
        f"it is one JSON {what}; write one object on each line (JSON Lines), as pandas does with "
        "to_json(orient='records', lines=True)"
    )


def _is_document(block: bytes) -> bool:
    """Whether one object holds the whole table, as its columns or as a list of its rows."""
    try:
        values = [bytes(value)[:1] for value in _RECORDS.decode(block).values()]
    except msgspec.DecodeError:
        return re.match(rb"\{\r?\n", block) is not None and b"\n}" not in block
    return all(value in b"{[" for value in values) or b'[{"' in block.translate(None, b" \r\n")


def _iter_chunks(file: TextFile, chunk_bytes: int) -> Iterator[tuple[int, bytes]]:
    """Yield whole records in chunks of about `chunk_bytes`, each with its first line's number."""
    line_number = 1
    for block in file.blocks():
        if b"NaN" in block or b"Infinity" in block:
            block = _BARE_WORD.sub(_replace_bare_word, block)
        start = 0
        while start < len(block):
            boundary = _RECORD_START.search(block, start + chunk_bytes)
            chunk = block[start : boundary.start() if boundary else None]
            if not chunk.isspace():
                yield line_number, chunk
            start, line_number = start + len(chunk), line_number + chunk.count(b"\n")


def _replace_bare_word(match: re.Match[bytes]) -> bytes:
    """Python writes NaN and Infinity, which JSON lacks. NaN is pandas' null in any column."""
    return match[1] or (b"null" if match[0] == b"NaN" else b'"%b"' % match[0])


def _infer(block: bytes, as_text: set[str]) -> pa.Schema:
    """The block's schema. Columns whose values change kind are added to `as_text`."""
    while True:
        try:
            return _parse(block, as_text).schema
        except pa.ArrowInvalid as error:
            changed = _CHANGED.search(str(error))
            if changed is None or changed[1] in as_text:
                raise
            as_text.add(changed[1])


def _parse(block: bytes, as_text: set[str], schema: pa.Schema | None = None) -> pa.Table:
    if as_text:
        records = _RECORDS.decode_lines(block)
        for record in records:
            for name in as_text & record.keys():
                if (value := bytes(record[name])) != b"null" and not value.startswith(b'"'):
                    record[name] = msgspec.Raw(msgspec.json.encode(value.decode()))
        block = msgspec.json.Encoder().encode_lines(records)
    table = pyarrow.json.read_json(
        native_copy(block),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema),
    )
    table.validate(full=True)
    return table


def _long_integers(block: bytes) -> set[str]:
    """The columns that hold an integer which a float would round."""
    whole = pa.array([block], pa.large_binary())
    if not pc.match_substring_regex(whole, _LONG_INTEGER.pattern.decode())[0].as_py():
        return set()
    return {
        name
        for record in _RECORDS.decode_lines(block)
        for name, value in record.items()
        if len(value) > 15 and _LONG_INTEGER.search(b"[%b]" % bytes(value))
    }


def _without_times(type_: pa.DataType) -> pa.DataType:
    """Arrow reads strings that look like times as timestamps, and drops their offsets."""
    if pa.types.is_timestamp(type_):
        return pa.string()
    if pa.types.is_list(type_):
        return pa.list_(_without_times(type_.value_type))
    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_without_times(field.type)) for field in type_])
    return type_
