"""Which files make up an input."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from os import PathLike, fspath
from urllib.parse import unquote

from leanset.errors import InputError
from leanset.io.commits import select_committed_files
from leanset.io.files import InputFile
from leanset.io.lakes.finding import (
    LOG_FOLDERS,
    TableFolder,
    TablesAbove,
    is_metadata_file,
    open_current,
    open_from_catalog,
    select_authoritative_logs,
    tables_among,
)
from leanset.objects import Location, locate
from leanset.settings.reading import Reading

__all__ = ["InputFile", "list_files", "refuse_overwrite"]

_WILDCARD = re.compile(r"[*?[]")
_NOT_DATA = re.compile(
    r"(\.(crc|md5|sha1|sha256|sha512|tmp|part|inprogress|_copying_|md|names)|\$folder\$|~)$"
    r"|^(readme|license)(\.txt)?$|^(thumbs\.db|desktop\.ini|md5sums|sha256sums)$",
    re.IGNORECASE,
)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_TEXT = re.compile(r"\.(csv|tsv|psv|txt|jsonl?|ndjson|xls.?|ods|arff)(\.\w+)?$", re.IGNORECASE)

Address = str | PathLike[str]


def list_files(
    input: Address | Sequence[Address],
    exclude: Sequence[Location] = (),
    reading: Reading | None = None,
) -> list[InputFile]:
    """The data files of a file, folder, glob or table, sorted, without those in `exclude`.

    Several inputs give their files in turn, each file once. With `reading.catalog`, each input is
    the identifier of an Iceberg table.
    """
    inputs = [input] if isinstance(input, str | PathLike) else input
    if not inputs:
        raise InputError("the list of input files is empty; name at least one")
    files: dict[str, InputFile] = {}
    above = TablesAbove()
    catalog = reading.catalog if reading else None
    for one in (fspath(address) for address in inputs):
        for file in _list_catalog_table(catalog, one) if catalog else _list(one, exclude, above):
            files.setdefault(locate(file.uri).real_uri if inputs[1:] else file.uri, file)
    if reading and reading.format == "auto" and not all(file.snapshot for file in files.values()):
        above.warn_if_denied()
    return list(files.values())


def refuse_overwrite(
    input: Address | Sequence[Address], output: Location, catalog: str | None = None
) -> None:
    """Refuse an output that is one of the input's files, or would be the next time it is read."""
    for one in [input] if isinstance(input, str | PathLike) else input:
        root, pattern = _split_glob(locate(one))
        path = output.real_uri[len(root.real_uri) :].strip("/")
        is_matched = not catalog and root.holds(output) and (not path or _is_data(path, pattern))
        files = []
        if output.exists() and not is_matched:
            files = _list_catalog_table(catalog, fspath(one)) if catalog else list_files(one)
        if is_matched or any(output.holds(locate(file.uri)) for file in files):
            raise InputError(
                f"the output {output} is part of the input {one}; write somewhere else"
            )


def _list_catalog_table(catalog: str, identifier: str) -> list[InputFile]:
    if not (files := open_from_catalog(catalog, identifier).files):
        raise InputError(f"the table {identifier!r} in the catalog {catalog!r} has no data files")
    return sorted(files, key=lambda file: file.uri)


def _list(input: str, exclude: Sequence[Location], above: TablesAbove) -> list[InputFile]:
    root, pattern = locate(input), ["**"]
    if single := root.stat():
        entries, found = [single], [(single, root.name)]
    else:
        root, pattern = _split_glob(root)
        entries = root.search(lambda parts: _may_match(parts, pattern))
        found = [(entry, _below(root.uri, entry.location.uri)) for entry in entries]
        found = [(entry, path) for entry, path in found if _is_data(path, pattern)]
    for excluded in exclude:
        if excluded.holds(root):
            raise InputError(
                f"the input {input} lies in {excluded}, where leanset writes; write somewhere else"
            )
    files = [
        InputFile(entry.location.uri, entry.size, entry.version, _partition(path))
        for entry, path in found
        if entry.size and not any(excluded.holds(entry.location) for excluded in exclude)
    ]
    if single and is_metadata_file(root):
        files = open_current(TableFolder(root.uri, "iceberg"), root).files
    else:
        files = _live(files, root, pattern, tables_among(e.location.uri for e in entries), above)
    if not files:
        cause = (
            "holds no data, or none that is committed"
            if found
            else "does not exist or holds no data files"
        )
        raise InputError(f"the input {input} {cause}; check the path")
    return sorted(files, key=lambda file: file.uri)


