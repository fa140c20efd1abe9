"""Two things that users do with a subset: train a text model, and search for hyperparameters."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import ParameterSampler, train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from benchmarks.page import Row, timed
from benchmarks.performance.tables import as_numbers, read
from leanset import Reducer

TRIALS = 12
GRID = {
    "num_leaves": [7, 31, 127, 255],
    "learning_rate": [0.03, 0.1, 0.2],
    "min_child_samples": [5, 20, 100],
    "colsample_bytree": [0.5, 1.0],
}


def text(data: Path) -> Iterator[Row]:
    frame, y = read(data, "clothing_reviews")
    frame = frame[["Title", "Review Text"]].fillna("")
    words = (frame["Title"] + " " + frame["Review Text"]).to_numpy()
    train, test = train_test_split(np.arange(len(y)), test_size=0.25, random_state=1)
    reducers = (
        Reducer(0.1, random_state=seed).fit(frame.iloc[train], y[train]) for seed in range(3)
    )
    choices = {
        "random": [
            np.random.default_rng(n).choice(train, len(train) // 10, False) for n in range(3)
        ],
        "leanset": [train[reducer.sample_indices_] for reducer in reducers],
        "all rows": [train],
    }
    for name, model in {
        "logistic regression": LogisticRegression(),
        "naive Bayes": MultinomialNB(alpha=0.1),
    }.items():
        pipeline, row = make_pipeline(TfidfVectorizer(min_df=2), model), {"TF-IDF with": name}
        for title, samples in choices.items():
            found = [pipeline.fit(words[r], y[r]).predict_proba(words[test])[:, 1] for r in samples]
            loss, auc = (np.mean([m(y[test], p) for p in found]) for m in (log_loss, roc_auc_score))
            row[title] = f"{loss:.3f}, {auc:.3f}"
        yield row


def search(data: Path) -> Iterator[Row]:
    for table in ("census_kdd", "connect4"):
        yield from _search(table, *read(data, table))


def _search(table: str, frame, y: np.ndarray) -> Iterator[Row]:
    rest, test = train_test_split(np.arange(len(y)), test_size=0.15, random_state=1)
    train, validation = train_test_split(rest, test_size=0.1, random_state=1)
    x = as_numbers(frame)

    def loss(parameters: dict, rows: np.ndarray, scored: np.ndarray) -> float:
        model = LGBMClassifier(**parameters, reg_lambda=1, verbose=-1).fit(x[rows], y[rows])
        return log_loss(y[scored], model.predict_proba(x[scored]))

    def best(choose) -> tuple[dict, np.ndarray]:
        rows, trials = choose(), ParameterSampler(GRID, TRIALS, random_state=0)
        return min(trials, key=lambda parameters: loss(parameters, rows, validation)), rows

    Reducer().fit(frame[:2000], y[:2000])
    for title, choose in {
        "a random tenth": lambda: np.random.default_rng(0).choice(train, len(train) // 10, False),
        "leanset's tenth": lambda: train[
            Reducer().fit(frame.iloc[train], y[train]).sample_indices_
        ],
        "all rows": lambda: train,
    }.items():
        (parameters, rows), seconds = timed(best, choose)
        yield {
            "table": table,
            "searched on": title,
            "seconds": f"{seconds:.1f}",
            "the winner's log loss": f"{loss(parameters, rows, test):.4f}",
            "refitted on all rows": f"{loss(parameters, train, test):.4f}",
        }
