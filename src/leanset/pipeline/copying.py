"""Copying a selection's rows from the source into a run's folder."""

from functools import partial

import numpy as np

from leanset.engines import Engine
from leanset.features.space import Columns
from leanset.io.writing import is_text
from leanset.pipeline.incremental import Origin
from leanset.pipeline.profile import Profile
from leanset.pipeline.scan import Scan
from leanset.pipeline.selection import Selection
from leanset.store.folder import RunFolder, SourceRows
from leanset.store.records import DataFile


def copy_rows(
    selection: Selection, engine: Engine, target: RunFolder, first: int = 0, *without: Origin
) -> list[DataFile]:
    """The files in `target` are numbered from `first`."""
    scan, dropped = selection.run.result(Profile).scan, selection.run.result(Columns).dropped
    work = partial(_copy_task, selection, scan, dropped, target, first)
    return [file for files in engine.map(work, scan.numbers(*without)) for file in files]


def _copy_task(
    selection: Selection, scan: Scan, dropped: list[str], target: RunFolder, first: int, task: int
) -> list[DataFile]:
    run, chosen, reweighs = selection.run, selection.ids(task), selection.method.sets_weights
    if not len(chosen["id"]):
        return []
    stored = run.history.reusable(scan.tasks[task], "subset", scan.schema)
    # Only rows that were frozen are sure to have kept their weights.
    if not selection.plan.frozen_folds and reweighs:
        stored = None
    if stored and (copies := stored.copy_to(target, first + task, len(chosen["id"]))):
        return copies
    output = run.outputs.subset
    rows = scan.read(run, task, verbatim=output is not None and is_text(output))
    rows, weights = rows.take(np.isin(rows.ids, chosen["id"])), None
    if reweighs or run.settings.weight is not None:
        weights = chosen["weight"][np.searchsorted(chosen["id"], rows.ids)]
    kept = SourceRows(rows.table.drop_columns(dropped), rows.ids, weights)
    return [target.put_rows("subset", first + task, kept)]
