"""Everything about a stored run that takes rows to find out. It changes nothing in the store."""

from typing import Any

import numpy as np
from msgspec import Struct

from leanset.arrays import Map
from leanset.evaluation.comparison import compare
from leanset.evaluation.evaluator import Evaluator, read_rows
from leanset.evaluation.leaks import find_leaks
from leanset.evaluation.results import Comparison, Leak
from leanset.evaluation.trained import Trained
from leanset.report.figures import Figures, gather_figures
from leanset.settings import Settings
from leanset.store.folder import MANIFEST, RunFolder, SourceRows
from leanset.store.records import EvaluationData

_LEAK_ROWS, _LEAK_CELLS = (1000, 20_000), 2**22


class Results(Struct, frozen=True, kw_only=True):
    comparison: Comparison
    subset_thinned: bool
    """The model was trained on a sample of the subset, which was too large."""
    full_is_sample: bool
    leaks: list[Leak]
    figures: Figures
    gives_probabilities: bool
    """Or needs none."""
    raw_problem: str | None
    """Why a user's model could not take the raw columns."""
    model_sha256: str | None = None
    model_problem: str | None = None
    """Why the model could not be stored."""


def gather_results(
    folder: RunFolder, settings: Settings, estimator: Any, within: Map
) -> tuple[Results, Trained]:
    """The results, and the model to store."""
    data, dropped = folder.get(MANIFEST, EvaluationData), folder.manifest().dropped
    subset = read_rows(folder, "subset", data.tables["subset"])
    evaluator = Evaluator(folder, data, dropped, settings, estimator, within, [subset])
    comparison, scores, model = compare(evaluator, subset)
    rng = np.random.default_rng([settings.seed, 4])
    results = Results(
        comparison=comparison,
        subset_thinned=comparison.subset.rows < len(subset.ids),
        full_is_sample=evaluator.full_is_sample,
        leaks=_leaks(evaluator, rng),
        figures=gather_figures(evaluator, subset, scores, rng),
        gives_probabilities=evaluator.target.gives_probabilities(model),
        raw_problem=evaluator.raw_problem,
    )
    return results, model


def _leaks(evaluator: Evaluator, rng: np.random.Generator) -> list[Leak]:
    columns, task = evaluator.data.space.encoder.columns, evaluator.target.task
    most = int(np.clip(_LEAK_CELLS // max(len(columns), 1), *_LEAK_ROWS))
    learning = evaluator.sample.at_most(most, rng)
    rows = SourceRows.join([learning, evaluator.validation.at_most(most, rng)])
    return find_leaks(rows.table, evaluator.targets(rows), task, len(learning.ids), columns)
