"""list, show, roll back and prune runs"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from leanset.cli.output import kept, selection_lines, show, table
from leanset.cli.scores import evaluation_lines
from leanset.errors import InputError

if TYPE_CHECKING:
    from leanset.store.history import RunSummary
    from leanset.workflows.run import RunResult


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="a folder or s3:// prefix")
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--show", metavar="ID", nargs="?", const="", help="describe a run (default: the published)"
    )
    action.add_argument(
        "--rollback",
        metavar="ID",
        nargs="?",
        const="",
        help="publish a run (default: the last one)",
    )
    action.add_argument(
        "--prune",
        metavar="N",
        type=int,
        help="remove all but the newest N ended runs; the published run and live ones always stay",
    )


def execute(arguments: Namespace) -> None:
    from leanset.store.history import list_runs, prune, roll_back
    from leanset.store.runs import Store

    store = Store.at(arguments.store)
    if not store.run_ids():
        raise InputError(
            f"{store.location} has no runs: check the path, or start with `leanset run`"
        )
    if arguments.show is not None:
        from leanset.workflows.run import describe_run

        show(arguments, describe_run(store.existing(arguments.show or None)), _described)
    elif arguments.rollback is not None:
        published = {"published": roll_back(store, arguments.rollback or None)}
        show(arguments, published, lambda result: [f"Published run {result['published']}."])
    elif arguments.prune is not None:
        if arguments.prune < 0:
            raise InputError("--prune takes the number of runs to keep: give 0 or more")
        removed = {"removed": prune(store, arguments.prune)}
        show(arguments, removed, lambda result: [f"Runs removed: {len(result['removed'])}."])
    else:
        show(arguments, list_runs(store), _listed)


def _listed(runs: list[RunSummary]) -> Iterator[str]:
    def cells(run: RunSummary) -> list[str]:
        state = "current" if run.current else run.state
        if (found := run.headline) is None:
            return [run.id, state, *[""] * 6]
        scores = (found.subset_score, found.random_score, found.full_score)
        sizes = (found.subset_rows, found.input_rows)
        return [
            run.id,
            state,
            found.metric,
            *(f"{n:,}" for n in sizes),
            *(f"{s:.4f}" for s in scores),
        ]

    header = ["run", "state", "metric", "kept", "of", "subset", "random", "full"]
    return table([header, *map(cells, runs)], left=3)


def _described(result: RunResult) -> Iterator[str]:
    yield f"Run {result.run} ({result.state}). {kept(result.selection)}."
    yield from selection_lines(result.selection)
    yield from evaluation_lines(result.evaluation)
    yield f"Report: {result.report}"
