"""How many rows a model is trained on, and when that is enough to check `--max-loss`."""

from leanset.models.catalog import max_training_rows
from leanset.settings import Settings

MAX_TRAINING_CELLS = 2**28

FULL_MARGIN = 2
"""A sample stands for the full table only if it has so many times the subset's rows."""

_USUAL_TRAIN_ROWS = Settings(label="").train_rows
_SAMPLING_SLACK = 1.02


def train_rows(settings: Settings, kept: int | None) -> int:
    """`--train-rows`. Its default gives way if `--max-loss` needs more and the model allows."""
    if settings.max_loss is None or kept is None or settings.train_rows != _USUAL_TRAIN_ROWS:
        return settings.train_rows
    needed = round(_SAMPLING_SLACK * FULL_MARGIN * kept)
    return max(settings.train_rows, min(needed, max_training_rows(settings.model_name)))


def model_rows(settings: Settings, outputs: int, width: int) -> int:
    """The most rows that the model can take, whatever `--train-rows` is."""
    return min(max_training_rows(settings.model_name, outputs), MAX_TRAINING_CELLS // width)


def shows_loss(kept: int, full: int, full_is_sample: bool) -> bool:
    """Whether a baseline of `full` rows can show what a subset of `kept` rows has lost."""
    return not full_is_sample or full >= FULL_MARGIN * kept
