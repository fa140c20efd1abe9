"""the pipeline: hold out, reduce, train, evaluate, publish"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from leanset.cli.flags import add_settings, read_job
from leanset.cli.output import NOT_FOR_VALIDATION, kept, progress, selection_lines, show
from leanset.cli.scores import evaluation_lines
from leanset.errors import GateRefusal, InputError
from leanset.settings import Job

if TYPE_CHECKING:
    from leanset.workflows.run import RunResult

_ENDINGS = {
    "published": "Published run {}.",
    "refused": "Run {} was refused; the published subset is as it was.",
    "superseded": "Run {} was not published, because a newer one already is.",
    "unchanged": "Nothing is new, so run {} stays published. Add --full to start afresh.",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="INPUT", nargs="?", help="a file, folder or glob, local or s3://"
    )
    parser.add_argument("store", metavar="STORE", nargs="?", help="a folder or s3:// prefix")
    add_settings(parser)
    parser.add_argument("--full", action="store_true", help="read every file and start afresh")


def execute(arguments: Namespace) -> None:
    run_job(arguments, read_job(arguments), arguments.full)


def run_job(arguments: Namespace, job: Job, full: bool) -> None:
    if job.store is None:
        raise InputError("STORE is missing: name the folder or s3:// prefix that holds the runs")

    from leanset.engines import build_engine
    from leanset.workflows.run import run_pipeline

    with build_engine(job.engine, job.master, job.workers) as engine, progress(arguments):
        result = run_pipeline(job.input, job.store, job.settings, engine, full=full)
    show(arguments, result, _lines)
    if result.state == "refused":
        raise GateRefusal(result.evaluation.verdict)


def _lines(result: RunResult) -> Iterator[str]:
    if result.state != "unchanged":
        counts = result.selection.counts
        yield (
            f"{kept(result.selection)}; read {counts.read:,} rows, and held out "
            f"{counts.validation:,} for validation and {counts.test:,} for testing."
        )
        yield from selection_lines(result.selection)
        yield f'{NOT_FOR_VALIDATION} Use leanset.load(store, part="validation").'
        yield ""
        yield from evaluation_lines(result.evaluation)
    yield _ENDINGS[result.state].format(result.run)
    yield f"Report: {result.report}"
