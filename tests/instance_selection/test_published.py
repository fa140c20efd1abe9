"""Each published method against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from leanset.encoding.rows import Rows
from leanset.instance_selection.base import Quota, Work
from leanset.instance_selection.biological import BiologicalAlgorithm
from leanset.instance_selection.condensed_neighbours import CondensedNeighbours
from leanset.instance_selection.enclosing_balls import EnclosingBalls
from leanset.instance_selection.genetic_entropy import GeneticEntropy, entropy, subset_entropy
from leanset.instance_selection.genetic_neighbours import GeneticNeighbours
from leanset.instance_selection.hashing import LocalityHashing, without_noise
from leanset.instance_selection.natural import stands_for
from leanset.instance_selection.nearest import condense, nearest_label, points
from leanset.instance_selection.subset_accuracy import SubsetAccuracy
from leanset.models.elm import ExtremeLearningMachine
from tests import samples


def rows_of(codes, y):
    y = np.asarray(y)
    return Rows(np.asarray(codes, np.uint8), y, samples.classes(y.max() + 1))


def halves(count, seed=0, columns=2):
    """Distinct rows, whose class is the side of the first column's middle that they lie on."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.unique(rng.integers(256, size=(count, columns)), axis=0))
    return rows_of(codes, (codes[:, 0] > 127).astype(int))


def work(seed=0):
    return Work(np.random.default_rng(seed))


def natural(method, fold, kept=None, scores=None):
    return method.select(fold, scores or {}, kept or fold.take(slice(0)), None, work())


def margin(rows):
    return np.abs(rows.features[:, 0] - 127.5)


def distances(a, b):
    return ((a[:, None].astype(float) - b) ** 2).sum(axis=2)


def test_the_entropy_equations_on_a_case_worked_by_hand(monkeypatch):
    # Member one: 1, 1.5 and 0 bits. Member two: 0, 1.5 and 0 bits, though it disagrees on row 3.
    members = [
        np.array([[0.5, 0.5, 0], [0.5, 0.25, 0.25], [1, 0, 0]]),
        np.array([[1, 0, 0], [0.25, 0.25, 0.5], [0, 1, 0]]),
    ]
    np.testing.assert_allclose(entropy(members[0]), [1, 1.5, 0])
    monkeypatch.setattr(ExtremeLearningMachine, "predict_proba", lambda self, x: members.pop())
    average = GeneticEntropy(members=2).score(halves(20), halves(3), work())["entropy"]
    np.testing.assert_allclose(average, [0.5, 1.5, 0])
    subsets = np.array([[1, 1, 0], [0, 1, 1], [1, 1, 1], [0, 0, 0]], bool)
    np.testing.assert_allclose(subset_entropy(subsets, average), [1, 0.75, 2 / 3, 0])


def test_entropy_is_highest_at_the_boundary_and_the_search_raises_it():
    method, fold = GeneticEntropy(hidden=20), halves(200, seed=1)
    scores = method.score(halves(2000), fold, work())
    assert margin(fold)[np.argsort(-scores["entropy"])[:10]].max() < 20
    picks = natural(method, fold, scores=scores)
    [history] = picks.progress
    assert history[-1] > history[0]
    assert scores["entropy"][picks.rows].mean() == pytest.approx(history[-1])


def test_the_entropy_search_stops_when_fitness_stalls():
    fold = halves(50)
    picks = natural(GeneticEntropy(stall=3), fold, scores={"entropy": np.ones(len(fold))})
    assert picks.progress == [[1, 1, 1, 1]]


def test_condensing_adds_the_rows_that_harts_procedure_adds():
    rng = np.random.default_rng(0)
    x = points(rng.integers(12, size=(700, 3), dtype=np.uint8))
    y = (x.sum(axis=1) + rng.normal(size=700) > x.sum(axis=1).mean()).astype(int)
    between, store, size = distances(x, x), [], -1
    while size < len(store):
        size = len(store)
        for row in range(len(y)):
            if row not in store and (not store or y[store[between[row, store].argmin()]] != y[row]):
                store.append(row)
    assert list(np.flatnonzero(condense(x, y, x[:0], y[:0]))) == sorted(store)


@given(arrays(np.uint8, (60, 3), elements=st.integers(0, 9)), st.integers(0, 20), st.randoms())
def test_cnn_is_consistent_together_with_the_rows_kept_earlier(codes, earlier, random):
    codes = np.unique(codes, axis=0)
    rows = rows_of(codes, [random.randrange(3) for _ in codes])
    kept, fold = rows.take(slice(1, earlier + 1)), rows.take(np.r_[0, earlier + 1 : len(rows)])
    picked = fold.take(natural(CondensedNeighbours(), fold, kept).rows)
    between = distances(fold.features, np.concatenate([kept.features, picked.features]))
    is_nearest = between == between.min(axis=1, keepdims=True)
    assert (is_nearest & (np.concatenate([kept.y, picked.y]) == fold.y[:, None])).any(axis=1).all()


def test_cnn_in_regions_stays_small_and_almost_consistent():
    fold = halves(4000)
    picked = fold.take(natural(CondensedNeighbours(region=500), fold).rows)
    assert len(picked) < 200
    assert np.mean(nearest_label(fold.x, picked.x, picked.y)[1] == fold.y) > 0.97


