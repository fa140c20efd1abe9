"""The public tables, split once into the rows that a selector gets and the rows that test it."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder

CLASSES = [
    *("adult", "bank_marketing", "connect4", "covertype", "electricity", "letter"),
    *("car_claims", "census_kdd", "protein_homology", "unsw_backdoor"),
]
NUMBERS = ["beijing_air", "bike_hourly", "california", "diamonds", "kin40k", "protein"]
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 60_000, 25_000


@dataclass(frozen=True)
class Problem:
    frame: pd.DataFrame
    """The training rows as the file has them."""
    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    regression: bool


def read(data: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    frame = pd.read_parquet(data / f"{name}.parquet")
    label = frame.pop("label")
    return frame, label.to_numpy(float) if name in NUMBERS else np.unique(
        label, return_inverse=True
    )[1]


@lru_cache(1)
def problem(data: Path, name: str) -> Problem:
    frame, y = read(data, name)
    tested = min(len(y) // 4, MOST_TEST_ROWS)
    sizes = {"test_size": tested, "train_size": min(len(y) - tested, MOST_TRAINING_ROWS)}
    train, test = map(np.sort, train_test_split(np.arange(len(y)), **sizes, random_state=1))
    x = as_numbers(frame.iloc[np.concatenate([train, test])])
    own = frame.iloc[train].reset_index(drop=True)
    return Problem(own, x[: len(train)], y[train], x[len(train) :], y[test], name in NUMBERS)


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """What a user would do: one-hot categories, and a time's age, hour and weekday."""
    times, text = (
        frame.select_dtypes("datetime"),
        frame.select_dtypes(exclude=["number", "bool", "datetime"]),
    )
    parts = [frame.select_dtypes(["number", "bool"]).to_numpy(np.float32, na_value=np.nan)]
    for _, column in times.items():
        days = (column - column.min()) / pd.Timedelta(days=1)
        parts.append(np.column_stack([days, column.dt.hour, column.dt.weekday]))
    if text.shape[1]:
        parts.append(OneHotEncoder(max_categories=30, sparse_output=False).fit_transform(text))
    return np.hstack(parts, dtype=np.float32)
