"""What the estimators in this package share: they learn from labelled rows."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leanset.arrays import Floats, Ints, Mask


class Supervised(BaseEstimator):
    def _labelled(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Ints]:
        """The checked rows, and their labels as class numbers."""
        x, labels = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_min_samples=2)
        check_classification_targets(labels)
        return x, np.unique(labels, return_inverse=True)[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class GroupSelector(SelectorMixin, Supervised):
    """Keeps or drops whole groups of columns, such as the one-hot levels of a category."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` gives each column's group; by default every column stands alone."""
        x, numbers = self._labelled(X, y)
        names = np.arange(x.shape[1]) if groups is None else np.asarray(groups)
        if names.shape != (x.shape[1],):
            raise ValueError(f"groups must have one entry for each of the {x.shape[1]} columns")
        group_of_column = np.unique(names, return_inverse=True)[1]
        self.support_ = self._choose(x, numbers, group_of_column)[group_of_column]
        return self

    def _choose(self, x: Floats, y: Ints, group_of_column: Ints) -> Mask:
        """Marks the groups to keep, at least one."""
        raise NotImplementedError

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_


def class_means(x: Floats, y: Ints) -> Floats:
    return np.array([x[y == label].mean(axis=0, dtype=np.float64) for label in range(y.max() + 1)])
