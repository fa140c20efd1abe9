"""Reduce one table by several methods or to several sizes, and judge all on one holdout."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from msgspec import structs

from leanset.arrays import Map
from leanset.engines import Engine
from leanset.engines.cost import Cost, total
from leanset.errors import InputChanged, InputError
from leanset.evaluation.comparison import random_samples
from leanset.evaluation.evaluator import Evaluator, Tested, read_rows
from leanset.evaluation.judge import check_model
from leanset.evaluation.leaderboard import FULL, Entry, Leaderboard, RandomPoint, worth
from leanset.features import FEATURES
from leanset.features.space import Columns
from leanset.objects import Location
from leanset.pipeline.holdout import SplitCounts
from leanset.pipeline.profile import Profile
from leanset.pipeline.quotas import Plan
from leanset.pipeline.run import Run
from leanset.pipeline.runner import run_stages
from leanset.pipeline.size import subset_of_size
from leanset.pipeline.split import Splits, judged_size
from leanset.pipeline.stages import SELECTION
from leanset.settings import Settings
from leanset.store.folder import RunFolder
from leanset.store.records import DataFile, EvaluationData
from leanset.workflows.begin import begin, check_settings
from leanset.workflows.temporary import temporary_location

BASELINE = "random"

_PREPARING = [stage for stage in SELECTION if stage.job == "prepare"]
_SCORING = list(takewhile(lambda stage: stage.job != "size", SELECTION))


class _Subset(NamedTuple):
    method: str
    folder: RunFolder
    files: list[DataFile]
    cost: Cost


def entrants(settings: Settings, methods: Sequence[str]) -> list[Settings]:
    """Each method's checked settings, with `random` last.

    An option such as `lsh.variant` is for one method. A bare option, and the effort, are for every
    method but `random`, so each must be able to honour them.
    """
    named = [name for name in dict.fromkeys(methods) if name != BASELINE]
    if not named:
        raise InputError("there is no method to compare with random: name one in --methods")
    options: dict[str, dict[str, bool | int | float | str]] = {n: {} for n in [*named, BASELINE]}
    for key, value in sorted(settings.options.items(), key=lambda item: "." in item[0]):
        owner, _, option = key.rpartition(".")
        if owner and owner not in named and owner not in FEATURES:
            raise InputError(f"the option {key!r} is for none of --methods: remove it")
        for name in options if owner in FEATURES else [owner] if owner else named:
            options[name][key if owner in FEATURES else option] = value
    effort = dict.fromkeys(named, settings.effort)
    found = [
        structs.replace(settings, method=name, options=own, effort=effort.get(name, "normal"))
        for name, own in options.items()
    ]
    for entrant in found:
        check_settings(entrant)
        check_model(entrant)
    return found


def compare(
    input: str,
    field: Sequence[Settings],
    engine: Engine,
    output: Location,
    keeps: Sequence[int | float] = (),
) -> Leaderboard:
    """`field` comes from `entrants`, and `keeps` are the sizes of a curve, if one is wanted.

    Scratch lies beside `output` if other machines need it.
    """
    with temporary_location(output if engine.remote else None) as root:
        runs, subsets = [], []
        for settings in field[:-1] if keeps else field:
            run = begin(input, (root / settings.method).uri, settings)
            assert run is not None, "the store is new"
            runs.append(run)
            run_stages(_PREPARING, run, engine)
            if run.result(Profile).inputs != runs[0].result(Profile).inputs:
                raise InputChanged(f"{input} changed between two methods: compare again")
            subsets += _select(run, engine, _sizes(run, keeps), root)
            if run is not runs[0]:
                run.folder.location.delete()
        return engine.call(partial(_judge, runs[0], subsets, bool(keeps), engine.within))


def _sizes(run: Run, keeps: Sequence[int | float]) -> list[int | None]:
    profile, plan, sizes = run.result(Profile), run.result(Plan), set()
    rule, training = run.result(Splits).rule, run.result(SplitCounts).training
    for keep in keeps:
        rows = keep if isinstance(keep, int) else round(keep * profile.rows)
        size = judged_size(rows, rule, training, profile.classes.total())
        if not size or size > plan.rows.sum():
            raise InputError(
                f"keep {keep} asks for {size:,} rows, but it must be from 1 to the "
                f"{plan.rows.sum():,} that are left after the holdout: give another size"
            )
        sizes.add(size)
    return [*sorted(sizes)] or [plan.size]


def _select(run: Run, engine: Engine, sizes: list[int | None], root: Location) -> list[_Subset]:
    """The rows are scored once, and each size is selected from those scores."""
    run_stages(_SCORING, run, engine)
    method, shared, subsets = run.settings.method, run.costs()[0].values(), []
    for size in sizes:
        with engine.measure() as cost:
            folder, files = subset_of_size(run, engine, size, root / f"{method}-{size}")
        subsets.append(_Subset(method, folder, files, total([*shared, cost])))
    return subsets


def _judge(run: Run, subsets: list[_Subset], curve: bool, within: Map) -> Leaderboard:
    """The holdout and the columns do not depend on the method, so the first run's serve all."""
    tables = [read_rows(subset.folder, "subset", subset.files) for subset in subsets]
    stored = run.folder, run.result(EvaluationData), run.result(Columns).dropped
    evaluator = Evaluator(*stored, run.settings, None, within, tables)
    metric, input_rows = evaluator.metric, run.result(Profile).rows
    samples: dict[int, list[Tested]] = {}

    def entry(name: str, rows: int, tested: Tested) -> Entry:
        return Entry(name, rows, input_rows / rows, tested.scores.of(metric), tested.training)

    entries = []
    for subset, table in zip(subsets, tables, strict=True):
        # It trains alone, so that its time and memory are its own.
        [tested] = evaluator.side_by_side([partial(evaluator.on_subset, table)])
        own = entry(subset.method, sum(file.rows for file in subset.files), tested)
        if own.name != BASELINE:
            # Methods keep different numbers of rows, so each meets random samples of its own size.
            if (size := tested.training.rows) not in samples:
                jobs = random_samples(evaluator, size) or [evaluator.on_full]
                samples[size] = evaluator.side_by_side(jobs)
            ours, *draws = (each.scores.metrics[metric.name] for each in (tested, *samples[size]))
            mean, lead = _mean(evaluator, samples[size]), evaluator.scorer.gain(metric, ours, draws)
            own = structs.replace(own, random_score=mean, over_random=lead)
        entries.append(structs.replace(own, selection=subset.cost))
    [full] = evaluator.side_by_side([evaluator.on_full])
    points = _random_curve(evaluator, samples, full) if curve else []
    if curve:
        entries = [structs.replace(e, worth=worth(e.score, points, metric.sign)) for e in entries]
    entries.append(entry(FULL, run.result(SplitCounts).training, full))
    test_rows, model = len(evaluator.held_out.ids), run.settings.model_name
    return Leaderboard(model, metric.name, input_rows, test_rows, entries, points)


def _random_curve(
    evaluator: Evaluator, samples: dict[int, list[Tested]], full: Tested
) -> list[RandomPoint]:
    """At the subsets' sizes, at half the smallest, and at doublings up to the most that fit."""
    if not evaluator.drops_columns:
        samples = {evaluator.limit: [full]} | samples
    sizes, size = {max(min(samples) // 2, 1), evaluator.limit}, min(samples)
    while (size := 2 * size) < evaluator.limit:
        if all(abs(np.log(size / known)) > np.log(1.4) for known in {*samples, *sizes}):
            sizes.add(size)
    more = sorted(sizes - set(samples), reverse=True)
    tested = evaluator.side_by_side([partial(evaluator.on_random, size) for size in more])
    samples = samples | {size: [one] for size, one in zip(more, tested, strict=True)}
    return [RandomPoint(size, _mean(evaluator, samples[size])) for size in sorted(samples)]


def _mean(evaluator: Evaluator, samples: list[Tested]) -> float:
    return float(np.mean([sample.scores.of(evaluator.metric) for sample in samples]))
