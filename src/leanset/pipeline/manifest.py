"""Write the manifest, which makes the subset whole and says how it was made."""

import logging
from functools import cache, partial
from importlib import metadata

import numpy as np
from msgspec import structs

from leanset.encoding.keys import file_and_row
from leanset.encoding.task import Classification, Task
from leanset.engines import Engine
from leanset.instance_selection.shards import FOLDS, Block
from leanset.pipeline.profile import Profile
from leanset.pipeline.recent import Recent
from leanset.pipeline.row_scores import RowScores
from leanset.pipeline.run import Run
from leanset.pipeline.selection import Selection
from leanset.pipeline.split import Splits
from leanset.pipeline.write import Subset
from leanset.store.folder import MANIFEST, REQUEST
from leanset.store.records import (
    DataFile,
    EvaluationData,
    Manifest,
    Request,
    Summary,
    Suspect,
    TableName,
)

MAX_SUSPECTS = 25
_SUSPECT_PROBABILITY = 0.1
_LIBRARIES = ("leanset", "numpy", "scipy", "numba", "pyarrow", "scikit-learn", "lightgbm")

log = logging.getLogger(__name__)


def write_manifest(run: Run, engine: Engine) -> None:
    profile, data, selection = run.result(Profile), run.result(EvaluationData), Selection.final(run)
    summary, (costs, seconds) = run.result(Summary), run.costs()
    tables: dict[TableName, list[DataFile]] = {
        "subset": run.result(Subset).files,
        **data.tables,
        "scores": run.result(RowScores).files,
    }
    if (recent := run.find(Recent)) is not None:
        tables["recent"], summary = recent.files, recent.summary
    work = partial(_suspects, run, run.result(Splits).task)
    suspects = [s for shard in engine.map(work, range(len(selection.plan.counts))) for s in shard]
    request = structs.replace(run.folder.get(REQUEST, Request), parent=run.history.parent)
    records = (request, summary, structs.replace(data, tables=tables))
    manifest = Manifest(
        **{name: value for record in records for name, value in structs.asdict(record).items()},
        libraries=library_versions(),
        inputs=profile.inputs,
        snapshots=run.history.snapshots,
        arrow_schema=profile.scan.arrow_schema,
        costs=costs,
        selection_seconds=seconds,
        progress=selection.progress(),
        suspects=sorted(suspects, key=lambda suspect: suspect.probability)[:MAX_SUSPECTS],
    )
    run.folder.put(MANIFEST, manifest)
    log.info("run %s has its subset of %d rows", run.id, manifest.counts.subset)


@cache
def library_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in _LIBRARIES}


def _suspects(run: Run, task: Task, shard: int) -> list[Suspect]:
    """The rows of each fold whose labels the teacher finds least likely."""
    block, suspects = Block(run.scratch, shard, task), []
    if not isinstance(task, Classification):
        return []
    for fold in range(FOLDS):
        if "loss" not in (scores := block.load_scores(fold)):
            continue
        probability, rows = np.exp(-scores["loss"]), block.get_span(fold)
        y, ids = block.rows.y[rows], block.id[rows]
        # A teacher that has hardly met a class doubts all its rows, which says nothing about them.
        met = np.bincount(block.rows.y) - np.bincount(y, minlength=block.rows.y.max() + 1) >= 10
        unlikely = np.flatnonzero(
            (probability < _SUSPECT_PROBABILITY) & met[y] & (scores["prediction"] != y)
        )
        for row in unlikely[np.argsort(probability[unlikely], kind="stable")[:MAX_SUSPECTS]]:
            file, number = map(int, file_and_row(ids[row]))
            label, prediction = task.classes[y[row]], task.classes[int(scores["prediction"][row])]
            suspects.append(Suspect(file, number, label, prediction, float(probability[row])))
    return suspects
