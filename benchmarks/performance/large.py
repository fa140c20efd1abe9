"""Quality and cost on whole large tables, against tuned models.

Results are cached in benchmarks/out until the code that they depend on changes.
"""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.page import Row, cache_result, hash_sources
from benchmarks.performance import peers
from benchmarks.performance.large_tables import (
    TUNING_TABLES,
    UNSEEN_TABLES,
    LargeTable,
    compute_errors,
    evaluate_model,
    fit_lightgbm,
    load_large_table,
)
from leanset import Reducer
from leanset.encoding.task import Regression

BOOSTED_MODELS, HARM_MODELS = ("lightgbm", "xgboost"), ("linear", "quantile")
RANDOM_SEEDS = 3
MIN_GAP = 0.005


class Selector(NamedTuple):
    """`name` is `leanset`, `case_control`, `random` or `all`. `params` are the `Reducer`'s."""

    name: str = "leanset"
    keep: float = 0.1
    params: tuple[tuple[str, object], ...] = ()


def build_selector(keep: float = 0.1, **params: object) -> Selector:
    return Selector("leanset", keep, tuple(params.items()))


def measure_tuning_tables(data: Path) -> Iterator[Row]:
    return _compare_by_table(data, [*TUNING_TABLES])


def measure_unseen_tables(data: Path) -> Iterator[Row]:
    return _compare_by_table(data, [*UNSEEN_TABLES])


def measure_settings(data: Path) -> Iterator[Row]:
    models = (*BOOSTED_MODELS, *HARM_MODELS)
    for title, selector, evaluated in [
        ("1% kept", build_selector(0.01), models),
        ("`--effort low`", build_selector(effort="low"), models),
        ("`--effort high`", build_selector(effort="high"), models),
        ("`--model lightgbm`, LightGBM only", build_selector(model="lightgbm"), ["lightgbm"]),
        ("`--shard-rows 32768`, LightGBM only", build_selector(shard_rows=32768), ["lightgbm"]),
    ]:
        results = _compare_tables(data, [*TUNING_TABLES], selector, evaluated)
        yield {"setting": title} | _summarize_results(results)


def measure_ablations(data: Path) -> Iterator[Row]:
    for title, selector in {
        "the default": Selector(),
        "`--option genetic=false`": build_selector(options={"genetic": False}),
        "`--option elm=false`": build_selector(options={"elm": False}),
    }.items():
        results = _compare_tables(data, [*TUNING_TABLES], selector, BOOSTED_MODELS)
        closed = results.groupby("table", sort=False).closed.mean()
        by_table = {name.partition("_")[0]: f"{value:.0%}" for name, value in closed.items()}
        summary = _summarize_results(results)
        yield (
            {"method": title} | by_table | {"mean": summary["gap closed"], "cost": summary["cost"]}
        )


def _compare_by_table(data: Path, names: list[str]) -> Iterator[Row]:
    models = (*BOOSTED_MODELS, *HARM_MODELS)
    results = {
        "weighted baseline": _compare_tables(data, names, Selector("case_control"), models),
        "leanset": _compare_tables(data, names, Selector(), models),
    }
    for title, included in [*((name, [name]) for name in names), ("**all**", names)]:
        row = {"table": title}
        for method, frame in results.items():
            frame = frame[frame.table.isin(included)]
            closed = frame.groupby("model").closed.mean()
            summary = _summarize_results(frame)
            row[f"{method}: LightGBM, XGBoost"] = ", ".join(
                f"{closed[m]:.0%}" for m in BOOSTED_MODELS
            )
            row[f"{method}: worst harm"] = summary["worst harm"]
            row[f"{method}: cost"] = summary["cost"]
        yield row


def _summarize_results(results: pd.DataFrame) -> Row:
    return {
        "gap closed": f"{results.closed.mean():.0%}",
        "worst harm": f"{results.harm.max():+.1%}",
        "cost": f"{np.exp(np.log(results.groupby('table').cost.first()).mean()):.2f}",
    }


def _compare_tables(
    data: Path, names: list[str], selector: Selector, models: Sequence[str]
) -> pd.DataFrame:
    tasks = (delayed(_compare_table)(data, name, selector, models) for name in names)
    return pd.DataFrame(record for records in Parallel(-1)(tasks) for record in records)


def _compare_table(data: Path, name: str, selector: Selector, models: Sequence[str]) -> list[dict]:
    def evaluate_selector(selector: Selector, model: str, seed: int = 0) -> tuple[float, float]:
        return _evaluate_selection(data, name, selector, seed, _get_version(selector), model)

    seconds = _select_rows(data, name, selector, 0, _get_version(selector))[2]
    cost, records = seconds / evaluate_selector(Selector("all"), "lightgbm")[1], []
    for model in models:
        if model == "quantile" and load_large_table(data, name).class_count:
            continue
        loss, sample = evaluate_selector(selector, model)[0], Selector("random", selector.keep)
        random_loss = np.mean([evaluate_selector(sample, model, s)[0] for s in range(RANDOM_SEEDS)])
        closed = np.nan
        if model in BOOSTED_MODELS:
            gap = random_loss - evaluate_selector(Selector("all"), model)[0]
            if gap >= MIN_GAP * random_loss:
                closed = np.clip((random_loss - loss) / gap, -1, 1)
        harm = loss / random_loss - 1
        records.append(
            {"table": name, "model": model, "closed": closed, "harm": harm, "cost": cost}
        )
    return records


def _get_version(selector: Selector) -> str:
    return hash_sources(("performance/large_tables.py",), with_leanset=selector.name == "leanset")


@cache_result
def _evaluate_selection(
    data: Path, name: str, selector: Selector, seed: int, version: str, model: str
) -> tuple[float, float]:
    table = load_large_table(data, name)
    indices, weight, _ = _select_rows(data, name, selector, seed, version)
    return evaluate_model(table, model, table.training.take(indices), weight)


@cache_result
def _select_rows(
    data: Path, name: str, selector: Selector, seed: int, version: str
) -> tuple[np.ndarray, np.ndarray | None, float]:
    """Return the selected rows, their weights if they need any, and the CPU seconds."""
    table, rng = load_large_table(data, name), np.random.default_rng(seed)
    y, start, weight = table.training.y, time.process_time(), None
    row_count = round(selector.keep * len(y))
    if selector.name == "all":
        indices = np.arange(len(y))
    elif selector.name == "random":
        indices = Regression().sample(y, row_count, rng)
    elif selector.name == "case_control":
        indices, weight = peers.draw_by_error(_cross_fit_errors(table, rng), row_count, rng)
    else:
        task = "classification" if table.class_count else "regression"
        reducer = Reducer(
            row_count, task=task, random_state=seed, n_jobs=1, **dict(selector.params)
        )
        indices = reducer.fit(*table.training).sample_indices_
    return indices, weight, time.process_time() - start


def _cross_fit_errors(table: LargeTable, rng: np.random.Generator) -> np.ndarray:
    """Return each training row's error under a tuned LightGBM of the other half."""
    halves = np.array_split(rng.permutation(len(table.training.y)), 2)
    errors, leaf_counts = np.empty(len(table.training.y)), (15, 127)
    for fitted, scored in (halves, halves[::-1]):
        booster = fit_lightgbm(table, table.training.take(fitted), None, leaf_counts)
        x, y = table.training.take(scored)
        errors[scored] = compute_errors(table, y, booster.predict(x, num_threads=1))
        leaf_counts = (booster.params["num_leaves"],)
    return errors
