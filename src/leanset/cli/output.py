"""What the commands print: text or JSON from one result, and progress on a terminal."""

from __future__ import annotations

import json
import logging
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import msgspec

if TYPE_CHECKING:
    from leanset.store.records import Summary

Shown = TypeVar("Shown")

NOT_FOR_VALIDATION = "Train on the kept rows, but do not validate on them: they are not typical."
_MAX_CLASSES = _MAX_SEGMENTS = 12


def show(arguments: Namespace, result: Shown, lines: Callable[[Shown], Iterable[str]]) -> None:
    if arguments.json:
        print(json.dumps(json.loads(msgspec.json.encode(result)), indent=2))
    else:
        text, encoding = "\n".join(map(printable, lines(result))), sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding))


def printable(text: str) -> str:
    """Labels and column names must not steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def table(rows: Sequence[Sequence[str]], left: int = 1) -> Iterator[str]:
    """Aligned columns: the first `left` to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield ("  " + "  ".join(cells)).rstrip()


def selection_lines(summary: Summary) -> Iterator[str]:
    from leanset.evaluation.wording import some

    classes = summary.classes
    rows = [(c.label, f"{c.before:,}", f"{c.after:,}") for c in classes[:_MAX_CLASSES]]
    if rest := classes[_MAX_CLASSES:]:
        before, after = sum(c.before for c in rest), sum(c.after for c in rest)
        rows.append((f"({len(rest):,} more)", f"{before:,}", f"{after:,}"))
    if classes:
        yield from table([("class", "before", "after"), *rows])
    if mean := summary.mean:
        yield f"The label's mean is {mean.before:.6g} before and {mean.after:.6g} after."
    if segments := sorted(summary.segments, key=lambda s: -s.before)[:_MAX_SEGMENTS]:
        rows = [(s.value or "(missing)", f"{s.before:,}", f"{s.after:,}") for s in segments]
        yield from table([("segment", "before", "after"), *rows])
    for reason in dict.fromkeys(summary.roles.carried.values()):
        names = [name for name, why in summary.roles.carried.items() if why == reason]
        yield f"Carried through unscored ({reason}): {some(names)}."
    if summary.dropped:
        yield f"Columns dropped: {some(summary.dropped)}."
    yield from summary.notes


def kept(summary: Summary) -> str:
    counts, classes = summary.counts, summary.classes
    rows = f"Kept {counts.subset:,} of {counts.input:,} rows ({counts.subset / counts.input:.1%})"
    served = sum(c.after > 0 for c in classes)
    return f"{rows} and {served:,} of {len(classes):,} classes" if classes else rows


@contextmanager
def progress(arguments: Namespace) -> Iterator[None]:
    """On standard error: the stages' log with --verbose, or else a bar if that is a terminal."""
    if not arguments.verbose and not sys.stderr.isatty():
        yield
        return
    handler = logging.StreamHandler() if arguments.verbose else _Bar()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    handler.addFilter(lambda record: record.levelno < logging.WARNING)
    log = logging.getLogger("leanset")
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeHandler(handler)
        handler.close()


class _Bar(logging.Handler):
    def __init__(self) -> None:
        from tqdm import tqdm

        super().__init__()
        self._bar = tqdm(
            leave=False, bar_format="{desc:<15} {bar} {n}/{total} [{elapsed}]", total=1
        )

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "progress"):
            stage, self._bar.n, self._bar.total = record.progress
            self._bar.set_description_str(stage)

    def close(self) -> None:
        self._bar.close()
        super().close()
