"""Turn each shard's picks into row ids, and sum up what was kept."""

import logging
from collections import Counter
from collections.abc import Iterator

import numpy as np

from leanset.arrays import Ints
from leanset.encoding.roles import Roles
from leanset.encoding.task import ONE_STRATUM, Regression, Task
from leanset.engines import Engine
from leanset.evaluation.wording import some
from leanset.features.space import Columns
from leanset.instance_selection.base import Method
from leanset.pipeline.holdout import SplitCounts
from leanset.pipeline.profile import Profile
from leanset.pipeline.run import Run
from leanset.pipeline.selection import Selection
from leanset.pipeline.split import Splits
from leanset.store.records import ClassCount, Counts, SegmentCount, Summary, TargetMean

log = logging.getLogger(__name__)


def collect(run: Run, engine: Engine) -> Summary:
    profile, splits, columns = run.result(Profile), run.result(Splits), run.result(Columns)
    selection, before = Selection.final(run), profile.classes
    shards = selection.send_ids(engine)
    kept = np.zeros((max(len(profile.segments), 1), splits.task.n_strata), np.int64)
    for shard in shards:
        kept.flat[: len(shard.counts)] += shard.counts
    held = run.result(SplitCounts)
    counts = Counts(
        input=profile.rows,
        read=profile.rows - sum(file.rows for file in run.history.unchanged),
        unlabelled=profile.rows - before.total(),
        training=held.training,
        validation=held.validation,
        test=held.test,
        subset=int(kept.sum()),
    )
    classes = _class_counts(run, splits.task, before, kept.sum(0))
    segments = [
        SegmentCount(
            value or None, rows.total(), int(own.sum()), _class_counts(run, splits.task, rows, own)
        )
        for (value, rows), own in zip(profile.segments.items(), kept, strict=False)
    ]
    mean = None
    if isinstance(splits.task, Regression):
        total, weight = sum(shard.target for shard in shards), sum(shard.weight for shard in shards)
        table_mean = sum(file.label_sum for file in profile.inputs) / before.total()
        mean = TargetMean(table_mean, total / (weight or 1))
    scored = columns.space.encoder.columns
    constant = set(splits.roles.scored) - {*scored, *columns.dropped}
    carried = splits.roles.carried | {n: "constant" for n in splits.roles.scored if n in constant}
    log.info("kept %d of %d rows", counts.subset, counts.input)
    return Summary(
        counts=counts,
        task=splits.task.name,
        classes=classes,
        mean=mean,
        segments=segments,
        roles=Roles(scored, carried),
        dropped=columns.dropped,
        notes=[
            *run.history.notes,
            *_notes(splits, selection.method, scored, counts, classes),
            *selection.method.notes,
        ],
    )


def _class_counts(run: Run, task: Task, before: Counter[str], kept: Ints) -> list[ClassCount]:
    """The largest class first. A number has none."""
    after = dict(zip(task.strata_names, kept.tolist(), strict=True))
    return [
        ClassCount(label=name, before=rows, after=after.get(name, 0), new=run.history.is_new(name))
        for name, rows in sorted(before.items(), key=lambda item: (-item[1], item[0]))
        if name != ONE_STRATUM
    ]


def _notes(
    splits: Splits, method: Method, scored: list[str], counts: Counts, classes: list[ClassCount]
) -> Iterator[str]:
    trained = set(splits.task.strata_names)
    listed = {
        "Classes first seen in this run": [c for c in classes if c.new],
        "Classes with no training rows, so none was kept": [
            c for c in classes if c.label not in trained
        ],
        "Classes lost, as there are fewer rows to keep than classes": [
            c for c in classes if c.label in trained and not c.after
        ],
    }
    for what, found in listed.items():
        if found:
            yield f"{what}: {some([c.label for c in found])}."
    if counts.unlabelled:
        yield f"Rows without a label, all left out: {counts.unlabelled:,}."
    if method.sets_weights:
        yield "Train with the subset's weights: without them its rows give wrong probabilities."
    if not scored:
        yield "No column can be scored, so rows were chosen by their class alone."
    if splits.rule.by == "row" and counts.test and splits.rule.time is None:
        yield (
            "The table has too few distinct rows to keep copies together, so it was split by row: "
            "test rows have copies among the training rows."
        )
