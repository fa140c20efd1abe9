"""Select from one fold after another, each given the rows that the earlier ones kept."""

from leanset.engines import Engine
from leanset.pipeline.quotas import Plan
from leanset.pipeline.run import Run
from leanset.pipeline.selection import Selection


def select(run: Run, engine: Engine, folds: list[int]) -> None:
    for fold in folds:
        Selection.final(run).select(engine, fold)


def shards_to_select(run: Run, fold: int) -> list[int]:
    return run.result(Plan).shards(fold)
