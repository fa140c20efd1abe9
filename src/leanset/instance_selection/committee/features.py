"""The input of the tree learners: the view's codes, followed by the target-encoded categories."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from leanset.arrays import Codes, Floats, Ints
from leanset.encoding.code_values import linear_values
from leanset.instance_selection.committee.view import Examples, TableView
from leanset.learners.dataset import Dataset, transpose_codes
from leanset.learners.objectives import Objective
from leanset.learners.target_encoding import TargetEncoding


@dataclass(frozen=True)
class FeatureEncoder:
    encodings: list[TargetEncoding]

    @classmethod
    def fit(cls, examples: Examples, view: TableView) -> Self:
        targets, weight = view.objective.encode_targets(examples.y), examples.normalized_weight
        categories = zip(_split_categories(examples), view.level_counts, strict=False)
        return cls([TargetEncoding.fit(ids, count, targets, weight) for ids, count in categories])

    def refit(self, examples: Examples, objective: Objective) -> Self:
        targets, weight = objective.encode_targets(examples.y), examples.normalized_weight
        categories = zip(self.encodings, _split_categories(examples), strict=False)
        return type(self)([encoding.refit(ids, targets, weight) for encoding, ids in categories])

    def merge(self, refits: Sequence[Self]) -> Self:
        columns = zip(*(encoder.encodings for encoder in refits), strict=True)
        return type(self)([column[0].merge(column) for column in columns])

    def encode_examples(self, examples: Examples) -> Codes:
        """Return codes with the shape (columns, rows)."""
        categories = zip(self.encodings, _split_categories(examples), strict=False)
        encoded = [encoding.encode_levels(ids) for encoding, ids in categories]
        return np.vstack([transpose_codes(examples.codes), *encoded])

    def build_dataset(
        self, examples: Examples, objective: Objective, rng: Generator | None = None
    ) -> Dataset:
        """Pass `rng` for the rows that this encoder was fitted on, to cross-fit their codes."""
        weight = examples.normalized_weight
        if rng is None:
            return Dataset(self.encode_examples(examples), examples.y, weight, objective)
        targets = objective.encode_targets(examples.y)
        encoded = [
            encoding.encode_training_levels(ids, targets, weight, rng)
            for encoding, ids in zip(self.encodings, _split_categories(examples), strict=False)
        ]
        codes = np.vstack([transpose_codes(examples.codes), *encoded])
        return Dataset(codes, examples.y, weight, objective)

    def get_code_values(self, view: TableView) -> Floats:
        encoded_count = sum(len(encoding.edges) for encoding in self.encodings)
        return np.vstack([view.code_values, linear_values(encoded_count)])


def _split_categories(examples: Examples) -> Ints:
    return np.ascontiguousarray(examples.levels.T)
