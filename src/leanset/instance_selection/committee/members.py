"""A member of the teacher: boosted trees and local ELMs, fitted on some folds and stacked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from leanset.arrays import Codes, Floats, Map, Mask, serial
from leanset.encoding.code_values import linear_values
from leanset.encoding.rows import Rows
from leanset.features.space import SelectionSpace
from leanset.instance_selection.committee.config import BUDGETS, Budget
from leanset.instance_selection.committee.features import FeatureEncoder
from leanset.instance_selection.committee.view import Examples, TableView
from leanset.learners.boosting import BoostedTrees
from leanset.learners.elm import ElmParams, LocalElms
from leanset.learners.linear import fit_stacking_weights
from leanset.learners.objectives import Objective

_PREDICTION_ROWS = 2**16


@dataclass(frozen=True)
class Member:
    encoder: FeatureEncoder
    boosters: list[BoostedTrees]
    elms: list[LocalElms]
    weights: Floats
    """Of each booster, of the mean of the ELMs if there are any, and of the prior."""

    @classmethod
    def fit(
        cls,
        training: Examples,
        validation: Examples,
        view: TableView,
        budget: Budget,
        rng: Generator,
        map_: Map = serial,
    ) -> Self:
        """`validation` chooses each learner's size and weight. Neither argument may be empty."""
        objective, encoder = view.objective, FeatureEncoder.fit(training, view)
        data = encoder.build_dataset(training, objective, rng)
        held_out = encoder.build_dataset(validation, objective)
        code_values, candidates = encoder.get_code_values(view), budget.get_teacher_params()
        elms = [LocalElms.fit(data, code_values, ElmParams(), rng) for _ in range(budget.elm_count)]
        boosters = map_(
            lambda unit: BoostedTrees.fit(data, *unit, held_out),
            list(zip(candidates, rng.spawn(len(candidates)), strict=True)),
        )
        member = cls(encoder, boosters, elms, np.zeros(0))
        scores = member._predict_learners(held_out.codes, objective)
        initial = np.append(np.full(len(scores) - 1, 1 / (len(scores) - 1)), 0)
        weights = fit_stacking_weights(scores, held_out.y, held_out.weight, objective, initial)
        return replace(member, weights=weights)

    def refit(self, examples: Examples, objective: Objective, rng: Generator) -> Self:
        """Return the same trees and hidden layers with outputs that are fitted on `examples`."""
        encoder = self.encoder.refit(examples, objective)
        data = encoder.build_dataset(examples, objective, rng)
        boosters = [booster.refit(data) for booster in self.boosters]
        elms = [elm.refit(data) for elm in self.elms]
        return replace(self, encoder=encoder, boosters=boosters, elms=elms)

    def average(self, refits: Sequence[Self], row_counts: Floats) -> Self:
        """Merge refits on disjoint rows into one member that costs no more to predict with."""
        return replace(
            self,
            encoder=self.encoder.merge([refit.encoder for refit in refits]),
            boosters=[
                booster.average([refit.boosters[index] for refit in refits], row_counts)
                for index, booster in enumerate(self.boosters)
            ],
            elms=[
                elm.average([refit.elms[index] for refit in refits], row_counts)
                for index, elm in enumerate(self.elms)
            ],
        )

    def predict_raw(self, examples: Examples, objective: Objective) -> Floats:
        raw = np.empty((len(examples), objective.output_count), np.float32)
        for start in range(0, len(examples), _PREDICTION_ROWS):
            rows = slice(start, start + _PREDICTION_ROWS)
            codes = self.encoder.encode_examples(examples.take(rows))
            raw[rows] = np.tensordot(self.weights, self._predict_learners(codes, objective), 1)
        return raw

    def compute_loss(self, examples: Examples, objective: Objective) -> float:
        mean = objective.to_mean(self.predict_raw(examples, objective))
        losses = objective.compute_losses(examples.y, mean)
        return float(np.average(losses, weights=examples.normalized_weight))

    def describe_learners(self) -> str:
        names = [f"{len(b.trees)} trees of {b.params.num_leaves} leaves" for b in self.boosters]
        names += ["local ELMs"] * bool(self.elms)
        pairs = zip(names, self.weights, strict=False)
        return ", ".join(f"{name} (weight {weight:.2f})" for name, weight in pairs)

    def _predict_learners(self, codes: Codes, objective: Objective) -> Floats:
        scores = [booster.predict_raw(codes) for booster in self.boosters]
        if self.elms:
            scores.append(np.mean([elm.predict_raw(codes, objective) for elm in self.elms], axis=0))
        return np.array([*scores, np.broadcast_to(self.boosters[0].prior, scores[0].shape)])


def compute_losses_with_flag(
    rows: Rows, is_training: Mask, space: SelectionSpace, seed: int, flag: Mask
) -> Floats:
    """Fit one member with `flag` as an extra feature, and return the other rows' losses."""
    rng, class_counts = np.random.default_rng(seed), np.bincount(rows.strata)
    view = TableView.fit(rows, space, class_counts.tolist(), rng)
    examples = view.transform(rows)
    examples = replace(examples, codes=np.column_stack([examples.codes, flag * np.uint8(255)]))
    view = replace(view, code_values=np.vstack([view.code_values, linear_values(1)]))
    training, held_out = (examples.take(np.flatnonzero(m)) for m in (is_training, ~is_training))
    member, objective = Member.fit(training, held_out, view, BUDGETS["normal"], rng), view.objective
    mean = objective.to_mean(member.predict_raw(held_out, objective))
    return objective.compute_losses(held_out.y, mean)
