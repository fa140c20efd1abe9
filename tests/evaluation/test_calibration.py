import numpy as np
import pyarrow as pa
import pytest
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from leanset.encoding.rows import Rows
from leanset.evaluation.calibration import calibrate
from leanset.evaluation.targets import ClassTarget
from leanset.evaluation.training import Trainer
from tests import samples


def truthful(rows, classes, seed=0):
    """Log-probabilities, and labels drawn from them."""
    rng = np.random.default_rng(seed)
    scores = log_softmax(rng.normal(0, 3, (rows, classes)), axis=1)
    return scores, (scores + rng.gumbel(size=scores.shape)).argmax(1)


def fitted(scores, y, weights=None):
    weights, classes = np.ones(len(y)) if weights is None else weights, scores.shape[1]
    return calibrate(scores, np.arange(classes), y, weights, classes)


def blobs(counts, seed):
    y = np.repeat(np.arange(len(counts)), counts)
    return Rows(
        np.random.default_rng(seed).normal(1.5 * y[:, None], 1, (len(y), 2)),
        y,
        samples.classes(y.max() + 1),
    )


def probabilities(template, training, validation, test, classes=2):
    target = ClassTarget([pa.chunked_array([np.arange(classes)])], [pa.chunked_array([test.y])])
    model = target.fit(Trainer(template, seed=0), training, None, spelled=False)[0]
    blocks = target.calibrated(model, validation).blocks(test.x)
    return np.concatenate([block.probabilities for block in blocks])


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, x):
        return (x.sum(1) > 1.5).astype(int)


def test_a_wrong_temperature_and_wrong_class_shares_are_undone():
    scores, y = truthful(20_000, 4)
    distorted = 3 * (scores + np.array([1.0, 0, -0.5, 0]))
    found = fitted(distorted, y)

    assert found.sharpness == pytest.approx(1 / 3, rel=0.05)
    assert np.abs(found.apply(distorted) - softmax(scores, axis=1)).max() < 0.04


@pytest.mark.parametrize(("rows", "classes"), [(25, 3), (40, 20), (2000, 1000)])
def test_few_rows_to_a_class_do_not_spoil_a_model_that_is_right(rows, classes):
    scores, y = truthful(rows + 2000, classes)
    calibrated = fitted(scores[:rows], y[:rows]).apply(scores[rows:])
    own = (np.arange(2000), y[rows:])

    assert np.mean(calibrated.argmax(1) == scores[rows:].argmax(1)) > 0.99
    assert -np.log(calibrated[own]).mean() < -1.1 * scores[rows:][own].mean()


def test_weights_decide_the_class_shares():
    y = np.arange(2000) % 2
    found = fitted(np.zeros((2000, 2)), y, np.where(y, 1.8, 0.2))
    assert found.apply(np.zeros((1, 2)))[0] == pytest.approx([0.1, 0.9], abs=0.01)


@pytest.mark.parametrize(
    "template",
    [LogisticRegression(), GaussianNB(), LinearSVC(), KNeighborsClassifier(1), LabelsOnly()],
)
def test_a_model_of_a_balanced_subset_no_longer_overstates_the_rare_class(template):
    validation, test = blobs([3800, 200], 1), blobs([3800, 200], 2)
    p = probabilities(template, blobs([300, 300], 0), validation, test)

    assert p.sum(1) == pytest.approx(1)
    assert p[:, 1].mean() == pytest.approx(0.05, abs=0.01)
    assert p[test.y == 1, 1].mean() > 3 * p[test.y == 0, 1].mean()


@pytest.mark.parametrize("trained", [[200, 0, 200], [0, 200, 0]])
def test_a_class_that_the_model_never_saw_is_not_ruled_out(trained):
    held = blobs([500, 500, 500], 1)
    p = probabilities(LogisticRegression(), blobs(trained, 0), held, held, classes=3)

    assert p.sum(1) == pytest.approx(1)
    assert p.min() > 0.1


def test_validation_rows_of_unknown_classes_alone_leave_the_ranking_as_it_is():
    training, unknown = blobs([200, 200], 0), blobs([0, 0, 9], 1)
    p = probabilities(LogisticRegression(), training, unknown, training)
    plain = LogisticRegression().fit(training.x, training.y)
    assert (p.argmax(1) == plain.predict(training.x)).all()
