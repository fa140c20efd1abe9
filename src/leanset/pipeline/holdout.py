"""Storing the holdout, and the history sample: a uniform sample of the training rows.

Evaluation reads these, and so do later nights, which then need no second read of old files.
"""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from leanset.arrays import Ints, Mask
from leanset.encoding.keys import Draw, uniform
from leanset.encoding.splitting import Split
from leanset.encoding.task import ONE_STRATUM
from leanset.errors import InputError
from leanset.evaluation.limits import train_rows
from leanset.features.space import FeatureSpace
from leanset.io.writing import is_text
from leanset.pipeline.incremental import TEACHER_ROWS
from leanset.pipeline.profile import Profile
from leanset.pipeline.run import Run
from leanset.pipeline.split import Splits
from leanset.store.folder import SourceRows
from leanset.store.records import DataFile, EvaluationData, TableName

MAX_SAMPLE_BYTES = 2**30
_SPLITS: dict[TableName, Split] = {
    "test": Split.TEST,
    "validation": Split.VALIDATION,
    "gap": Split.GAP,
}

Written = list[tuple[TableName, DataFile]]


class SplitCounts(Struct, frozen=True):
    training: int
    validation: int
    test: int


@dataclass(frozen=True)
class HoldoutWriter:
    run: Run
    profile: Profile
    splits: Splits

    @property
    def sample_rate(self) -> float:
        if self.run.store is None:
            return 0.0
        most = min(
            train_rows(self.run.settings, self.splits.size),
            MAX_SAMPLE_BYTES / max(self.profile.row_bytes, 1),
        )
        return self.run.history.next_sample_rate(most / self.splits.training)

    def write(self, number: int, rows: SourceRows, splits: Ints) -> Written:
        """Store a scan task's held-out rows, and its part of the history sample."""
        run, rate, scan = self.run, self.sample_rate, self.profile.scan
        for name, split in _SPLITS.items():
            stored = run.history.reusable(scan.tasks[number], name, scan.schema)
            if stored and (copies := stored.copy_to(run.folder, number, (splits == split).sum())):
                return [(name, file) for file in copies]
        if run.outputs.validation is not None and is_text(run.outputs.validation):
            verbatim = scan.read(run, number, verbatim=True)
            rows = verbatim.take(np.isin(verbatim.ids, rows.ids))
        draws = uniform(rows.ids, run.settings.seed, Draw.SAMPLE)
        draws[splits != Split.TRAINING] = 1
        # The next night's teacher takes the lowest draws, so they get a file to be read alone.
        lowest = min(rate, 1.1 * TEACHER_ROWS / self.splits.training)
        masks: list[tuple[TableName, int, Mask]] = [
            *((name, number, splits == split) for name, split in _SPLITS.items()),
            ("sample", 2 * number, draws < lowest),
            ("sample", 2 * number + 1, (lowest <= draws) & (draws < rate)),
        ]
        return [
            (name, run.folder.put_rows(name, part, rows.take(mask)))
            for name, part, mask in masks
            if mask.any()
        ]

    def carry_over(self, number: int) -> Written:
        """Take over a task of the parent's history sample, without rewriting it if possible."""
        scan, rate = self.profile.scan, self.sample_rate
        if not rate or scan.tasks[number].origin != "sample":
            return []
        if shared := self.run.history.shared_sample(scan.tasks[number], scan.schema, rate):
            return [("sample", file) for file in shared]
        rows = self.profile.read(self.run, number, rate)
        return self.write(number, rows, np.full(len(rows.ids), Split.TRAINING))

    def finish(self, written: Written, space: FeatureSpace) -> tuple[EvaluationData, SplitCounts]:
        tables: dict[TableName, list[DataFile]] = {name: [] for name in _SPLITS}
        tables["sample"] = []
        for name, file in written:
            tables[name].append(file)
        test, validation, gap, _ = (sum(file.rows for file in files) for files in tables.values())
        if self.run.holds_out and not (validation and (test or self.run.store is None)):
            again = "run again with --full" if self.run.history.scans else "add rows"
            raise InputError(
                f"too few rows can be held out for testing and validation: {again}, "
                "or use a plain `leanset reduce`, which holds nothing out"
            )
        settings, training = self.profile.settings, self.profile.classes.total()
        return EvaluationData(
            label=settings.label,
            space=space,
            split=self.splits.rule,
            sample_rate=self.sample_rate,
            tables=tables,
            task=self.splits.task.name,
            segment=settings.segment,
            class_names=[name for name in self.profile.task.strata_names if name != ONE_STRATUM],
        ), SplitCounts(training - test - validation - gap, validation, test)
