"""The JSON files of a store.

Released stores must keep opening: a new field needs a default, and any other change needs a new
`FORMAT` and a tested migration.
"""

from datetime import datetime
from typing import Any, Literal, TypeVar

import msgspec
import pyarrow as pa
from msgspec import Struct, field
from msgspec.structs import replace

from leanset.display import Displayed
from leanset.encoding.roles import Roles
from leanset.encoding.splitting import SplitRule
from leanset.encoding.task import TaskName
from leanset.engines.cost import Cost, total
from leanset.errors import StorageError
from leanset.features.space import FeatureSpace
from leanset.io.files import InputFile, Snapshot
from leanset.objects import Location

FORMAT = 2
_CLASSES_SHOWN = 6

Record = TypeVar("Record")
TableName = Literal["subset", "recent", "test", "validation", "gap", "sample", "scores"]
State = Literal["published", "refused", "superseded"]


class DamagedRecord(StorageError):
    """A JSON file of the store does not match its schema."""


class Versioned(Struct, frozen=True, kw_only=True):
    format: int = FORMAT


class Latest(Versioned, frozen=True, kw_only=True):
    """`latest.json`: the published run."""

    run: str
    listed_at: datetime
    """Only a run whose inputs were listed after this may replace it."""


class Input(Struct, frozen=True, kw_only=True):
    """An input file. Row ids refer to it by `number`, which it keeps from night to night."""

    number: int
    uri: str
    size: int
    version: str
    """The ETag, a local file's stand-in for one, or a digest of a table's columns and deletes."""
    partition: tuple[tuple[str, str | None], ...] = ()
    rows: int = 0
    classes: dict[str, int] = {}
    """Its labelled rows by class; for a number, all under one empty name."""
    label_sum: float = 0.0
    """For a number."""
    segments: dict[str, dict[str, int]] = {}
    """Its labelled rows by `--segment` value and class."""

    def covers(self, file: InputFile) -> bool:
        """Whether the file at this address still holds the rows that were read."""
        return (self.size, self.version, self.partition) == (
            file.size,
            file.version,
            file.partition,
        )


class Request(Versioned, frozen=True, kw_only=True):
    """`request.json`: what a run set out to do."""

    run: str
    parent: str | None
    """The run that this one builds on."""
    listed_at: datetime
    settings: dict[str, Any]
    """As the user gave them. They are plain values, so that any release can read them."""


class DataFile(Struct, frozen=True):
    """One Parquet file of a stored table. A file of the same name holds its row ids."""

    name: str
    rows: int
    sha256: str
    ids_sha256: str
    run: str | None = None
    """The earlier run that wrote it, if it has not changed since."""


class ClassCount(Struct, frozen=True, kw_only=True):
    label: str
    before: int
    """Rows in the whole input."""
    after: int
    """Rows in the subset."""
    new: bool = False
    """The parent run's input had no row of this class."""


class Suspect(Struct, frozen=True):
    """A training row whose label the other rows contradict."""

    file: int
    row: int
    label: str
    prediction: str = field(name="rival")
    probability: float = field(name="belief")
    """Of the row's own label."""


class Counts(Struct, frozen=True, kw_only=True):
    input: int
    read: int
    """Rows of the files that were new to this run."""
    unlabelled: int
    training: int
    validation: int
    test: int
    subset: int
    """All the rows that are published."""
    recent: int = 0
    """Those of them that were chosen from the held-out rows, under `--time`."""


class TargetMean(Struct, frozen=True):
    """The mean of a label that is a number."""

    before: float
    after: float


class SegmentCount(Struct, frozen=True):
    """The rows that have one value of the `--segment` column."""

    value: str | None
    before: int
    after: int
    classes: list[ClassCount]


