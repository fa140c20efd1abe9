"""Which reader a file gets."""

import re

from leanset.errors import InputError
from leanset.io.formats.arff import read_arff
from leanset.io.formats.base import Contents
from leanset.io.formats.columnar import read_feather, read_orc
from leanset.io.formats.delimited import read_delimited
from leanset.io.formats.json_lines import read_json_lines
from leanset.io.formats.libsvm import read_libsvm
from leanset.io.formats.text import TextFile
from leanset.settings.reading import Reading

_EXTENSIONS = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("csv", "tsv", "tab", "psv"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "xlsx"),
    **dict.fromkeys(("libsvm", "svm", "svmlight"), "libsvm"),
    **dict.fromkeys(("feather", "arrow", "arrows", "ipc"), "feather"),
    "arff": "arff",
    "orc": "orc",
}
_MAGIC = {b"PAR1": "parquet", b"ARROW1": "feather", b"ORC": "orc"}
_UNSUPPORTED = ("avro", "npy", "npz", "pkl", "h5", "tar", "tgz", "db")
_OPENINGS = {
    "arff": r"(?i)@(relation|attribute)\s",
    "jsonl": r'\{\s*"',
    "libsvm": r"[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)+\s*(#|$)",
}


def choose_format(file: TextFile, reading: Reading) -> str:
    """The setting, else the extension, else what a file such as `.data` or `.txt` starts with."""
    if reading.format != "auto":
        return reading.format
    if file.extension in _EXTENSIONS:
        return _EXTENSIONS[file.extension]
    if file.extension in _UNSUPPORTED:
        raise InputError(f".{file.extension} files are not supported; convert it to Parquet or CSV")
    with file.location.open(file.version) as stream:
        start = stream.read(64)
    # A text table's first name may start with such letters too, but no control character follows.
    for magic, name in _MAGIC.items():
        if start.startswith(magic) and re.search(rb"[\0-\x08\x0e-\x1f]", start):
            return name
    line = re.search(r"^\s*([^%#\s].*)", file.sample(), re.MULTILINE)
    opening = line[1] if line else ""
    return next((name for name, start in _OPENINGS.items() if re.match(start, opening)), "csv")


def read_contents(format_: str, file: TextFile, reading: Reading) -> Contents:
    match format_:
        case "arff":
            return read_arff(file)
        case "feather":
            return read_feather(file.location, file.version)
        case "orc":
            return read_orc(file.location, file.version)
        case "jsonl":
            return read_json_lines(file)
        case "libsvm":
            return read_libsvm(file)
        case "xlsx":
            from leanset.io.formats.workbook import read_workbook

            with file.location.open(file.version) as stream:
                return read_workbook(stream.read(), reading)
        case _:
            return read_delimited(file, reading)
