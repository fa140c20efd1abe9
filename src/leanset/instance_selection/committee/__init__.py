"""The default method: select the rows that make a model of the subset predict as one of all rows.

The folds, the ELM committee and the genetic selection follow Zhai and Song (2022). The teacher,
the student and the fitness are leanset's own; docs/committee.md explains them.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from msgspec import Meta

from leanset.arrays import Ints
from leanset.engines import Engine
from leanset.instance_selection.base import Method, Scores, SelectionRequest, Work
from leanset.instance_selection.named_models import NamedModel, describe_named_model
from leanset.instance_selection.shards import Block, ShardedTable
from leanset.settings.run import Effort

if TYPE_CHECKING:
    from leanset.instance_selection.committee.config import Budget


class TeacherMethod(Method, frozen=True):
    """A method whose scores come from the committee's teacher."""

    scores_rows: ClassVar[bool] = True
    uses_teacher: ClassVar[bool] = True
    regresses: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True

    def get_budget(self) -> "Budget":
        from leanset.instance_selection.committee.config import BUDGETS

        return BUDGETS["normal"]

    def fit(self, table: ShardedTable, folds: list[int], engine: Engine) -> None:
        from leanset.instance_selection.committee.teacher import fit_teacher

        fit_teacher(table, folds, self.get_budget(), engine)

    def score_fold(self, table: ShardedTable, block: Block, fold: int, work: Work) -> Scores:
        from leanset.instance_selection.committee.scoring import score_fold

        return score_fold(table, block, fold)


class Committee(TeacherMethod, frozen=True):
    """Selects in rounds the rows that bring a student closest to the teacher."""

    selects_across_shards: ClassVar[bool] = True
    class_floor: ClassVar[int] = 1

    effort: Effort = "normal"
    genetic: Annotated[
        bool, Meta(description="Exchange redundant rows by a genetic search after the last round")
    ] = True
    elm: Annotated[bool, Meta(description="Include local ELMs in the teacher")] = True

    def for_model(self, name: str, estimator: Any) -> Method:
        model = describe_named_model(name, estimator)
        return NamedModelCommittee(
            effort=self.effort, genetic=self.genetic, elm=self.elm, model=model
        )

    def get_model(self) -> NamedModel:
        return NamedModel()

    def get_budget(self) -> "Budget":
        from leanset.instance_selection.committee.config import BUDGETS

        budget = BUDGETS[self.effort]
        return replace(
            budget,
            elm_count=budget.elm_count if self.elm else 0,
            exchange_count=budget.exchange_count if self.genetic else 0,
        )

    def fit(self, table: ShardedTable, folds: list[int], engine: Engine) -> None:
        from leanset.instance_selection.committee.linear_reference import fit_linear_reference
        from leanset.instance_selection.committee.selection import LINEAR_REFERENCE
        from leanset.instance_selection.committee.teacher import load_teacher

        super().fit(table, folds, engine)
        reference = fit_linear_reference(table, load_teacher(table).view, engine)
        table.scratch.put(LINEAR_REFERENCE, reference)

    def run_selection_step(
        self, request: SelectionRequest, fold: int, engine: Engine
    ) -> list[list[float]]:
        from leanset.instance_selection.committee.selection import run_selection_step

        return run_selection_step(request, fold, self.get_budget(), self.get_model(), engine)

    def load_selected_rows(self, request: SelectionRequest, shard: int) -> Ints:
        from leanset.instance_selection.committee.selection import build_runner

        runner = build_runner(request, self.get_model())
        return runner.load_selected_rows(len(runner.rounds), shard)


class NamedModelCommittee(Committee, frozen=True, kw_only=True):
    """The committee as it selects for the model that the user named."""

    model: NamedModel

    @property
    def notes(self) -> list[str]:
        return [self.model.describe_selection()]

    def get_model(self) -> NamedModel:
        return self.model