def _live(
    files: list[InputFile],
    root: Location,
    pattern: list[str],
    below: set[TableFolder],
    above: TablesAbove,
) -> list[InputFile]:
    """The files, with those in a table's folder replaced by the table's live ones among them."""
    top = root.real_uri
    real = {file: locate(file.uri).real_uri for file in files}
    binary = {uri for uri in real.values() if not _TEXT.search(uri)}
    # A symbolic link may lead into a table from anywhere.
    linked = [uri for file, uri in real.items() if uri != top + file.uri[len(root.uri) :]]
    # Text files belong to no table, unless they are the parts of a streaming sink.
    has_parts = any(uri.rpartition("/")[2].startswith("part-") for uri in real.values())
    tables = select_authoritative_logs(below | above([top, *linked] if binary or has_parts else []))
    live: dict[str, InputFile] = {}
    for table in (table for table in tables if table.format != "sink"):
        named = {uri for uri in binary if _below(table.uri, uri)}
        whole = table in below and _is_whole(_below(top, table.uri), pattern)
        if not (named or whole):
            continue
        listed = open_current(table).files
        for file in listed:
            uri = locate(file.uri).real_uri
            path = _below(top, uri)
            if whole or uri in named or (path and _matches(path.split("/"), pattern)):
                live[uri] = file
        real = {file: uri for file, uri in real.items() if not _below(table.uri, uri)}
        binary -= named
        if not live and not real:
            raise InputError(
                f"{root} holds no live rows of the {table.format.title()} table {table.uri}; "
                "check the path, or name the table itself"
            )
    plain_files = {file: uri for file, uri in real.items() if uri not in live}
    sinks = [table.uri for table in tables if table.format == "sink"]
    return [*select_committed_files(plain_files, sinks), *live.values()]


def _below(folder: str, uri: str) -> str:
    """The path from the folder to `uri`, or nothing if it lies elsewhere."""
    start = f"{folder.rstrip('/')}/"
    return uri[len(start) :] if uri.startswith(start) else ""


def _is_whole(folder: str, pattern: list[str]) -> bool:
    """Whether the pattern names this folder or one above it. The empty path is the root."""
    return _is_data(folder, pattern) if folder else pattern == ["**"]


def _split_glob(glob: Location) -> tuple[Location, list[str]]:
    """A name with wildcards is a glob, unless a file or folder has that very name."""
    if not _WILDCARD.search(glob.uri) or glob.exists() or glob.walk():
        return glob, ["**"]
    parts = glob.uri.split("/")
    fixed = next(index for index, part in enumerate(parts) if _WILDCARD.search(part))
    return locate("/".join(parts[:fixed]) or "/"), parts[fixed:]


def _is_data(path: str, pattern: list[str]) -> bool:
    parts = path.split("/")
    hidden = any(
        part.startswith((".", "~$")) or (part.startswith("_") and "=" not in part) for part in parts
    )
    return not hidden and not _NOT_DATA.search(parts[-1]) and _matches(parts, pattern)


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether the pattern names this file or one of the folders above it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _may_match(parts: list[str], pattern: list[str]) -> bool:
    """False if nothing at or below this path can match, so that it need not be listed."""
    if any(part in LOG_FOLDERS for part in parts[-2:]):
        return True
    fixed = pattern[: pattern.index("**")] if "**" in pattern else pattern
    return parts[-1] != "lost+found" and all(map(fnmatchcase, parts, fixed))


def _partition(path: str) -> tuple[tuple[str, str | None], ...]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return tuple(
        (unquote(key), None if value == _HIVE_NULL else unquote(value))
        for key, equals, value in pairs
        if key and equals
    )
