"""Checking a loaded model that holds raw indices, which scikit-learn follows without bounds checks.

skops leaves such types untrusted, since a crafted file could crash the process that predicts.
"""

import numpy as np

from leanset.models.imported import Estimator

INDEXED_TYPES = frozenset(
    {
        "sklearn.metrics._dist_metrics.EuclideanDistance64",
        "sklearn.neighbors._kd_tree.KDTree",
        "sklearn.tree._tree.Tree",
    }
)
"""They are safe to load. Only predicting follows their indices."""

_LEAF = -1


def checked(model: Estimator) -> Estimator | None:
    """A plain tree, forest or nearest-neighbour model that is safe to use, or else None."""
    from sklearn import ensemble, neighbors, tree

    trees = (
        tree.DecisionTreeClassifier,
        tree.DecisionTreeRegressor,
        tree.ExtraTreeClassifier,
        tree.ExtraTreeRegressor,
    )
    forests = (
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
    )
    nearest = (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
    if not _is_plain(model, (*trees, *forests, *nearest)):
        return None
    if type(model) in nearest:
        # The search tree is built anew from the stored rows.
        model._tree = type(model)(**model.get_params()).fit(model._fit_X, model._y)._tree
        return model
    members, width = model.estimators_ if type(model) in forests else [model], model.n_features_in_
    sound = all(_is_plain(member, trees) and _is_sound(member.tree_, width) for member in members)
    return model if sound else None


def _is_plain(model: Estimator, kinds: tuple[type, ...]) -> bool:
    """It is exactly of one of these classes, and none of its attributes stands in for a method."""
    return type(model) in kinds and not any(map(callable, vars(model).values()))


def _is_sound(tree: Estimator, width: int) -> bool:
    """Every split reads a column that exists, and leads to later nodes that exist."""
    if type(tree).__name__ != "Tree" or not 0 < tree.node_count <= tree.capacity:
        return False
    splits = np.flatnonzero(tree.children_left != _LEAF)
    children = np.array([tree.children_left[splits], tree.children_right[splits]])
    columns = tree.feature[splits]
    inside = (splits < children) & (children < tree.node_count)
    return bool(inside.all() and ((columns >= 0) & (columns < width)).all())
