"""The first pass: open the input, count its classes and draw a uniform sample."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
from msgspec import Struct, structs

from leanset.encoding import labels
from leanset.encoding.keys import Draw, file_and_row, uniform
from leanset.encoding.roles import resolve_names
from leanset.encoding.segments import check_segment_limit, count_segments, sum_segments
from leanset.encoding.splitting import Split, SplitRule
from leanset.encoding.task import ONE_STRATUM, Regression, Task
from leanset.encoding.task_choice import LabelValues, check_task, choose_task, read_levels
from leanset.encoding.values import numbers
from leanset.engines import Engine
from leanset.errors import InputError
from leanset.instance_selection.options import build_method
from leanset.io.writing import check_output
from leanset.pipeline.incremental import Origin
from leanset.pipeline.run import Run
from leanset.pipeline.scan import Scan, plan_scan
from leanset.settings import Settings
from leanset.store.folder import SourceRows
from leanset.store.records import Input

SAMPLE_ROWS = 50_000
SAMPLE_BYTES = 2**28
_MAX_LISTED_MERGES = 20
_MIN_LABEL_STEPS = {"float64": 1024, "float32": 64}
_FLOAT32_MODELS = ("lightgbm", "xgboost", "catboost")
"""They round their labels to float32."""
MAX_LABEL_MAGNITUDE = float(np.finfo(np.float32).max)

log = logging.getLogger(__name__)


class Profile(Struct, frozen=True):
    settings: Settings
    """With columns named as the table spells them."""
    scan: Scan
    task: Task
    inputs: list[Input]
    population: int
    """The number of rows that the sample was sized for."""
    rate: float
    """The sample holds the labelled rows whose draw is below this."""
    row_bytes: float

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.inputs)

    @property
    def classes(self) -> Counter[str]:
        return _classes(self.inputs)

    @property
    def segments(self) -> dict[str, Counter[str]]:
        """The labelled rows by segment and class, in the order of the segments' values."""
        return sum_segments(file.segments for file in self.inputs)

    def read(
        self, run: Run, number: int, rate: float = 1.0, columns: Collection[str] | None = None
    ) -> SourceRows:
        """A scan task's labelled rows and their weights. Settings' columns come with `columns`."""
        settings, name = self.settings, self.settings.weight
        named = (settings.label, settings.group, settings.time, settings.segment, name)
        needed = None if columns is None else {*columns, *filter(None, named)}
        rows = self.scan.read(run, number, rate, needed)
        rows = rows.take(self.task.levels(rows.table[self.settings.label])[1] >= 0)
        if name is None or rows.weights is not None:
            return rows
        return rows._replace(weights=labels.row_weights(rows.table, name))

    def sample(self, run: Run, *without: Origin) -> SourceRows:
        names = [_sample_name(self.population, n) for n in self.scan.numbers("subset", *without)]
        rows = SourceRows.join(
            [SourceRows(run.scratch.table(n), run.scratch.arrays(f"{n}-ids")["id"]) for n in names]
        )
        return rows.take(uniform(rows.ids, self.settings.seed, Draw.SAMPLE) < self.rate)

    def training_sample(self, run: Run, rule: SplitRule) -> SourceRows:
        rows = self.sample(run)
        if not rule.scale:
            return rows
        return rows.take(rule.splits(rows.table, rule.keys(rows.table, rows.ids)) == Split.TRAINING)


class TaskProfile(Struct, frozen=True):
    classes: dict[int, Counter[str]]
    """Labelled rows by file number and label."""
    label_sums: dict[int, float]
    segments: dict[int, list[dict[str, Counter[str]]]]
    values: LabelValues
    rate: float
    row_bytes: float
    weight: float


def profile(run: Run, engine: Engine) -> Profile:
    scan, unread = plan_scan(run, engine)
    settings = resolve_names(run.settings, scan.schema)
    label = scan.schema.field(settings.label)
    labels.check_label_type(label)
    settings = structs.replace(settings, task=run.history.task or settings.task)
    check_task(settings.task, label)
    for output in filter(None, (run.outputs.subset, run.outputs.validation)):
        check_output(output, scan.schema)

    def look(population: int) -> Profile:
        work = partial(_profile_task, run, settings, scan, population)
        found = engine.map(work, scan.numbers("subset"))
        inputs = run.history.unchanged + _with_counts(unread, found)
        is_declared = pa.types.is_dictionary(label.type) or label.name in scan.declared_text
        inputs = _one_spelling(inputs, run, is_declared or settings.class_names == "exact")
        task = choose_task(settings.task, label, _classes(inputs), [t.values for t in found])
        if isinstance(task, Regression):
            _check_label_range(label.name, [t.values for t in found], run)
            inputs = [_as_one_stratum(file) for file in inputs]
        if not any(t.weight for t in found) and not run.history.unchanged:
            raise InputError(
                f"the weight {settings.weight!r} is 0 in every row: name another column"
            )
        rate, row_bytes = min(t.rate for t in found), max(t.row_bytes for t in found)
        return Profile(settings, scan, task, inputs, population, rate, row_bytes)

    found = look(sum(file.rows for file in run.history.unchanged + unread))
    build_method(settings, run.estimator).check(found.task)
    check_segment_limit(settings.segment, len(found.segments))
    labelled = found.classes.total()
    log.info(
        "%d rows in %d files, of which %d are labelled", found.rows, len(found.inputs), labelled
    )
    # Where most rows have no label, a sample sized by all rows would be too thin.
    thin = found.rate < run.history.sample_rate and 2 * labelled < found.rows
    return look(labelled) if thin else found


