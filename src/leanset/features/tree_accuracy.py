"""The feature GA's fitness: how well an entropy decision tree does with a subset of columns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from leanset.arrays import Floats, Ints, Mask

FOLDS = 3
ONE_FOLD_FROM = 3000
"""With so many rows, one held-out fold judges well enough, at a third of the cost."""
MAX_CELLS = 1_000_000
MIN_ROWS = 300
MAX_CLASSES = 50
"""A tree pays for every class at every threshold that it tries, so only the commonest judge."""
COLUMN_COST = 1e-6
"""What all the columns together cost: less than one more row right, so it only breaks ties."""


@dataclass(frozen=True)
class TreeAccuracy:
    """Accuracy on held-out rows. Subsets that were judged before are remembered."""

    x: Floats
    y: Ints
    fold: Ints
    group_of_column: Ints
    known: dict[bytes, float] = field(default_factory=dict)

    @classmethod
    def sampled(
        cls, x: Floats, y: Ints, group_of_column: Ints, rows: int, rng: Generator
    ) -> "TreeAccuracy":
        """Judge on at most `rows` rows, fewer for a wide table, in folds stratified by class."""
        commonest = np.argsort(-np.bincount(y), kind="stable")[:MAX_CLASSES]
        size = min(rows, max(MAX_CELLS // x.shape[1], MIN_ROWS))
        sample = rng.permutation(np.flatnonzero(np.isin(y, commonest)))[:size]
        sample = sample[np.argsort(y[sample], kind="stable")]
        fold = np.arange(len(sample)) % FOLDS
        return cls(x[sample].astype(np.float32), y[sample], fold, group_of_column)

    def __call__(self, population: Mask) -> Floats:
        # Two rows a leaf is C4.5's default. On a small table, making a new RandomState for each
        # tree would be a fifth of all the work, so one is seeded again and again.
        tree = DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=2, random_state=np.random.RandomState()
        )
        with config_context(skip_parameter_validation=True):
            return np.array([self._fitness(individual, tree) for individual in population])

    def _fitness(self, groups: Mask, tree: DecisionTreeClassifier) -> float:
        key = np.packbits(groups).tobytes()
        if key not in self.known:
            accuracy = self._accuracy(self.x[:, groups[self.group_of_column]], tree)
            self.known[key] = accuracy + COLUMN_COST * (1 - float(groups.mean()))
        return self.known[key]

    def _accuracy(self, x: Floats, tree: DecisionTreeClassifier) -> float:
        right = []
        for fold in range(1 if len(x) >= ONE_FOLD_FROM else min(FOLDS, len(x))):
            held = self.fold == fold
            tree.random_state.seed(0)
            tree.fit(x[~held], self.y[~held], check_input=False)
            right.append(tree.predict(x[held], check_input=False) == self.y[held])
        return float(np.concatenate(right).mean())
