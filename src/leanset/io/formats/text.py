"""A stored text file as UTF-8 bytes, blocks, lines and cells."""

import codecs
import io
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanset.errors import InputError
from leanset.objects import Location

BLOCK_BYTES = 8 << 20
MAX_ROW_BYTES = 64 << 20
_CODECS = {"gz": "gzip", "gzip": "gzip", "bz2": "bz2", "zst": "zstd", "zstd": "zstd", "lz4": "lz4"}
_ARCHIVES = ("xz", "zip")
_SAMPLE_LINES = 200
_SAMPLE_BYTES = 8 << 20
_LINE = re.compile(rb"[^\r\n]+(\r\n?|\n)?|\r\n?|\n")
_CELL_END = "\x1f"


@dataclass(frozen=True)
class TextFile:
    location: Location
    version: str | None
    encoding: str

    @property
    def extension(self) -> str:
        """The extension that tells the format: `csv` for `table.csv.gz`."""
        suffixes = self.location.name.lower().split(".")[1:]
        return next((s for s in reversed(suffixes) if s not in (*_CODECS, *_ARCHIVES)), "")

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        with self._unpacked() as stream:
            yield pa.transcoding_input_stream(stream, self._encoding, "utf-8")

    @cached_property
    def _encoding(self) -> str:
        with self._unpacked() as stream:
            marked = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        return "utf-16" if marked and self.encoding == "utf-8" else _codec(self.encoding)

    @contextmanager
    def _unpacked(self) -> Iterator[pa.NativeFile]:
        suffix = self.location.name.lower().rpartition(".")[2]
        with ExitStack() as stack:
            stream = stack.enter_context(self.location.open(self.version))
            if suffix in _CODECS:
                stream = pa.CompressedInputStream(stream, _CODECS[suffix])
            elif suffix == "xz":
                stream = pa.PythonFile(stack.enter_context(lzma.open(stream)), "r")
            elif suffix == "zip":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = pa.PythonFile(stack.enter_context(archive.open(_member(archive))), "r")
            yield stream

    def sample(self) -> str:
        """The first lines, whole."""
        with self.open() as stream:
            head = b""
            while more := stream.read(max(len(head), 1 << 16)):
                head += more
                if max(head.count(b"\n"), head.count(b"\r")) > _SAMPLE_LINES or (
                    len(head) >= _SAMPLE_BYTES
                ):
                    head = head[: _after_last_line(head) or None]
                    break
        text = head.decode("utf-8-sig")
        if text[:1000].count("\0") > len(text[:1000]) // 4:
            raise UnicodeError
        return text

    def blocks(self, skip_lines: int = 0) -> Iterator[bytes]:
        """The text in pieces that end where a line does."""
        for block in self._blocks():
            start = 0
            for line in islice(_LINE.finditer(block), skip_lines):
                start, skip_lines = line.end(), skip_lines - 1
            if start < len(block):
                yield block[start:]

    def _blocks(self) -> Iterator[bytes]:
        with self.open() as stream:
            rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
            while more := stream.read(BLOCK_BYTES):
                rest += more
                if cut := _after_last_line(rest):
                    yield rest[:cut]
                    rest = rest[cut:]
                if len(rest) > MAX_ROW_BYTES:
                    raise InputError("a line is over 64 MB long; convert the table to Parquet")
            if rest:
                yield rest


def split_lines(block: bytes) -> pa.Array:
    """Every line, without the spaces around it."""
    text = io.StringIO(block.decode(), newline=None).read().removesuffix("\n")
    return pc.utf8_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())


def native_copy(*pieces: bytes | pa.Buffer) -> pa.BufferReader:
    """The bytes in Arrow's own memory, which its threads can free without Python."""
    sink = pa.BufferOutputStream()
    for piece in pieces:
        sink.write(piece)
    return pa.BufferReader(sink.getvalue())


def split_cells(
    lines: pa.Array, separator: str, quotes: str = '"', *, escapes: bool = True
) -> pa.Array:
    """Each line as a list of cells, for files that pad their cells or align them with spaces."""
    inside = r"[^{0}\\]|\\.|{0}{0}" if escapes else "[^{0}]|{0}{0}"
    quoted = "|".join(f"{quote}((?:{inside.format(quote)})*){quote}" for quote in quotes)
    end = r"\s+" if separator == " " else rf"[ \t]*?{re.escape(separator)}"
    pattern = rf"[ ]*(?:{quoted}|(.*?)){end}"
    groups = "".join(rf"\{number + 1}" for number in range(len(quotes) + 1))
    ended = pc.binary_join_element_wise(lines, "", separator)
    marked = pc.replace_substring_regex(ended, pattern, groups + _CELL_END)
    return pc.split_pattern(pc.utf8_slice_codeunits(marked, 0, -1), _CELL_END)


def to_table(rows: pa.Array, lines: pa.Array, schema: pa.Schema) -> pa.Table:
    """Lists of cells, one for each of the lines, as columns."""
    width = len(schema)
    lengths = pc.list_value_length(rows).to_numpy()
    if len(uneven := np.flatnonzero(lengths != width)):
        raise ragged(lines[uneven[0]].as_py(), lengths[uneven[0]], width)
    cells = rows.flatten()
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    columns = [cells.take(np.arange(column, len(cells), width)) for column in range(width)]
    return pa.Table.from_arrays(columns, schema=schema)


def ragged(line: str, found: int, width: int) -> InputError:
    return InputError(
        f"the row {line[:60]!r} has {found} cells where the table has {width} columns; "
        "mend or remove it, or set --separator or --skip-lines"
    )


def _after_last_line(text: bytes) -> int:
    return text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown; try cp1252 or utf-16") from None


def _member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files; unpack it and name the table")
    return names[0]
