"""How much of the gap between a random sample and all rows a subset closes.

Results are kept in benchmarks/out until the code that they depend on changes.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.page import Row, cache_result, hash_sources
from benchmarks.performance import peers
from benchmarks.performance.judge import Losses, losses
from benchmarks.performance.tables import CLASSES, NUMBERS, problem
from leanset import Reducer

MODELS = ("lightgbm", "xgboost", "linear")
SEEDS, RANDOM_SEEDS = 2, 4
LEAST_GAP = 0.02

SOURCES = ("performance/tables.py", "performance/judge.py", "performance/peers.py")


class Selector(NamedTuple):
    """`name` is a function in `peers`, or `leanset`, or `all` for every row."""

    name: str
    keep: float = 0.1
    effort: str = "normal"
    model: str | None = None


LEANSET, BEST_PEER = Selector("leanset"), Selector("local_case_control")


def classes(data: Path) -> Iterator[Row]:
    for title, selector in {
        "rare classes kept, common ones thinned, with weights": Selector("thinning"),
        "uncertainty sampling": Selector("uncertainty"),
        "local case-control sampling, with weights": BEST_PEER,
        "**leanset**": LEANSET,
        "leanset, `--effort high`": Selector("leanset", effort="high"),
    }.items():
        yield {"10% kept by": title} | _summary(data, CLASSES, selector, MODELS)


def conditions(data: Path) -> Iterator[Row]:
    cases = {
        "2% kept": (Selector("leanset", 0.02), MODELS),
        "40% kept": (Selector("leanset", 0.4), MODELS),
        **{f"judged by {model}": (LEANSET, [model]) for model in (*MODELS, "mlp")},
        **{f"`--model {m}`": (Selector("leanset", model=m), [m]) for m in (*MODELS, "mlp")},
    }
    for title, (selector, models) in cases.items():
        yield {"leanset": title} | _summary(data, CLASSES, selector, models)


def numbers(data: Path) -> Iterator[Row]:
    for title, selector, models in [
        ("local case-control sampling, with weights", BEST_PEER, MODELS),
        ("**leanset**", LEANSET, MODELS),
        ("leanset, judged by mlp", LEANSET, ["mlp"]),
    ]:
        yield {"10% kept by": title} | _summary(data, NUMBERS, selector, models)


def tables(data: Path) -> Iterator[Row]:
    columns = {"random": Selector("random"), "best peer": BEST_PEER, "leanset": LEANSET}
    for table in CLASSES:
        yield {"table": table} | {
            title: f"{_mean_losses(data, table, selector, 'lightgbm')['log loss']:.4g}"
            for title, selector in (columns | {"all rows": Selector("all")}).items()
        }


def _summary(data: Path, names: list[str], selector: Selector, models: Sequence[str]) -> Row:
    work = (delayed(_against_random)(data, name, selector, models) for name in names)
    found = pd.DataFrame(line for lines in Parallel(-1)(work) for line in lines)
    closed = {
        name: f"{share:.0%}" for name, share in found.drop(columns=["harm", "bias"]).mean().items()
    }
    return closed | {
        "worst harm": f"{found.harm.max():+.1%}",
        "worst bias": f"{found.bias.max():.0%}",
    }


def _against_random(
    data: Path, table: str, selector: Selector, models: Sequence[str]
) -> list[Losses]:
    lines = []
    for model in models:
        ours, random, full = (
            _mean_losses(data, table, each, model)
            for each in (selector, Selector("random", selector.keep), Selector("all"))
        )
        gap = (random - full).where(random - full >= LEAST_GAP * random)
        closed = ((random - ours) / gap).clip(-1, 1).drop("bias").to_dict()
        harm, bias = ours.iloc[0] / random.iloc[0] - 1, abs(ours.bias) - abs(random.bias)
        lines.append(closed | {"harm": harm, "bias": bias})
    return lines


def _mean_losses(data: Path, table: str, selector: Selector, model: str) -> pd.Series:
    seeds = {"all": 1, "random": RANDOM_SEEDS}.get(selector.name, SEEDS)
    version = hash_sources(SOURCES, with_leanset=selector.name == "leanset")
    return pd.DataFrame(
        _losses(data, table, selector, s, version, model) for s in range(seeds)
    ).mean()


@cache_result
def _losses(
    data: Path, table: str, selector: Selector, seed: int, version: str, model: str
) -> Losses:
    return losses(problem(data, table), model, *_choose(data, table, selector, seed, version))


@cache_result
def _choose(data: Path, table: str, selector: Selector, seed: int, version: str) -> peers.Choice:
    given = problem(data, table)
    size = round(selector.keep * len(given.y))
    if selector.name == "all":
        return np.arange(len(given.y)), None
    if selector.name != "leanset":
        with threadpool_limits(1):
            return getattr(peers, selector.name)(given, size, np.random.default_rng(seed))
    task = "regression" if given.regression else "classification"
    reducer = Reducer(size, task=task, model=selector.model, effort=selector.effort)
    reducer.set_params(random_state=seed, n_jobs=1).fit(given.frame, given.y)
    return reducer.sample_indices_, None
