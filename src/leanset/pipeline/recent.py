"""Under `--time`: choose from the held-out rows too, so that the subset reaches the newest ones.

This is one more night with nothing held out, whose parent is the run itself. Its rows go into a
table of their own, on which no judged model trains.
"""

import logging
from collections.abc import Sequence

from msgspec import Struct, structs

from leanset.engines import Engine
from leanset.features.space import Columns
from leanset.pipeline.copying import copy_rows
from leanset.pipeline.incremental import HELD_OUT, History, stored_scans
from leanset.pipeline.profile import Profile
from leanset.pipeline.run import Run
from leanset.pipeline.runner import Stage, run_stages
from leanset.pipeline.selection import Selection
from leanset.pipeline.split import Splits
from leanset.pipeline.write import Subset
from leanset.store.folder import RunFolder
from leanset.store.records import DataFile, EvaluationData, Summary

log = logging.getLogger(__name__)


class Recent(Struct, frozen=True):
    files: list[DataFile]
    summary: Summary
    """Of the whole published subset."""


def add_recent_rows(stages: Sequence[Stage], run: Run, engine: Engine) -> Recent:
    """`stages` choose rows."""
    profile, judged, size = run.result(Profile), run.result(Summary), run.result(Splits).size
    if run.settings.searches_size:
        size = round(judged.counts.subset * profile.classes.total() / judged.counts.training)
    settings = structs.replace(run.settings, keep=size, max_loss=None)
    folder = RunFolder("", run.scratch.location / "recent", run.folder.durable)
    extended = Run(folder, settings, _own_history(run, profile), estimator=run.estimator)
    run_stages(stages, extended, engine)
    first = len(profile.scan.tasks)
    files = copy_rows(Selection.final(extended), engine, run.folder, first, "subset")
    whole, added = extended.result(Summary), sum(file.rows for file in files)
    log.info("added %d of the held-out rows to the %d that are judged", added, judged.counts.subset)
    note = (
        f"{added:,} of the rows kept are from the held-out rows, so that the subset reaches the "
        "newest ones. The scores are those of the other rows."
    )
    new = {count.label for count in judged.classes if count.new}
    return Recent(
        files,
        structs.replace(
            judged,
            counts=structs.replace(judged.counts, subset=whole.counts.subset, recent=added),
            classes=[structs.replace(count, new=count.label in new) for count in whole.classes],
            mean=whole.mean,
            segments=whole.segments,
            notes=[*judged.notes, note],
        ),
    )


def _own_history(run: Run, profile: Profile) -> History:
    data = run.result(EvaluationData)
    data = structs.replace(data, tables={"subset": run.result(Subset).files, **data.tables})
    return History(
        unchanged=profile.inputs,
        scans=stored_scans(run.folder, data, [], "subset", *HELD_OUT, "sample"),
        arrow_schema=profile.scan.arrow_schema,
        sample_rate=data.sample_rate,
        columns=run.result(Columns),
        parent=run.id,
        split=structs.replace(data.split, scale=0.0),
        labels=data.class_names,
        task=data.task,
        frozen=True,
    )
