import sys

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.datasets import make_blobs, make_moons
from sklearn.utils.estimator_checks import parametrize_with_checks

from leanset.errors import InputError, MissingDependency
from leanset.models import elm
from leanset.models.catalog import MODELS, build_model, max_training_rows
from leanset.models.elm import ExtremeLearningMachine
from leanset.models.meb_svm import EnclosingBallSVM, gaussian_svm
from leanset.models.qgda import QuadraticGaussianClassifier


@parametrize_with_checks(
    [ExtremeLearningMachine(random_state=0), EnclosingBallSVM(), QuadraticGaussianClassifier()]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_elm_weights_are_the_pseudo_inverse_solution(monkeypatch):
    monkeypatch.setattr(elm, "BLOCK_ROWS", 64)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(300, 8)), rng.integers(3, size=300)
    model = ExtremeLearningMachine(20, ridge=1e-10, random_state=0).fit(x, y)
    hidden = expit(x @ model.input_weights_ + model.biases_)
    expected = np.linalg.pinv(hidden) @ np.eye(3)[y]
    np.testing.assert_allclose(model.output_weights_, expected, atol=1e-6)


def test_qgda_is_bayes_rule_over_one_gaussian_per_class():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [150, 50])
    x = rng.normal(size=(200, 3)) * np.array([[1, 1, 1], [3, 0.5, 1]])[y] + y[:, None]
    joint = np.column_stack(
        [
            np.mean(y == c)
            * multivariate_normal(x[y == c].mean(axis=0), np.cov(x[y == c].T, ddof=0)).pdf(x)
            for c in (0, 1)
        ]
    )
    found = QuadraticGaussianClassifier(ridge=1e-9).fit(x, y).predict_proba(x)
    np.testing.assert_allclose(found, joint / joint.sum(axis=1, keepdims=True), atol=1e-6)


def test_qgda_refuses_covariances_that_would_not_fit():
    with pytest.raises(InputError, match="--features"):
        QuadraticGaussianClassifier().fit(np.zeros((20, 5000)), np.arange(20) % 10)


def test_meb_svm_matches_the_full_svm_from_a_fraction_of_the_rows():
    x, y = make_moons(5000, noise=0.15, random_state=0)
    model = EnclosingBallSVM().fit(x[:4000], y[:4000])
    full = gaussian_svm().fit(x[:4000], y[:4000])
    assert len(model.rows_) < 1000
    assert model.score(x[4000:], y[4000:]) > full.score(x[4000:], y[4000:]) - 0.01


@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_beside_a_constant_column_and_a_class_of_one_row(name):
    x, y = make_blobs(300, centers=[[-1, 0, 0], [1, 0, 0]], cluster_std=0.2, random_state=0)
    x[:, 2], x[0], y[0] = 0, [0, 3, 0], 2
    x = x.astype(np.float32)
    model = build_model(name, seed=0).fit(x[:200], y[:200])
    assert list(model.classes_) == [0, 1, 2]
    assert model.score(x[200:], y[200:]) > 0.95


@pytest.mark.parametrize(
    "path", ["sklearn.tree:DecisionTreeClassifier", "sklearn.tree.DecisionTreeClassifier"]
)
def test_an_import_path_gives_a_seeded_classifier(path):
    model = build_model(path, seed=7)
    assert (type(model).__name__, model.random_state) == ("DecisionTreeClassifier", 7)
    assert max_training_rows(path) > max_training_rows("svm")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("xgb", "choose from lightgbm"),
        ("no_such.package:Model", "cannot import"),
        ("sklearn.tree:Missing", "cannot import"),
        ("sklearn.tree:", "not a scikit-learn estimator"),
        ("math:sqrt", "not a scikit-learn estimator"),
        ("sklearn.ensemble:VotingClassifier", "needs arguments"),
    ],
)
def test_a_bad_model_name_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        build_model(name, seed=0)


def test_an_import_path_may_name_a_pipeline_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "own_pipeline.py").write_text(
        "from sklearn.pipeline import make_pipeline\nfrom sklearn.svm import SVC\n"
        "model = make_pipeline(SVC(C=7))"
    )
    (tmp_path / "own_typo.py").write_text("model = (")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    assert build_model("own_pipeline:model", seed=0)[-1].C == 7
    with pytest.raises(InputError, match=r"cannot import .*SyntaxError"):
        build_model("own_typo:model", seed=0)


@pytest.mark.parametrize("name", ["xgboost", "catboost"])
def test_a_missing_library_is_named_with_its_install_command(name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(MissingDependency, match=rf"pip install 'leanset\[{name}\]'"):
        build_model(name, seed=0)


def test_the_network_finds_the_rate_of_a_rare_class():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 3))
    chance = expit(x[:, 0] - 3)
    found = build_model("mlp", seed=0).fit(x, rng.random(4000) < chance).predict_proba(x)[:, 1]

    assert found.mean() == pytest.approx(chance.mean(), rel=0.25)
    assert np.corrcoef(found, chance)[0, 1] > 0.9
