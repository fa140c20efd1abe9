"""What a row-selection method is given, and what it returns."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from leanset.allocation import rank_in_class
from leanset.arrays import Floats, Ints, Map, serial
from leanset.encoding.rows import Rows
from leanset.encoding.task import Regression, Task
from leanset.engines import Engine
from leanset.engines.scratch import Scratch
from leanset.errors import InputError
from leanset.instance_selection.shards import Block, ShardedTable

Scores = dict[str, NDArray[Any]]
"""Named values, with one value or one line for each row of a fold.

The pipeline reads two out-of-fold scores from the methods that have them. `prediction` is the
number of the likeliest class, or the predicted number. `loss` is the log-loss of the row's label,
or the squared residual.
"""


@dataclass(frozen=True)
class Quota:
    """Exactly `size` rows of a fold, among them at least `floors[c]` of each class c.

    It can always be met: `floors.sum() <= size <= len(fold)`, and the fold has the floors' rows.
    """

    size: int
    floors: Ints

    def fill(self, y: Ints, ranked: Ints) -> Ints:
        """Meet the quota from `ranked`, positions in `y` with the most wanted first."""
        owed = rank_in_class(y[ranked]) < self.floors[y[ranked]]
        return np.concatenate([ranked[owed], ranked[~owed]])[: self.size]


@dataclass(frozen=True)
class Picks:
    """The rows that a method chose from a fold."""

    rows: Ints
    """Distinct positions in the fold, in any order."""
    weights: Floats | None = None
    """Training weights for `rows`, the user's own included, if the method sets any."""
    progress: list[list[float]] = field(default_factory=list)
    """The best fitness in each generation, for each genetic search that ran."""


@dataclass(frozen=True)
class Work:
    """A unit of work's own randomness and threads.

    Results must not depend on how `map` schedules: give each mapped unit a generator from
    `rng.spawn`, and merge in order. BLAS already runs on one thread.
    """

    rng: np.random.Generator
    map: Map = serial


@dataclass(frozen=True)
class SelectionRequest:
    """One selection, for a method that selects across shards."""

    table: ShardedTable
    scratch: Scratch
    """For the method's state between the steps of this selection."""
    folds: list[int]
    """The folds that have rows to select from. There is one step for each."""
    fold_sizes: Ints
    """Shape (shards, folds)."""
    quotas: Ints
    """Shape (shards, folds). Rows may move between shards, but each fold's total is exact."""
    floors: Ints
    """Shape (shards, folds, strata): the least rows to select."""
    frozen_folds: int
    """The leading folds that hold the rows of earlier runs, all of which stay."""
    frozen_count: int


class Method(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A way to choose rows. Its fields are its options (`--option NAME=VALUE`).

    A method honours `--effort` by having a field named `effort`.
    """

    natural_size: ClassVar[bool] = False
    """It finds a size by itself, so `select` is given no quota unless the user asks for a size."""
    regresses: ClassVar[bool] = False
    """It can choose rows for a number, and not only for classes."""
    honours_weights: ClassVar[bool] = False
    sets_weights: ClassVar[bool] = False
    """Its picks come with training weights of their own."""
    scores_rows: ClassVar[bool] = False
    """It implements `score`; otherwise the scoring stage has nothing to do."""
    uses_teacher: ClassVar[bool] = False
    """It implements `fit`, and its blocks hold level ids for categories of many levels."""
    selects_across_shards: ClassVar[bool] = False
    """It implements `run_selection_step` and `load_selected_rows` instead of `select`."""
    class_floor: ClassVar[int] = 20
    """The rows that each class keeps at least, as far as half the subset allows."""
    stratified: ClassVar[bool] = False
    """Its quotas fix every class's count at the class's share of the table."""
    prefers_distinct: ClassVar[bool] = True
    """Folds share the budget by their distinct rows; if False, by all their rows."""

    @property
    def notes(self) -> list[str]:
        """What the summary should say about the method, as sentences."""
        return []

    def check(self, task: Task) -> None:
        """Refuse a task that the method cannot do."""
        if isinstance(task, Regression) and not self.regresses:
            raise InputError(
                "this method needs classes, and the label is a number: use --method committee, "
                "importance or random"
            )

    def for_model(self, name: str, estimator: Any) -> "Method":
        """The method as it chooses for a named model. `estimator` is one passed from Python."""
        return self

    def fit(self, table: ShardedTable, folds: list[int], engine: Engine) -> None:
        """Fit the models that score `folds`, and store them in `table.scratch`."""
        raise NotImplementedError

    def score_fold(self, table: ShardedTable, block: Block, fold: int, work: Work) -> Scores:
        """Score a fold of one shard. By default, `score` learns from that shard's other folds."""
        is_scored = block.fold == fold
        return self.score(block.rows.take(~is_scored), block.rows.take(is_scored), work)

    def score(self, known: Rows, fold: Rows, work: Work) -> Scores:
        """Score each row of `fold`, never empty, having learnt from `known`, the other folds."""
        raise NotImplementedError

    def select(
        self, fold: Rows, scores: Scores, kept: Rows, quota: Quota | None, work: Work
    ) -> Picks:
        """Choose from `fold`, never empty, given the rows `kept` from earlier folds and nights."""
        raise NotImplementedError

    def run_selection_step(
        self, request: SelectionRequest, fold: int, engine: Engine
    ) -> list[list[float]]:
        """Run the step of `fold`, after those of the earlier folds. Return `Picks.progress`."""
        raise NotImplementedError

    def load_selected_rows(self, request: SelectionRequest, shard: int) -> Ints:
        """After the last step, return the selected rows as indices in the shard's block."""
        raise NotImplementedError
