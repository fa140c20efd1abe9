"""The committee's boosted trees beside LightGBM, at equal validation loss."""

import time
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.page import Row
from benchmarks.performance.large_tables import TUNING_TABLES, load_large_table
from leanset.encoding.encoder import Encoder
from leanset.encoding.rows import Rows
from leanset.encoding.task import Classification, Regression
from leanset.features.space import FeatureSpace, SelectionSpace
from leanset.instance_selection.committee.config import BUDGETS
from leanset.instance_selection.committee.features import FeatureEncoder
from leanset.instance_selection.committee.view import TableView
from leanset.io.frames import to_table
from leanset.learners.boosting import BoostedTrees, BoostingParams
from leanset.learners.dataset import Dataset

MAX_LIGHTGBM_TREES = 600


def compare_trees(data: Path) -> Iterator[Row]:
    """Both fit one half of a table and predict the other, on the same codes, as a member does.

    LightGBM gets the same capacity, and stops as soon as it reaches the same validation loss.
    """
    rng = np.random.default_rng(0)
    for name in TUNING_TABLES:
        training, validation, scored = _build_datasets(data, name, rng)
        runs = []
        with threadpool_limits(1):
            for params in BUDGETS["normal"].get_teacher_params():
                start = time.process_time()
                booster = BoostedTrees.fit(training, params, rng, validation)
                booster.predict_raw(scored.codes)
                seconds = time.process_time() - start
                runs.append(
                    (
                        validation.compute_loss(booster.predict_raw(validation.codes)),
                        seconds,
                        params,
                    )
                )
            loss, seconds, params = min(runs, key=lambda run: run[0])
            peer_loss, peer_seconds = _time_lightgbm(training, validation, scored, params, loss)
        yield {
            "table": name,
            "validation loss": f"{loss:.4g}",
            "LightGBM's": f"{peer_loss:.4g}",
            "CPU seconds": f"{seconds:.1f}",
            "LightGBM's seconds": f"{peer_seconds:.1f}",
            "speed-up": f"{peer_seconds / seconds:.1f}",
        }


def _build_datasets(data: Path, name: str, rng: np.random.Generator) -> list[Dataset]:
    table = load_large_table(data, name)
    columns, y = to_table(table.training.x), table.training.y
    order = rng.permutation(len(y))
    encoder = Encoder.fit(columns.take(order[:50_000]), columns.column_names)
    space = SelectionSpace.from_space(FeatureSpace(encoder), uses_level_ids=True)
    arrays = space.encode_table(columns)
    task = (
        Classification([*map(str, range(table.class_count))]) if table.class_count else Regression()
    )
    rows = Rows(arrays["features"], y, task, levels=arrays.get("levels"))
    view = TableView.fit(rows.take(order[:50_000]), space, np.bincount(rows.strata).tolist(), rng)
    first, second = (view.transform(rows, half) for half in np.array_split(order, 2))
    features = FeatureEncoder.fit(first, view)
    return [
        features.build_dataset(first, view.objective, rng),
        features.build_dataset(second.take(slice(30_000)), view.objective),
        features.build_dataset(second, view.objective),
    ]


def _time_lightgbm(
    training: Dataset,
    validation: Dataset,
    scored: Dataset,
    params: BoostingParams,
    target_loss: float,
) -> tuple[float, float]:
    class_count, start = training.objective.class_count, time.process_time()
    settings = {
        "objective": {0: "l2", 2: "binary"}.get(class_count, "multiclass"),
        "num_class": class_count if class_count > 2 else 1,
        "learning_rate": params.learning_rate,
        "num_leaves": params.num_leaves,
        "min_data_in_leaf": params.min_samples_leaf,
        "lambda_l2": params.reg_lambda,
        "feature_fraction_bynode": params.colsample,
        "max_bin": 255,
        "num_threads": 1,
        "verbose": -1,
    }
    scale = 1 if class_count else 0.5  # leanset's squared error is halved

    def stop_at_target(environment: lightgbm.callback.CallbackEnv) -> None:
        if scale * environment.evaluation_result_list[0][2] <= target_loss:
            results = environment.evaluation_result_list
            raise lightgbm.EarlyStopException(environment.iteration, results)

    rows = lightgbm.Dataset(training.codes.T.astype(np.float32), training.y, params=settings)
    booster = lightgbm.train(
        settings,
        rows,
        MAX_LIGHTGBM_TREES,
        [rows.create_valid(validation.codes.T.astype(np.float32), validation.y)],
        callbacks=[stop_at_target, lightgbm.early_stopping(10, verbose=False)],
    )
    booster.predict(scored.codes.T.astype(np.float32), num_threads=1)
    return scale * min(booster.best_score["valid_0"].values()), time.process_time() - start
