"""Running stages so that each is logged, timed, and safe to repeat after a crash."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from leanset.engines import Engine
from leanset.errors import InputChanged, InputError, LeansetError
from leanset.evaluation.training import ModelError
from leanset.instance_selection.shards import FOLDS
from leanset.pipeline.run import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    work: Callable[..., Struct | tuple[Struct, ...] | None]
    """Takes the run and the engine. Later stages get what it returns from `run.result`.

    If that is a `History`, the run starts again from it."""
    job: str
    """The Airflow task that runs it."""
    when: Callable[[Run], bool] = lambda run: True
    folds: Literal["parallel", "ordered"] | None = None
    """`work` then also takes the folds to do: all at once, or one after the other."""
    shards: Callable[[Run, int], list[int]] | None = None
    """The shards that have work in a fold."""
    timed: bool = True
    """Its time counts as selection."""

    def name(self, folds: Sequence[int] = ()) -> str:
        name: str = getattr(self.work, "func", self.work).__name__.replace("_", " ")
        return f"{name} {folds[0] + 1}" if len(folds) == 1 else name


def run_stages(
    stages: Sequence[Stage], run: Run, engine: Engine, folds: Sequence[int] = range(FOLDS)
) -> None:
    """Run each stage that applies and is not done yet. Bad input drops the run.

    A model that fails after its trial does not, as the work so far is sound.
    """
    batches: dict[str | None, list[list[int]]]
    batches = {None: [[]], "parallel": [list(folds)], "ordered": [[fold] for fold in folds]}
    run = run.current()
    calls = [(stage, some) for stage in stages if stage.when(run) for some in batches[stage.folds]]
    try:
        for position, (stage, some) in enumerate(calls):
            name = stage.name(some)
            if not run.ended and not run.has_finished(name):
                log.info("%s: started", name, extra={"progress": (name, position, len(calls))})
                _run_stage(stage, run, engine, some)
                if run.current() is not run:
                    run_stages(stages, run, engine, folds)
                    return
    except ModelError as error:
        error.advice = (
            f"run {run.id} keeps the selection so far: mend the model and run again to resume, "
            "or choose another --model"
        )
        raise
    except LeansetError as error:
        # Another attempt that ends the run takes the scratch away from under this one.
        if not run.ended:
            if isinstance(error, InputError | InputChanged):
                run.folder.location.delete()
            raise
    if run.ended:
        run.folder.scratch.location.purge()


def _run_stage(stage: Stage, run: Run, engine: Engine, folds: list[int]) -> None:
    with engine.measure() as cost:
        result = stage.work(run, engine, folds) if stage.folds else stage.work(run, engine)
    for part in result if isinstance(result, tuple) else [result] if result else []:
        run.save(part)
    if not run.ended:
        run.finish(stage.name(folds), cost if stage.timed else None)
    log.info("%s: done in %.1f s", stage.name(folds), cost.seconds)
