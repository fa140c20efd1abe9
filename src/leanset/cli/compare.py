"""methods or sizes side by side, with random and the full table"""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from leanset.cli.flags import add_settings, read_job
from leanset.cli.output import progress, show, table
from leanset.errors import InputError
from leanset.settings.size import parse_size

if TYPE_CHECKING:
    from leanset.evaluation.leaderboard import Entry, Leaderboard
    from leanset.evaluation.metrics import Metric

_WITHOUT = ("method", "max_loss")
_PLOT_FORMATS = ("png", "svg", "pdf")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="INPUT", nargs="?", help="a file, folder or glob, local or s3://"
    )
    parser.add_argument(
        "--methods",
        metavar="METHOD",
        nargs="+",
        default=["committee"],
        help="with spaces or commas between (default: committee); "
        "--option lsh.variant=f sets an option of one of them",
    )
    parser.add_argument(
        "--plot",
        metavar="FILE",
        default="compare.png",
        help="a .png, .svg or .pdf file (default: compare.png)",
    )
    parser.add_argument(
        "--keep",
        dest="sizes",
        metavar="KEEP",
        nargs="+",
        default=[],
        help="a share of the input rows (10%% or 0.1) or a count (5,000); several give the score "
        "against the size (default: the method's natural size if it has one, else 0.1)",
    )
    add_settings(parser, without=(*_WITHOUT, "keep"))


def execute(arguments: Namespace) -> None:
    sizes = _sizes(arguments)
    job = read_job(arguments, without=_WITHOUT)
    keeps = [parse_size(size) for size in sizes]

    from leanset.engines import build_engine
    from leanset.io.writing import check_path
    from leanset.objects import LocalLocation, locate
    from leanset.report.leaderboard_plot import plot
    from leanset.workflows.compare import compare, entrants

    target = locate(arguments.plot)
    if (format := target.name.rpartition(".")[2].lower()) not in _PLOT_FORMATS:
        raise InputError(f"cannot tell the format of {target}: end it in .png, .svg or .pdf")
    if isinstance(target, LocalLocation):
        check_path(target.path)
    field = entrants(job.settings, " ".join(arguments.methods).replace(",", " ").split())
    with build_engine(job.engine, job.master, job.workers) as engine, progress(arguments):
        found = compare(job.input, field, engine, target, keeps if len(keeps) > 1 else ())
    show(arguments, found, _lines)
    with target.writer() as file:
        file.write(plot(found, format))
    if not arguments.json:
        print(f"Wrote {target}")


def _sizes(arguments: Namespace) -> list[str]:
    """The values of --keep. It takes any number of them, and so also an INPUT that follows."""
    words = list(arguments.sizes)
    if arguments.input is None and len(words) > 1 and not re.fullmatch(r"[\d.,eE%+-]+", words[-1]):
        arguments.input = words.pop()
    if words:
        arguments.keep = words[0]
    return words


def _lines(found: Leaderboard) -> Iterator[str]:
    from leanset.evaluation.metrics import METRICS

    metric, curve = METRICS[found.metric], bool(found.random_curve)
    header = ["method", "rows", "compression", metric.title, "over random", "95% interval"]
    header += ["worth in random rows"] if curve else []
    header += ["selection", "peak", "training", "peak"]
    yield f"Model {found.model}, on {found.test_rows:,} test rows:"
    yield from table([header, *(_cells(entry, metric, curve) for entry in found.entries)])
    yield f"Compression is against all {found.input_rows:,} input rows, held-out ones included."
    yield f"Over random is in {metric.units}, against samples of the same size."
    yield "Times are CPU time, and peak is the process's memory."
    if curve:
        yield "A subset is worth as many random rows as it takes to score the same."
    for entry in found.entries:
        if entry.training.rows < entry.rows:
            yield (
                f"{entry.name} was trained on {entry.training.rows:,} of its rows: those "
                "that fit the model and --train-rows, and have a weight."
            )


def _cells(entry: Entry, metric: Metric, curve: bool) -> list[str]:
    from leanset.evaluation.wording import bytes_text, seconds_text

    cells = [entry.name, f"{entry.rows:,}", f"{entry.compression_ratio:,.1f}"]
    cells += [metric.text(entry.score), "", ""]
    if (lead := entry.over_random) and (random := entry.random_score) is not None:
        cells[-2:] = metric.difference(lead.estimate, random, "+"), metric.interval(lead, random)
    if curve:
        cells.append(entry.worth.text if entry.worth else "")
    for cost in (entry.selection, entry.training):
        cells += [seconds_text(cost.cpu_seconds), bytes_text(cost.peak_bytes)] if cost else ["", ""]
    return cells
