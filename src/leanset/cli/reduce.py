"""a table in, a smaller table out"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from leanset.cli.flags import add_settings, read_job
from leanset.cli.output import NOT_FOR_VALIDATION, kept, progress, selection_lines, show
from leanset.settings.run import JUDGING_SETTINGS

if TYPE_CHECKING:
    from leanset.workflows.reduce import Reduction


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="a file, folder or glob, local or s3://")
    parser.add_argument("output", metavar="OUTPUT", help="a .parquet, .csv or .tsv file")
    parser.add_argument(
        "--validation",
        metavar="FILE",
        help="set a tenth of the rows aside first, and write them here",
    )
    parser.add_argument(
        "--scores",
        metavar="FILE",
        help="write a line for each input row: kept or not, and its score",
    )
    add_settings(parser, without=JUDGING_SETTINGS)


def execute(arguments: Namespace) -> None:
    job = read_job(arguments, without=JUDGING_SETTINGS)

    from leanset.engines import build_engine
    from leanset.workflows.reduce import reduce_files

    files = arguments.validation, arguments.scores
    with build_engine(job.engine, job.master, job.workers) as engine, progress(arguments):
        result = reduce_files(job.input, arguments.output, job.settings, engine, *files)
    show(arguments, result, _lines)


def _lines(result: Reduction) -> Iterator[str]:
    yield f"{kept(result)} in {result.seconds:.1f} s."
    yield from selection_lines(result)
    yield f"Wrote {result.output}"
    if result.weights is not None:
        yield f"Train with the weights in {result.weights}"
    if result.scores is not None:
        yield f"Every row's score is in {result.scores}"
    if result.validation is None:
        yield f"{NOT_FOR_VALIDATION} Add --validation FILE to set rows aside for that."
    else:
        yield f"{NOT_FOR_VALIDATION} Use the {result.counts.validation:,} in {result.validation}"