@pytest.mark.parametrize("method", [CondensedNeighbours(), GeneticNeighbours(), LocalityHashing()])
def test_rows_kept_earlier_spare_later_ones(method):
    fold = halves(100, seed=1)
    assert len(natural(method, fold, halves(400)).rows) < len(natural(method, fold).rows)


def test_the_two_lsh_variants_on_buckets_worked_by_hand():
    bucket = np.array([0, 0, 1, 1, 1, 2, 3, 3, 4, 4, 4, 4])
    y = np.array([0, 0, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1])
    represented = stands_for(bucket, y)
    assert list(np.flatnonzero(represented)) == [0, 2, 3, 5, 6, 7, 8, 9]
    assert list(np.flatnonzero(without_noise(bucket, represented))) == [0, 3, 5, 8, 9]


def test_rows_share_a_bucket_exactly_when_all_their_hashes_agree():
    x = np.random.default_rng(1).random((300, 3), np.float32)
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((3, 10), np.float32), rng.uniform(0, 1, 10)
    hashes = np.round(x @ a + b)
    bucket = LocalityHashing().buckets(x, np.random.default_rng(0))
    assert 10 < bucket.max() < 290
    assert ((bucket[:, None] == bucket) == (distances(hashes, hashes) == 0)).all()


def test_lsh_f_drops_the_mislabelled_rows_that_s_keeps():
    fold = halves(6000)
    wrong = distances(fold.features, np.array([[40, 40], [40, 210], [210, 40], [210, 210]])).argmin(
        0
    )
    fold.y[wrong] ^= 1
    assert np.isin(wrong, natural(LocalityHashing(variant="s"), fold).rows).all()
    assert np.isin(wrong, natural(LocalityHashing(variant="f"), fold).rows).mean() <= 0.25


def test_meb_keeps_the_rows_at_the_boundary_and_few_others():
    fold = halves(3000)
    kept = np.isin(np.arange(len(fold)), natural(EnclosingBalls(), fold).rows)
    assert kept[margin(fold) < 2].mean() > 0.8
    assert kept[margin(fold) > 40].mean() < 0.05


@pytest.mark.parametrize("stored", [0, 15])
def test_subset_accuracy_is_leave_one_out_nearest_neighbour_accuracy(stored):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40 + stored, 3)).astype(np.float32), rng.integers(3, size=40 + stored)
    subsets = rng.random((150, 40)) < np.linspace(0, 0.6, 150)[:, None]
    between = distances(x[:40], x)
    np.fill_diagonal(between, np.inf)
    expected = []
    for subset in subsets:
        allowed = np.where(np.r_[subset, np.ones(stored, bool)], between, np.inf)
        expected.append(np.mean((y[allowed.argmin(1)] == y[:40]) & (allowed.min(1) < np.inf)))
    found = SubsetAccuracy.of(x[:40], y[:40], x[40:], y[40:])(subsets)
    np.testing.assert_allclose(found, expected)


def test_gbas_nonlinear_fitness():
    found = BiologicalAlgorithm(sigma=0.5).nonlinear(np.array([0.7, 0.8, 0.9]))
    np.testing.assert_allclose(found, [(1 - np.tanh(2)) / 2, 0.5, (1 + np.tanh(2)) / 2])


@pytest.mark.parametrize(("method", "kings"), [(BiologicalAlgorithm, 3), (GeneticNeighbours, 0)])
def test_only_gba_protects_its_kings(method, kings):
    rng = np.random.default_rng(0)
    population = rng.random((10, 300)) < 0.5
    fitness = np.array([0.9, 0.89, 0.88, 0.8, 0.7, 0.7, 0.6, 0.6, 0.5, 0.5])
    after = method(generations=1).search(300).run(population, lambda p: p[:, 0] * 0.0, rng, fitness)
    assert np.count_nonzero(after.fitness) == kings
    assert (after.population[:kings] == population[:kings]).all()


@pytest.mark.parametrize(("rising", "expected"), [(False, [4]), (True, [])])
def test_a_great_migration_comes_only_when_the_best_has_stalled(rising, expected):
    flipped = []

    def fitness(population):
        flipped.append(population.mean())
        return np.full(len(population), len(flipped) if rising else 1.0)

    search = BiologicalAlgorithm(migrate_after=3, migration=0.3, generations=4).search(1000)
    search.run(np.zeros((10, 1000), bool), fitness, np.random.default_rng(0))
    assert [generation for generation, share in enumerate(flipped) if share > 0.2] == expected


def test_gba_finds_a_fitter_subset_than_the_plain_ga():
    fold = halves(600, columns=5)
    [gba], [plain] = (natural(m(), fold).progress for m in (BiologicalAlgorithm, GeneticNeighbours))
    assert gba[0] == plain[0]
    assert gba[-1] > plain[-1]


def test_a_quota_cuts_or_extends_the_natural_choice():
    method, fold = CondensedNeighbours(), halves(500)
    own = set(natural(method, fold).rows)
    fewer, more = (
        set(method.select(fold, {}, fold.take(slice(0)), Quota(size, np.zeros(2)), work()).rows)
        for size in (len(own) - 5, len(own) + 5)
    )
    assert fewer < own < more
    assert (len(fewer), len(more)) == (len(own) - 5, len(own) + 5)
