"""`evaluation.json`. Released stores must keep opening: a new field needs a default."""

from msgspec import Struct

from leanset.engines.cost import Cost
from leanset.evaluation.results import Comparison, Leak, Refusal, SizeSearch
from leanset.store.records import Headline


class ModelFile(Struct, frozen=True):
    """The model trained on the subset, in the run's folder."""

    name: str
    sha256: str


class Evaluation(Headline, frozen=True, kw_only=True):
    model: str
    max_loss: float | None
    """As given: in hundredths of the metric or, for a number, in percent of the full error."""
    refusals: list[Refusal]
    """Each rule of the gate that the subset broke."""
    comparison: Comparison
    full_is_sample: bool
    """The `full` scores are those of the largest sample that fits, not of all training rows."""
    compression_ratio: float
    """Input rows for each row kept."""
    selection: Cost
    payback_trainings: int | None
    """The trainings that save as much CPU time as selection took; null if they save none."""
    size_search: SizeSearch | None
    leaks: list[Leak]
    model_file: ModelFile | None
    notes: list[str]
    """What a reader should know about these figures, as sentences."""
