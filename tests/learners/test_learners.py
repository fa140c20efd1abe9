from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.linear_model import LogisticRegression, Ridge

from leanset.encoding.code_values import linear_values
from leanset.learners.boosting import BoostedTrees, BoostingParams
from leanset.learners.dataset import Dataset, transpose_codes
from leanset.learners.elm import ElmParams, LocalElms
from leanset.learners.linear import fit_linear_model, fit_stacking_weights
from leanset.learners.objectives import LogLoss, SquaredError
from leanset.learners.routing import find_leaves
from leanset.learners.scaling import CodeScaler
from leanset.learners.target_encoding import TargetEncoding
from leanset.learners.trees import MAX_DEPTH, TreeGrower

PARAMS = BoostingParams(n_estimators=30, learning_rate=0.3, num_leaves=60, min_samples_leaf=3)
code_matrices = arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=9))


def build_dataset(codes, y, class_count, max_bins=64, weight=None):
    weight = (
        np.ones(len(y), np.float32) if weight is None else (weight / weight.mean()).astype("f4")
    )
    objective = LogLoss(class_count) if class_count else SquaredError()
    return Dataset(transpose_codes(codes), y, weight, objective, max_bins)


def predict_with_trees(data, codes, rng):
    raw = BoostedTrees.fit(data, PARAMS, rng).predict_raw(transpose_codes(codes))
    return data.objective.to_mean(raw)


def predict_with_elms(data, codes, rng):
    code_values, queries = linear_values(len(data.codes)), transpose_codes(codes)
    params = ElmParams(min_cell_rows=150)
    committee = [LocalElms.fit(data, code_values, params, rng) for _ in range(3)]
    raw = np.mean([elms.predict_raw(queries, data.objective) for elms in committee], axis=0)
    return data.objective.to_mean(raw)


each_learner = pytest.mark.parametrize("predict", [predict_with_trees, predict_with_elms])


def make_sectors(row_count, class_count, rng):
    """The classes are sectors of the plane of the first two of five columns."""
    codes = rng.integers(256, size=(row_count, 5), dtype=np.uint8)
    turn = np.arctan2(codes[:, 0] - 127.4, codes[:, 1] - 127.4) / (2 * np.pi) + 0.5
    return codes, (turn * class_count).astype(int)


def make_curve(row_count, noise, rng):
    codes = rng.integers(256, size=(row_count, 4), dtype=np.uint8)
    y = np.sin(codes[:, 0] / 40) + codes[:, 1] / 128 + noise * rng.normal(size=row_count)
    return codes, y.astype(np.float32)


@given(code_matrices, st.sampled_from([2, 8, 256]))
def test_bins_list_each_value_of_a_row_but_the_modes(codes, max_bins):
    bins = build_dataset(codes, np.zeros(len(codes), int), 2, max_bins).bins
    assert np.diff(bins.first_bin).max() <= max_bins
    edges = np.split(bins.last_code, bins.first_bin[1:-1])
    for row, row_codes in enumerate(codes):
        expected = bins.first_bin[:-1] + list(map(np.searchsorted, edges, row_codes))
        listed = bins.entries[bins.offsets[row] : bins.offsets[row + 1]]
        assert [b for b in listed if b not in bins.mode_bin] == [
            *expected[expected != bins.mode_bin]
        ]


@pytest.mark.parametrize("seed", range(5))
def test_the_first_split_is_the_best_by_exhaustive_search_and_lies_midway(seed):
    rng = np.random.default_rng(seed)
    codes = (10 * rng.choice(9, (200, 3), p=rng.dirichlet(np.ones(9) * 9))).astype(np.uint8)
    y = rng.integers(4, size=200)
    tree = TreeGrower(build_dataset(codes, y, 4), 1, rng).grow_label_tree(1e9, 1, 1e-6)

    def compute_purity(split):
        left = codes[:, split[0]] <= split[1]
        return sum((np.bincount(y[side]) ** 2).sum() / side.sum() for side in (left, ~left))

    splits = [(column, code) for column in range(3) for code in range(4, 80, 10)]
    assert tuple(tree[0, :2]) == max(splits, key=compute_purity)


@pytest.mark.parametrize("min_samples_leaf", [1, 7])
def test_leaves_are_pure_or_too_small_to_split(min_samples_leaf):
    rng = np.random.default_rng(0)
    data = build_dataset(*make_sectors(1000, 3, rng), 3, 256)
    tree = TreeGrower(data, 1, rng).grow_label_tree(1e9, min_samples_leaf, 1e-3)
    leaves = find_leaves(tree, data.codes)
    for leaf in np.unique(leaves):
        labels = data.y[leaves == leaf]
        assert len(labels) >= min_samples_leaf
        assert len(set(labels)) == 1 or len(labels) < 2 * min_samples_leaf


@pytest.mark.parametrize("min_samples_leaf", [300, 30, 1])
@pytest.mark.parametrize("query_count", [0, 1, 5000])
def test_rows_reach_the_leaves_that_the_splits_lead_to(min_samples_leaf, query_count):
    rng = np.random.default_rng(0)
    codes, y = make_sectors(9000, 5, rng)
    y[::7] = rng.integers(5, size=len(y[::7]))
    grower = TreeGrower(build_dataset(codes, y, 5), 1, rng)
    tree = grower.grow_label_tree(1e9, min_samples_leaf, 1e-3)
    queries, expected = make_sectors(query_count, 5, rng)[0], np.zeros(query_count, int)
    for _ in range(MAX_DEPTH):
        column, threshold, left = tree[expected].T
        expected = left + (queries[np.arange(query_count), column] > threshold)
    assert len(tree) > 2000 / min_samples_leaf
    assert (find_leaves(tree, transpose_codes(queries)) == expected).all()


