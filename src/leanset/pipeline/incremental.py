"""Building on the published run, so that a night reads only new files.

This is all that knows of a parent run. The stages ask a `History`, which is empty on a first run.
"""

from collections import Counter
from functools import partial
from typing import Literal, Self

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Struct, structs

from leanset.arrays import Hashes, Ints, Map, Mask
from leanset.encoding.keys import Draw, file_and_row, uniform
from leanset.encoding.labels import count_labels
from leanset.encoding.splitting import SplitRule
from leanset.encoding.task import Task, TaskName
from leanset.features.space import Columns
from leanset.instance_selection.shards import FOLDS
from leanset.io.columns import conform
from leanset.io.files import InputFile, Snapshot, snapshots_of
from leanset.io.schemas import load_schema
from leanset.io.widening import is_string, was_typed
from leanset.objects import locate
from leanset.settings import Settings
from leanset.store.folder import REQUEST, RunFolder, SourceRows, packed_ids
from leanset.store.records import DataFile, EvaluationData, Input, Manifest, Request, TableName
from leanset.store.runs import Store

TEACHER_ONLY = FOLDS
"""The fold of the history sample, whose rows the teacher learns from and nobody selects."""
TEACHER_ROWS = 100_000
"""Of the history sample. More would choose better rows, on slower nights."""
_TEACHER_ROWS_PER_NEW_ROW, _FEWEST_TEACHER_ROWS = 8, 15_000
"""A small night learns from fewer, so that its cost follows what is new."""

_TASK_ROWS = 2**17
_FILES_TO_MERGE = 16
_SAMPLE_SLACK = 0.8
_FIRST_FORMAT_TO_BUILD_ON = 2

Origin = Literal["input"] | TableName
HELD_OUT: tuple[TableName, ...] = ("test", "validation", "gap")


class StoredScan(Struct, frozen=True, tag=True):
    """Some data files of one of the parent run's tables."""

    origin: TableName
    folder: str
    files: list[DataFile]
    gone: list[int]
    """The input files that were deleted or rewritten since. Their rows no longer count."""
    seed: int

    def read(self, schema: pa.Schema, rate: float = 1.0, only: bool = False) -> SourceRows:
        """The rows whose draw is below `rate`. Only the subset's come with weights."""

        def wanted(ids: Ints) -> Mask:
            return (uniform(ids, self.seed, Draw.SAMPLE) < rate) & ~self._is_gone(ids)

        files = [file for file in self.files if wanted(self._ids(file)).any()]
        if not files:
            return SourceRows(schema.empty_table(), np.zeros(0, np.int64))
        rows = self._folder.rows(self.origin, files, schema.names if only else None)
        rows = rows.take(wanted(rows.ids))
        weights = rows.weights if self.origin == "subset" else None
        return SourceRows(conform(rows.table, schema), rows.ids, weights)

    def copy_to(self, target: RunFolder, number: int, staying: int) -> list[DataFile]:
        """Copy the files if all their rows are `staying`, unless they should be merged."""
        if len(self.files) > _FILES_TO_MERGE or staying < sum(file.rows for file in self.files):
            return []
        return target.copy_files(self.origin, number, self._folder, self.files)

    def unchanged_files(self) -> list[DataFile]:
        """The files, for another run to share; none if rows have left or they should be merged."""
        if len(self.files) > _FILES_TO_MERGE or (
            self.gone and any(self._is_gone(self._ids(file)).any() for file in self.files)
        ):
            return []
        # No stage reads the shared scores, unlike the shared sample, so damage would go unnoticed.
        if self.origin == "scores":
            for file in self.files:
                self._folder.verify_checksums(self.origin, file)
        return [structs.replace(file, run=file.run or self._folder.id) for file in self.files]

    @property
    def _folder(self) -> RunFolder:
        location = locate(self.folder)
        return RunFolder(location.name, location)

    def _ids(self, file: DataFile) -> Ints:
        return packed_ids(self._folder.ids(self.origin, file))

    def _is_gone(self, ids: Ints) -> Mask:
        return np.isin(file_and_row(ids)[0], self.gone)


class EarlierRows(Struct, frozen=True):
    """The parent run's training rows that still count, by label."""

    kept: dict[str, int]
    sampled: dict[str, int]

    @property
    def labels(self) -> set[str]:
        return {*self.kept, *self.sampled}


