"""Run a benchmark's sections, and write each one's table into a page of the manual."""

import argparse
import hashlib
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from joblib import Memory

from leanset.arrays import Result

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"

Row = dict[str, str]
"""A table's cells by column heading."""

cache_result = Memory(ROOT / "benchmarks" / "out", verbose=0).cache


@cache
def hash_sources(benchmark_files: tuple[str, ...], with_leanset: bool) -> str:
    """Return a version for `cache_result` that changes with the code that a result depends on."""
    paths = [ROOT / "benchmarks" / name for name in benchmark_files]
    paths += sorted((ROOT / "src").rglob("*.py")) if with_leanset else []
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def refresh(
    page: str, sections: Mapping[str, Callable[[Path], Iterable[Row]]], flag: str, holds: str
) -> None:
    """The command line of a benchmark. Each section is given the folder that `flag` names."""
    parser = argparse.ArgumentParser(description=f"Measure again the tables of docs/{page}.")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument(flag, dest="folder", type=Path, required=True, help=f"a folder of {holds}")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no section {min(unknown)!r}: choose from {', '.join(sections)}")
    if not arguments.folder.is_dir():
        parser.error(f"{flag} {arguments.folder} is not a folder")
    for name in arguments.sections or sections:
        rows, seconds = timed(list, sections[name](arguments.folder.resolve()))
        print(f"{name} ({seconds:.0f} s)\n\n{_markdown(rows)}\n", flush=True)
        _replace_region(DOCS / page, name, _markdown(rows))


def timed(work: Callable[..., Result], *arguments: Any, **named: Any) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(*arguments, **named), time.perf_counter() - start


def _markdown(rows: list[Row]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _replace_region(page: Path, name: str, table: str) -> None:
    text, opening, closing = page.read_text("utf-8"), f"<!-- {name} -->\n", f"<!-- /{name} -->"
    if opening not in text:  # The page does not record this section.
        return
    start, end = text.index(opening) + len(opening), text.index(closing)
    page.write_text(f"{text[:start]}{table}\n{text[end:]}", "utf-8")