@each_learner
@pytest.mark.parametrize("class_count", [2, 12])
def test_learners_fit_slanted_boundaries(predict, class_count):
    rng = np.random.default_rng(0)
    data = build_dataset(*make_sectors(4000, class_count, rng), class_count)
    queries, y = make_sectors(1000, class_count, rng)
    assert np.mean(data.objective.predict_class(predict(data, queries, rng)) == y) > 0.92


@each_learner
@pytest.mark.parametrize("heavy_label", [0, 1])
def test_learners_follow_the_heavier_of_two_contradicting_rows(predict, heavy_label):
    rng = np.random.default_rng(0)
    codes, y = np.repeat(make_sectors(500, 2, rng)[0], 2, axis=0), np.arange(1000) % 2
    data = build_dataset(codes, y, 2, weight=np.where(y == heavy_label, 5.0, 1.0))
    assert np.mean(data.objective.predict_class(predict(data, codes, rng)) == heavy_label) > 0.95


@each_learner
def test_learners_fit_a_regression(predict):
    rng = np.random.default_rng(0)
    data, (queries, y) = build_dataset(*make_curve(4000, 0, rng), 0), make_curve(1000, 0, rng)
    assert np.std(predict(data, queries, rng)[:, 0] - y) < 0.2 * y.std()


def test_early_stopping_keeps_fewer_trees_the_noisier_the_labels_are():
    rng, params = np.random.default_rng(0), replace(PARAMS, n_estimators=100)

    def count_trees(noise):
        training, validation = (build_dataset(*make_curve(4000, noise, rng), 0) for _ in range(2))
        return len(BoostedTrees.fit(training, params, rng, validation).trees)

    assert 0 < count_trees(3) <= 12
    assert count_trees(0) > 30


def test_trees_have_about_the_requested_number_of_leaves_while_splits_gain():
    rng = np.random.default_rng(0)
    data = build_dataset(*make_curve(20_000, 0, rng), 0)
    for num_leaves in (16, 200):
        trees = BoostedTrees.fit(data, replace(PARAMS, num_leaves=num_leaves), rng).trees
        assert 0.5 < np.median([len(tree) / 2 for tree in trees]) / num_leaves < 2


def test_averaged_refits_predict_the_mean_of_the_refits_and_beat_the_first_fit():
    rng = np.random.default_rng(0)
    first, *others = (build_dataset(*make_curve(2000, 1, rng), 0) for _ in range(6))
    test = build_dataset(*make_curve(5000, 0, rng), 0)
    model = BoostedTrees.fit(first, PARAMS, rng)
    refits, weights = [model, *map(model.refit, others)], np.arange(1.0, 7)
    averaged = model.average(refits, weights).predict_raw(test.codes)

    expected = np.average([refit.predict_raw(test.codes) for refit in refits], 0, weights)
    assert averaged == pytest.approx(expected, abs=1e-4)
    assert test.compute_loss(averaged) < 0.4 * test.compute_loss(model.predict_raw(test.codes))


@pytest.mark.parametrize("scale", [0.3, 1, 30])
def test_stacking_recovers_true_probabilities_and_ignores_a_useless_learner(scale):
    rng, objective = np.random.default_rng(0), LogLoss(20)
    logits, useless = 2 * rng.normal(size=(2, 5000, 20)).astype(np.float32)
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = np.array([scale * logits, useless])
    weights = fit_stacking_weights(scores, y, np.ones(len(y), "f4"), objective, np.full(2, 0.5))
    stacked = objective.to_mean(np.tensordot(weights, scores, 1))
    assert stacked == pytest.approx(objective.to_mean(logits), abs=0.06)


@pytest.mark.parametrize("class_count", [0, 2, 4])
def test_the_linear_model_agrees_with_scikit_learn(class_count):
    rng = np.random.default_rng(0)
    codes, values = rng.integers(256, size=(3000, 3), dtype=np.uint8), np.linspace(0, 1, 256) ** 3
    x = (values[codes] - values[codes].mean(axis=0)) / values[codes].std(axis=0)
    y, objective = x @ [1, -0.5, 0] + rng.normal(size=3000), SquaredError()
    if class_count:
        y, objective = np.searchsorted([1, 1.5, 2][: class_count - 1], y), LogLoss(class_count)
        expected = LogisticRegression().fit(x, y).predict_proba(x)[:, -objective.output_count :]
    else:
        expected = Ridge().fit(x, y).predict(x)[:, None]
    design = CodeScaler.fit(codes, np.tile(values, (3, 1))).transform(codes)
    coefficients = fit_linear_model(design, y, np.ones(3000, np.float32), objective)
    assert objective.to_mean(design @ coefficients) == pytest.approx(expected, abs=0.02)


def test_target_codes_follow_the_level_means_and_never_a_training_rows_own_label():
    rng, weight = np.random.default_rng(0), np.ones(60_000, np.float32)
    levels, effects = rng.integers(20_000, size=60_000), rng.normal(size=20_000)
    noise = rng.normal(size=(60_000, 1))

    encoding = TargetEncoding.fit(levels, 20_000, effects[levels, None] + noise, weight)
    assert abs(np.corrcoef(encoding.encode_levels(levels)[0], effects[levels])[0, 1]) > 0.75

    encoding = TargetEncoding.fit(levels, 20_000, noise, weight)
    cross_fitted = encoding.encode_training_levels(levels, noise, weight, rng)
    assert abs(np.corrcoef(encoding.encode_levels(levels)[0], noise[:, 0])[0, 1]) > 0.4
    assert abs(np.corrcoef(cross_fitted[0], noise[:, 0])[0, 1]) < 0.02
