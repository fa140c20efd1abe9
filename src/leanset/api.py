"""The pipeline from Python."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from leanset.engines import build_engine
from leanset.errors import GateRefusal
from leanset.io.frames import Frame, to_table
from leanset.io.listing import Address
from leanset.models.catalog import describe_model
from leanset.settings import Settings, parse
from leanset.workflows.run import RunResult, run_pipeline


def run(
    input: Address | Sequence[Address] | Frame,
    store: str | PathLike[str],
    *,
    model: Any = None,
    full: bool = False,
    engine: str = "local",
    master: str | None = None,
    workers: int | None = None,
    **settings: Any,
) -> RunResult:
    """What `leanset run` does; `settings` are its flags, such as `label="y", max_loss=0.5`.

    `input` may also be a list of files or a data frame, and `model` any scikit-learn estimator.
    Raises `GateRefusal` if the subset is refused.
    """
    name, estimator = describe_model(model)
    parsed = parse(settings | {"model": name}, Settings)
    if not isinstance(input, str | PathLike | list | tuple):
        input = to_table(input)
    with build_engine(engine, master, workers) as running:
        result = run_pipeline(input, store, parsed, running, full=full, estimator=estimator)
    if result.state == "refused":
        raise GateRefusal(f"{result.evaluation.verdict} The report is {result.report}")
    return result
