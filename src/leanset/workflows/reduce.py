"""A bare reduction: the selection stages with no holdout, in a folder that is then removed."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from os import PathLike, fspath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import structs

from leanset.arrays import Floats, Ints
from leanset.engines import Engine
from leanset.engines.scratch import concatenate
from leanset.errors import InputError
from leanset.instance_selection.options import build_method
from leanset.io.listing import InputFile, list_files, refuse_overwrite
from leanset.io.writing import check_output, write_table
from leanset.objects import Location, locate
from leanset.pipeline.incremental import History
from leanset.pipeline.profile import Profile
from leanset.pipeline.row_scores import RowScores, scored_rows
from leanset.pipeline.run import Outputs, Run
from leanset.pipeline.runner import run_stages
from leanset.pipeline.selection import Selection
from leanset.pipeline.stages import CHOICE, SELECTION
from leanset.pipeline.write import Subset
from leanset.settings import Settings
from leanset.store.folder import MemoryFolder, RunFolder, SourceRows
from leanset.store.records import DataFile, EvaluationData, Summary, TableName
from leanset.store.scores import scores_table, stored_scores
from leanset.workflows.begin import check_settings
from leanset.workflows.temporary import beside, temporary_location

_IN_MEMORY = InputFile("", 0, "")


class Reduction(Summary, frozen=True, kw_only=True):
    output: str
    weights: str | None
    """The file of training weights, if the method sets any."""
    validation: str | None
    scores: str | None
    seconds: float


class Chosen(NamedTuple):
    """The rows to keep from a table in memory."""

    rows: Ints
    """Their ascending positions."""
    weights: Floats
    summary: Summary
    scores: Callable[[], pa.Table]
    """Builds the scores table, which most callers never look at."""


def reduce_table(
    table: pa.Table, settings: Settings, engine: Engine, estimator: Any = None
) -> Chosen:
    check_settings(settings, estimator)
    if not table.num_rows:
        raise InputError("the table has no rows")
    history = History.empty([_IN_MEMORY])
    run = Run(MemoryFolder(), settings, history, table=table, estimator=estimator)
    run_stages(CHOICE, run, engine)
    profile, selection = run.result(Profile), Selection.final(run)
    chosen = concatenate([selection.ids(task) for task in profile.scan.numbers()])
    shards = range(len(selection.plan.counts))
    scored = SourceRows.join([scored_rows(run, selection.plan, shard) for shard in shards])
    label, rows = table[profile.settings.label].type, np.array(chosen["id"])
    scores = partial(scores_table, profile.inputs, label, scored, {"kept": rows})
    return Chosen(rows, chosen["weight"], run.result(Summary), scores)


def reduce_files(
    input: str | PathLike[str],
    output: str | PathLike[str],
    settings: Settings,
    engine: Engine,
    validation: str | PathLike[str] | None = None,
    scores: str | PathLike[str] | None = None,
) -> Reduction:
    """Write the kept rows of a file, folder or glob to one file."""
    start, target, weights = time.perf_counter(), locate(output), None
    outputs = Outputs(
        target, *(None if path is None else locate(path) for path in (validation, scores))
    )
    if build_method(settings).sets_weights:
        weights = beside(target, ".weights.".join(target.name.rsplit(".", 1)))
    _check_outputs(
        fspath(input), [target, outputs.validation, outputs.scores, weights], settings.catalog
    )
    with temporary_location(target if engine.remote else None) as location:
        folder = RunFolder("", location, durable=False)
        run = reduce_into(input, folder, settings, engine, outputs)
        subset, summary = run.result(Subset).files, run.result(Summary)
        tables: dict[TableName, list[DataFile]] = {
            "subset": subset,
            **run.result(EvaluationData).tables,
        }
        if weights is not None:
            _write((folder.ids("subset", file).select(["weight"]) for file in subset), weights)
        if outputs.validation is not None:
            held = (folder.rows("validation", [file]).table for file in tables["validation"])
            _write((rows.drop_columns(summary.dropped) for rows in held), outputs.validation)
        if outputs.scores is not None:
            profile, tables["scores"] = run.result(Profile), run.result(RowScores).files
            label = profile.scan.schema.field(profile.settings.label).type
            _write(iter([stored_scores(folder, tables, profile.inputs, label)]), outputs.scores)
        _write((folder.rows("subset", [file]).table for file in subset), target)
    return Reduction(
        **structs.asdict(summary),
        output=target.uri,
        weights=weights.uri if weights else None,
        validation=outputs.validation.uri if outputs.validation else None,
        scores=outputs.scores.uri if outputs.scores else None,
        seconds=time.perf_counter() - start,
    )


def reduce_into(
    input: str | PathLike[str],
    folder: RunFolder,
    settings: Settings,
    engine: Engine,
    outputs: Outputs,
    estimator: Any = None,
) -> Run:
    """Write the kept rows as the `subset` table of `folder`, in a form that suits `outputs`."""
    check_settings(settings, estimator)
    history = History.empty(list_files(fspath(input), reading=settings))
    run = Run(folder, settings, history, outputs=outputs, estimator=estimator)
    run_stages(SELECTION, run, engine)
    return run


def _check_outputs(input: str, outputs: list[Location | None], catalog: str | None) -> None:
    seen = set()
    for output in filter(None, outputs):
        check_output(output)
        refuse_overwrite(input, output, catalog)
        if output.real_uri in seen:
            raise InputError(f"two outputs are both {output}: give each its own name")
        seen.add(output.real_uri)


def _write(tables: Iterator[pa.Table], target: Location) -> None:
    first = next(tables)
    write_table(chain([first], tables), first.schema, target)