def _profile_task(
    run: Run, settings: Settings, scan: Scan, population: int, number: int
) -> TaskProfile:
    rate = min(run.history.sample_rate, SAMPLE_ROWS / population)
    rows = scan.read(run, number, rate)
    levels, places, values = read_levels(settings.task, settings.label, rows.table[settings.label])
    rows, places, weight = rows.take(places >= 0), places[places >= 0], 1.0
    files, column = file_and_row(rows.ids)[0], rows.table[settings.label]
    classes: dict[int, Counter[str]] = defaultdict(Counter)
    sums: dict[int, float] = defaultdict(float)
    segments: dict[int, list[dict[str, Counter[str]]]] = defaultdict(list)
    for start, stop in pairwise([*np.flatnonzero(np.diff(files, prepend=-1)), len(files)]):
        classes[int(files[start])].update(labels.count_labels(levels, places[start:stop]))
        if settings.segment is not None:
            segment = rows.table[settings.segment][start:stop]
            counted = count_segments(settings.segment, segment, levels, places[start:stop])
            segments[int(files[start])].append(counted)
        if values.low <= values.high:
            sums[int(files[start])] += float(numbers(column[start:stop]).sum())
    if settings.weight is not None:
        weight = float(labels.row_weights(rows.table, settings.weight).sum())
    row_bytes = rows.table.nbytes / len(rows.ids) if len(rows.ids) else 0.0
    rate = min(rate, SAMPLE_BYTES / max(row_bytes, 1) / population)
    drawn = rows.take(uniform(rows.ids, settings.seed, Draw.SAMPLE) < rate)
    name = _sample_name(population, number)
    run.scratch.put_table(name, drawn.table)
    run.scratch.put_arrays(f"{name}-ids", {"id": drawn.ids})
    return TaskProfile(classes, sums, segments, values, rate, row_bytes, weight)


def _with_counts(files: list[Input], found: list[TaskProfile]) -> list[Input]:
    tasks_of: dict[int, list[TaskProfile]] = defaultdict(list)
    for task in found:
        for number in task.classes:
            tasks_of[number].append(task)

    def counted(file: Input) -> Input:
        number, tasks = file.number, tasks_of[file.number]
        classes = sum((task.classes[number] for task in tasks), Counter[str]())
        return structs.replace(
            file,
            classes=dict(sorted(classes.items())),
            label_sum=sum(task.label_sums.get(number, 0.0) for task in tasks),
            segments=sum_segments(part for task in tasks for part in task.segments.get(number, [])),
        )

    return [counted(file) for file in files]


def _one_spelling(files: list[Input], run: Run, is_exact: bool) -> list[Input]:
    """Merge the spellings of each class, unless `is_exact` or only one class would remain."""
    class_names = labels.find_class_names(_classes(files), run.history.labels)
    names = sorted(set(class_names.values()))
    merges = [f"{label!r} as {name!r}" for label, name in class_names.items() if label != name]
    if is_exact or not merges or len(names) == 1:
        return files
    log.warning(
        "labels that differ only in spelling are counted as one class (%d in all): %s; "
        "pass --class-names exact to keep them apart",
        *(len(merges), ", ".join(merges[:_MAX_LISTED_MERGES])),
    )
    merged = partial(labels.merge_classes, known=names)
    return [
        structs.replace(
            file,
            classes=dict(merged(file.classes)),
            segments={value: dict(merged(rows)) for value, rows in file.segments.items()},
        )
        for file in files
    ]


def _classes(files: list[Input]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for file in files:
        counts.update(file.classes)
    return counts


def _as_one_stratum(file: Input) -> Input:
    segments = {value: {ONE_STRATUM: sum(rows.values())} for value, rows in file.segments.items()}
    classes = {ONE_STRATUM: sum(file.classes.values())}
    return structs.replace(file, classes=classes, segments=segments)


def _check_label_range(name: str, seen: list[LabelValues], run: Run) -> None:
    low, high = min(values.low for values in seen), max(values.high for values in seen)
    if low == high and not run.history.unchanged:
        raise InputError(f"the label {name!r} is {low:g} in every row: name another column")
    if max(high, -low) > MAX_LABEL_MAGNITUDE:
        raise InputError(
            f"the label {name!r} holds {max(low, high, key=abs):g}, and models accept magnitudes "
            f"up to {MAX_LABEL_MAGNITUDE:.2g}: rescale the label, or empty the cells that hold a "
            "placeholder"
        )
    is_rounded = run.store is not None and run.settings.model_name in _FLOAT32_MODELS
    dtype = "float32" if is_rounded else "float64"
    step = float(np.spacing(np.array(max(high, -low), dtype)))
    if 0 < high - low < _MIN_LABEL_STEPS[dtype] * step:
        raise InputError(
            f"the label {name!r} varies by {high - low:g} around {low:g}, which {dtype} cannot "
            "resolve: subtract a constant from it"
        )


def _sample_name(population: int, task: int) -> str:
    return f"sample/{population}-{task}"