class Summary(Displayed, frozen=True, kw_only=True):
    """What a selection did, in the terms that every interface reports. The manifest holds it."""

    counts: Counts
    classes: list[ClassCount]
    roles: Roles
    dropped: list[str]
    """Columns that `--features` left out of the subset."""
    notes: list[str]
    """What a reader should know about this table, as sentences."""
    task: TaskName = "classification"
    mean: TargetMean | None = None
    segments: list[SegmentCount] = []

    def facts(self) -> dict[str, str]:
        counts, few = self.counts, self.classes[:_CLASSES_SHOWN]
        facts = {"rows kept": f"{counts.subset:,} of {counts.input:,}"}
        facts |= {f"class {c.label}": f"{c.after:,} of {c.before:,}" for c in few}
        if rest := len(self.classes) - len(few):
            facts["other classes"] = f"{rest:,}"
        if self.mean is not None:
            facts["label's mean"] = f"{self.mean.after:.6g}, and {self.mean.before:.6g} before"
        return facts | ({"notes": " ".join(self.notes)} if self.notes else {})


class EvaluationData(Struct, frozen=True, kw_only=True):
    """The stored tables, and how to read them. The manifest holds it."""

    label: str
    """The label column, as the table spells it."""
    space: FeatureSpace
    split: SplitRule
    sample_rate: float
    """The share of the training rows that the `sample` table holds."""
    tables: dict[TableName, list[DataFile]]
    task: TaskName = "classification"
    segment: str | None = None
    """The `--segment` column, as the table spells it."""
    class_names: list[str] = []
    """The classes, which stay distinct however similar their spellings are."""


class Manifest(Request, frozen=True, kw_only=True):
    """`manifest.json`: the request, the summary, the evaluation data, and how the run went."""

    counts: Counts
    classes: list[ClassCount]
    roles: Roles
    dropped: list[str]
    notes: list[str]
    label: str
    space: FeatureSpace
    split: SplitRule
    sample_rate: float
    tables: dict[TableName, list[DataFile]]
    libraries: dict[str, str]
    inputs: list[Input]
    arrow_schema: bytes
    costs: dict[str, Cost]
    """Each stage of the selection."""
    progress: list[list[float]]
    """The best fitness by generation, for some of the genetic searches."""
    suspects: list[Suspect]
    task: TaskName = "classification"
    segment: str | None = None
    class_names: list[str] = []
    mean: TargetMean | None = None
    segments: list[SegmentCount] = []
    snapshots: list[Snapshot] = []
    """The state of each Delta or Iceberg table that was read."""
    selection_seconds: float | None = None
    """For how long any stage was running, which is less than their sum if some ran at once."""

    @property
    def published_files(self) -> list[DataFile]:
        return self.tables["subset"] + self.tables.get("recent", [])

    @property
    def selection_cost(self) -> Cost:
        cost = total(self.costs.values())
        return replace(cost, seconds=self.selection_seconds or cost.seconds)


class Headline(Displayed, frozen=True, kw_only=True):
    """The part of `evaluation.json` that publishing and run lists need."""

    format: int = FORMAT
    passed: bool
    verdict: str
    """One sentence; after a refusal, why and what to try."""
    metric: str
    subset_score: float
    random_score: float
    full_score: float
    subset_rows: int
    input_rows: int

    def facts(self) -> dict[str, str]:
        scores = self.subset_score, self.random_score, self.full_score
        return {
            self.metric: "subset {:.4g}, random {:.4g}, full {:.4g}".format(*scores),
            "verdict": self.verdict,
        }


class Outcome(Versioned, frozen=True, kw_only=True):
    """`outcome.json`: a run without one is still in progress, or was killed."""

    state: State
    ended_at: datetime


def encode(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=1)


def decode(data: bytes | pa.Buffer, kind: type[Record], origin: Location) -> Record:
    try:
        if (found := msgspec.json.decode(data, type=Versioned).format) > FORMAT:
            raise StorageError(
                f"{origin} has format {found} and this release reads {FORMAT}: upgrade leanset"
            )
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise DamagedRecord(f"{origin} is damaged ({error}): restore it from a backup") from None