class Folds(Struct, frozen=True):
    """The first `old` folds hold the rows kept on earlier nights, and the next `new` the rest."""

    old: int
    new: int
    teacher_rate: float | None
    """The history sample teaches below this draw. With None, all of it may be selected."""
    rows: int
    """About how many rows all the folds hold."""

    def teaches_only(self, origin: Origin) -> bool:
        return origin == "sample" and self.teacher_rate is not None

    def rate(self, origin: Origin) -> float:
        return self.teacher_rate if origin == "sample" and self.teacher_rate is not None else 1.0

    def assign(self, origin: Origin, rule: SplitRule, keys: Hashes) -> Ints:
        if self.teaches_only(origin):
            return np.full(len(keys), TEACHER_ONLY, np.int8)
        if origin == "subset":
            return rule.folds(keys, self.old)
        return self.old + rule.folds(keys, self.new)

    def mass(self, rows: Ints, old_input: int, new_input: int) -> list[float]:
        """How many input rows a row of each fold stands for, so that no night is favoured."""
        old = old_input / max(int(rows[: self.old].sum()), 1)
        new = max(1.0, new_input / max(int(rows[self.old :].sum()), 1))
        return [old if fold < self.old else new for fold in range(FOLDS)]


class History(Struct, frozen=True):
    """The files that a run has to read, and what it takes over from its parent."""

    unread: list[InputFile] = []
    numbers: list[int] = []
    """The number of each unread file."""
    unchanged: list[Input] = []
    listed: list[InputFile] = []
    """All the files, in case the run has to start afresh after all."""
    scans: list[StoredScan] = []
    """The stored rows that stand in for the unchanged files."""
    scores: list[StoredScan] = []
    arrow_schema: bytes = b""
    sample_rate: float = 1.0
    columns: Columns | None = None
    """The choice of `--features`, since the rows kept so far have no other columns."""
    parent: str | None = None
    split: SplitRule | None = None
    labels: list[str] = []
    task: TaskName | None = None
    """It holds for as long as any of the parent's rows do."""
    frozen: bool = False
    """The rows kept so far stay, even if `keep` is a count."""
    notes: list[str] = []
    """Why the run starts afresh, if it does so of its own accord."""
    snapshots: list[Snapshot] = []
    split_schema: bytes = b""
    """The columns as the parent's split rule knew them."""

    @classmethod
    def empty(cls, files: list[InputFile], because: str = "") -> Self:
        notes = [f"All rows were selected afresh, because {because}."] if because else []
        return cls(files, list(range(len(files))), notes=notes, snapshots=snapshots_of(files))

    @classmethod
    def of(cls, store: Store, run: str, files: list[InputFile], settings: Settings) -> Self | None:
        """What a run can take over from the published `run`. None if that covers the files."""
        parent, newest = store.folder(run), store.folder(store.run_ids()[-1])
        request = parent.get(REQUEST, Request)
        if request.format < _FIRST_FORMAT_TO_BUILD_ON:
            return cls.empty(files, "an earlier release's method chose the published ones")
        # Compared as JSON, because a share of 1.0 and a count of 1 are equal in Python.
        if _json(Settings.stored(request.settings)) != _json(settings):
            return cls.empty(files)
        history = cls.since(parent, files)
        if history and built_on_in_vain(newest) == run:
            return cls.empty(files, "the gate refused the last attempt to add to the subset")
        return history

    @classmethod
    def since(cls, parent: RunFolder, files: list[InputFile]) -> Self | None:
        """None if the files are those that the parent read. A rewritten file keeps its number."""
        manifest = parent.manifest()
        known = {file.uri: file for file in manifest.inputs}
        fresh = iter(range(max(file.number for file in manifest.inputs) + 1, 2**31))
        unread = [f for f in files if f.uri not in known or not known[f.uri].covers(f)]
        numbers = [known[f.uri].number if f.uri in known else next(fresh) for f in unread]
        unchanged = [known[f.uri] for f in files if f.uri in known and known[f.uri].covers(f)]
        gone = sorted({f.number for f in manifest.inputs} - {f.number for f in unchanged})
        if not unread and not gone:
            return None
        if gone and unchanged and manifest.space.projection is not None:
            return cls.empty(files, "the projection of --features was fitted on deleted rows")
        labels = [count.label for count in manifest.classes]
        history = cls(unread, numbers, parent=parent.id, split=manifest.split, labels=labels)
        history = structs.replace(
            history, snapshots=snapshots_of(files), split_schema=manifest.arrow_schema
        )
        if not unchanged:
            return history
        return structs.replace(
            history,
            unchanged=unchanged,
            listed=files,
            task=manifest.task,
            scans=stored_scans(parent, manifest, gone, "subset", *HELD_OUT, "sample"),
            scores=stored_scans(parent, manifest, gone, "scores"),
            arrow_schema=manifest.arrow_schema,
            sample_rate=manifest.sample_rate,
            columns=Columns(manifest.space, manifest.dropped),
        )

    @property
    def schema(self) -> pa.Schema | None:
        """The columns of the unchanged files."""
        return load_schema(self.arrow_schema) if self.arrow_schema else None

    @property
    def has_removed_rows(self) -> bool:
        """Whether a file that the parent read was deleted or rewritten."""
        return self.parent is not None and (not self.unchanged or any(s.gone for s in self.scans))

    @property
    def unchanged_rows(self) -> int:
        return sum(sum(file.classes.values()) for file in self.unchanged)

    def split_rule(self, schema: pa.Schema) -> SplitRule | None:
        """The parent's rule, under which no training row can become a test row."""
        return self.split if self.split and set(self.split.columns) <= set(schema.names) else None

    def find_retyped_key(self, schema: pa.Schema) -> str | None:
        """Return a key column that was hashed as text and that `schema` no longer holds as text."""
        if not self.split_schema or (rule := self.split_rule(schema)) is None:
            return None
        text_names = {
            field.name
            for field in load_schema(self.split_schema)
            if is_string(field.type) and not was_typed(field)
        }
        retyped = (name for name in rule.columns if not is_string(schema.field(name).type))
        return next((name for name in retyped if name in text_names), None)

    def chosen_columns(self, scored: list[str]) -> Columns | None:
        """The parent's choice of columns. Those added since are dropped too."""
        if self.columns is None:
            return None
        added = [name for name in scored if name not in load_schema(self.arrow_schema).names]
        return Columns(self.columns.space, self.columns.dropped + added)

    def next_sample_rate(self, fitting: float) -> float:
        """A sample that has outgrown its room is thinned well below it, and so not every night."""
        if fitting >= self.sample_rate:
            return self.sample_rate
        return fitting * _SAMPLE_SLACK if self.scans else fitting

    def reusable(self, task: object, table: TableName, schema: pa.Schema) -> StoredScan | None:
        """The scan task, if it reads that table of the parent and the columns are as they were."""
        if isinstance(task, StoredScan) and task.origin == table and schema == self.schema:
            return task
        return None

    def shared_sample(self, task: object, schema: pa.Schema, rate: float) -> list[DataFile]:
        """The task's files, if they are of the history sample and need no rewriting."""
        scan = self.reusable(task, "sample", schema)
        return scan.unchanged_files() if scan and rate == self.sample_rate else []

    def afresh(self, because: str) -> "History":
        return History.empty(self.listed or self.unread, because)

    def is_new(self, label: str) -> bool:
        return bool(self.labels) and label not in self.labels

    def count_rows(self, task: Task, label: pa.Field, map_: Map) -> EarlierRows:
        def count(origin: TableName) -> dict[str, int]:
            scans = [scan for scan in self.scans if scan.origin == origin]
            return dict(
                sum(map_(partial(_count, task, label), scans) if scans else [], Counter[str]())
            )

        return EarlierRows(count("subset"), count("sample"))

    def folds(self, earlier: EarlierRows, new: dict[str, int], size: int | None) -> Folds:
        """How the rows are dealt into folds, given the `new` training rows by label."""
        offered, sampled = Counter(earlier.kept) + Counter(new), sum(earlier.sampled.values())
        teaching, rate = sampled, None
        # After deletions the kept and new rows may fall short; the history sample then fills in.
        if (size or 0) <= offered.total() and earlier.sampled.keys() <= offered.keys():
            wanted = max(_TEACHER_ROWS_PER_NEW_ROW * sum(new.values()), _FEWEST_TEACHER_ROWS)
            teaching = min(sampled, max(min(wanted, TEACHER_ROWS), offered.total() // 2))
            rate = self.sample_rate * teaching / max(sampled, 1)
        old = 2 if earlier.kept else 0
        # Two new folds are the fewest that let tonight's rows vouch for each other under drift.
        few = earlier.kept and sum(new.values()) < teaching
        return Folds(old, 2 if few else FOLDS - old, rate, offered.total() + teaching)


def built_on_in_vain(folder: RunFolder) -> str | None:
    """The parent of a run that the gate refused, since a fresh selection may do better."""
    outcome = folder.outcome()
    return folder.manifest().parent if outcome and outcome.state == "refused" else None


def _json(settings: Settings) -> bytes:
    return msgspec.json.encode(settings, order="sorted")


def _count(task: Task, label: pa.Field, scan: StoredScan) -> Counter[str]:
    return count_labels(*task.levels(scan.read(pa.schema([label]), only=True).table[0]))


def stored_scans(
    run: RunFolder, data: Manifest | EvaluationData, gone: list[int], *tables: TableName
) -> list[StoredScan]:
    """Small files are bundled, so that the tasks do not grow in number night after night."""
    scans: list[StoredScan] = []
    for name in tables:
        rows = _TASK_ROWS
        for file in data.tables.get(name, []):
            if (rows := rows + file.rows) > _TASK_ROWS:
                scans.append(StoredScan(name, run.location.uri, [], gone, data.split.seed))
                rows = file.rows
            scans[-1].files.append(file)
    return scans
