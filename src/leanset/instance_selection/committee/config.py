"""The compute budget of each effort, and the configuration that validation results give."""

from dataclasses import dataclass, replace

import numpy as np

from leanset.instance_selection.named_models import Family, NamedModel
from leanset.learners.boosting import BoostingParams
from leanset.settings.run import Effort

TEACHER_SHRINKAGE, STUDENT_SHRINKAGE, MAX_LEARNING_RATE = 30.0, 22.0, 0.5
"""A learning rate is its shrinkage over the number of trees, so more trees take smaller steps."""
MIN_STUDENT_TREES = 40
"""Many users do not stop early, so on noisy labels the student must overfit somewhat too."""
DEFAULT_STUDENT = BoostingParams(
    n_estimators=60, learning_rate=0.15, num_leaves=31, min_samples_leaf=20, colsample=1.0
)
"""Like LightGBM with its defaults, which underfits the easy rows of a subset of hard ones."""
NOISY_EXCESS_LOSS, SKEWED_EXCESS_LOSS = 0.04, 0.12
"""The excess losses at which labels count as half noise, for any label and for a skewed one."""
KURTOSIS_RANGE = (4.0, 12.0)
"""From a label that is not skewed to one like a class of 7%."""
MIN_LINEAR_TOLERANCE, LINEAR_TOLERANCE_FRACTION = 0.0006, 0.02
MAX_LINEAR_TOLERANCES: dict[Family, float] = {"any": 0.004, "linear": 0.0002}


@dataclass(frozen=True, kw_only=True)
class Budget:
    member_count: int
    """Each member holds out every so-many-th fold, so more members learn from more rows."""
    teacher_trees: int
    tree_sample_size: int
    """The rows that determine one tree's splits."""
    elm_count: int
    student_trees: int
    round_count: int
    exchange_count: int

    def get_teacher_params(self) -> list[BoostingParams]:
        """Return a high-capacity and a regularized learner. Validation rows weight the two."""
        deep = BoostingParams(
            n_estimators=self.teacher_trees,
            learning_rate=min(TEACHER_SHRINKAGE / self.teacher_trees, MAX_LEARNING_RATE),
            num_leaves=500,
            min_samples_leaf=3,
            reg_lambda=3,
            max_samples=self.tree_sample_size,
        )
        regularization = {"min_samples_leaf": 15, "reg_lambda": 30, "num_leaves": 32}
        # Weak effects need a larger sample to be told from noise, and small trees can afford it.
        return [
            deep,
            replace(deep, **regularization, colsample=0.3, max_samples=2 * deep.max_samples),
        ]

    def get_student_params(self) -> list[BoostingParams]:
        """Return the candidates, of which validation rows choose one."""
        small = BoostingParams(
            n_estimators=self.student_trees,
            learning_rate=min(STUDENT_SHRINKAGE / self.student_trees, MAX_LEARNING_RATE),
            num_leaves=63,
            min_samples_leaf=6,
            colsample=0.35,
            subsample=1.5,
            max_samples=self.tree_sample_size // 2,
        )
        return [small, replace(small, num_leaves=127)]


BUDGETS: dict[Effort, Budget] = {
    "low": Budget(
        member_count=2,
        teacher_trees=56,
        tree_sample_size=25_000,
        elm_count=0,
        student_trees=44,
        round_count=9,
        exchange_count=0,
    ),
    "normal": Budget(
        member_count=3,
        teacher_trees=160,
        tree_sample_size=70_000,
        elm_count=1,
        student_trees=80,
        round_count=24,
        exchange_count=5,
    ),
    "high": Budget(
        member_count=5,
        teacher_trees=280,
        tree_sample_size=100_000,
        elm_count=3,
        student_trees=100,
        round_count=30,
        exchange_count=5,
    ),
}


@dataclass(frozen=True, kw_only=True)
class TuningResult:
    """What validation rows showed about the table at one subset size."""

    student: BoostingParams
    excess_loss: float
    """The loss of the student of random rows, relative to the teacher's, minus one."""
    label_kurtosis: float
    keep_fraction: float
    is_sparse: bool


@dataclass(frozen=True, kw_only=True)
class CommitteeConfig:
    """All that determines a selection besides the teacher's scores and the seed."""

    tuning: TuningResult
    students: list[BoostingParams]
    """The rounds use these in turn."""
    round_count: int
    exchange_count: int
    gain_power: float
    """A candidate's odds are its gain to this power."""
    shortlist_factor: float
    """The candidates that are searched for each row of a batch."""
    noise_strength: float
    calibration_strength: float
    quantile_strength: float = 10.0
    class_rate_strength: float
    linear_tolerance: float | None
    """The relative excess loss that a linear model may have, or None if none will be trained."""
    quantile: float | None
    variance_power: float


def derive_config(budget: Budget, tuning: TuningResult, model: NamedModel) -> CommitteeConfig:
    excess_loss = max(tuning.excess_loss, 0)
    # The closer the student is to the teacher, the more of its error is label noise.
    noise = 1 / (1 + (excess_loss / NOISY_EXCESS_LOSS) ** 2)
    # With noisy and rare positives, dropping a few of them is the cheapest way to meet the linear
    # constraint, and trees then understate their rate. Milder gains and firmer sums prevent it.
    skew = float(np.interp(tuning.label_kurtosis, KURTOSIS_RANGE, (0, 1)))
    skew /= 1 + (excess_loss / SKEWED_EXCESS_LOSS) ** 2
    # A linear model gives up loss only in proportion to what trees have to gain.
    tolerance = MAX_LINEAR_TOLERANCES.get(model.family)
    if tolerance is not None:
        tolerance = min(
            tolerance, max(MIN_LINEAR_TOLERANCE, LINEAR_TOLERANCE_FRACTION * excess_loss)
        )
    tree_count = max(tuning.student.n_estimators, MIN_STUDENT_TREES)
    student = replace(tuning.student, n_estimators=tree_count)
    return CommitteeConfig(
        tuning=tuning,
        students=[student] * 3 + [replace(DEFAULT_STUDENT, max_samples=student.max_samples)],
        round_count=budget.round_count,
        exchange_count=budget.exchange_count,
        gain_power=1.7 - 1.35 * skew**2,
        shortlist_factor=float(np.clip(1.6 / np.sqrt(tuning.keep_fraction), 4, 24)),
        noise_strength=4 + 14 * noise + 70 * skew,
        calibration_strength=12 + 200 * skew,
        # A model of sparse features is shrunk far towards the class rates that it sees.
        class_rate_strength=30.0 if tuning.is_sparse else 0.0,
        linear_tolerance=tolerance,
        quantile=model.quantile,
        variance_power=model.variance_power,
    )
