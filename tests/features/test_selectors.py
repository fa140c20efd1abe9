import pickle

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

from leanset.arrays import serial
from leanset.engines.threads import Threads
from leanset.errors import InputError
from leanset.features import FEATURES, check_options, choose_columns
from leanset.features.chain import ColumnChoice
from leanset.features.genetic_selector import GeneticSelector, Island, migrate
from leanset.features.pearson import PearsonSelector
from leanset.features.slda import ShrinkageLDA

SMALL_SEARCH = {"ga.islands": 2, "ga.population": 4, "ga.generations": 4, "ga.migrate_every": 2}


def table(rows=400, columns=8, classes=3, seed=0):
    """Only the first two columns say anything about the label."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    x = rng.normal(size=(rows, columns)).astype(np.float32)
    x[:, 0] += 2 * (y == 1)
    x[:, 1] += 2 * (y == 2)
    return x, y


def through_pickle_twice(work, units):
    """Like a cluster, which ships every unit and may run it again."""
    shipped = pickle.loads(pickle.dumps((work, units)))
    serial(*shipped)
    return pickle.loads(pickle.dumps(serial(*shipped)))


@parametrize_with_checks(
    [
        GeneticSelector(islands=2, population=2, generations=1, random_state=0),
        PearsonSelector(),
        ShrinkageLDA(),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", FEATURES)
def test_options_have_the_estimators_defaults(name):
    built = FEATURES[name]().estimator(seed=None, map=None)
    assert built.get_params() == type(built)().get_params()


def test_pearson_scores_are_correlations_with_a_class():
    x, y = table()
    expected = np.abs(np.corrcoef(x.T, np.eye(3)[y].T)[:8, 8:]).max(axis=1)
    np.testing.assert_allclose(PearsonSelector().fit(x, y).scores_, expected, atol=1e-5)


def test_pearson_drops_noise_constants_and_the_weaker_of_two_near_copies():
    x, y = table(rows=2000)
    x[:, 2] = 0.1
    x[:, 3] = -x[:, 0] + 0.3 * x[:, 4]
    assert list(PearsonSelector().fit(x, y).get_support(indices=True)) == [0, 1]
    assert list(PearsonSelector(redundancy=1).fit(x, y).get_support(indices=True)) == [0, 1, 3]


def test_slda_without_shrinkage_is_lda_at_unit_variance():
    x, y = table()
    found = ShrinkageLDA(shrinkage=0).fit_transform(x, y)
    plain = LinearDiscriminantAnalysis().fit_transform(x, y)
    np.testing.assert_allclose(np.abs(found), np.abs(plain / plain.std(axis=0)), atol=1e-3)


def test_shrinkage_separates_new_rows_when_columns_outnumber_rows():
    x, y = table(rows=1060, columns=80, classes=2)

    def separation(shrinkage):
        projected = ShrinkageLDA(shrinkage=shrinkage).fit(x[:60], y[:60]).transform(x[60:])
        return abs(np.corrcoef(projected[:, 0], y[60:])[0, 1])

    assert separation(None) > separation(0) + 0.1


def test_slda_refuses_classes_with_the_same_means():
    with pytest.raises(InputError, match="leave out --features slda"):
        ShrinkageLDA().fit(np.full((9, 2), 0.3), np.arange(9) % 2)


@pytest.mark.parametrize("selection", ["tournament", "roulette"])
def test_the_search_finds_columns_that_matter_only_together(selection):
    x = np.random.default_rng(0).choice([-1.0, 1.0], size=(300, 10))
    y = x[:, 2] * x[:, 7] > 0
    selector = GeneticSelector(selection=selection, generations=200, random_state=0).fit(x, y)
    assert {2, 7} <= set(selector.get_support(indices=True))
    assert selector.accuracy_ == 1
    assert max(map(len, selector.progress_)) < 200, "the target accuracy ends the search"


def test_each_islands_best_replaces_the_next_islands_worst():
    people = np.eye(6, dtype=bool)
    fitness = np.array([0.1, 0.2, 0.4, 0.3, 0.5, 0.6])
    islands = [Island(None, None, people[i : i + 2], fitness[i : i + 2]) for i in (0, 2, 4)]
    after = migrate(islands)
    assert [list(one.population.argmax(axis=1)) for one in after] == [[5, 1], [2, 1], [2, 5]]
    assert [list(one.fitness) for one in after] == [[0.6, 0.2], [0.4, 0.2], [0.4, 0.6]]


def test_the_choice_does_not_depend_on_the_map():
    x, y = table()
    first, *others = (
        choose_columns(["ga"], x, y, np.arange(8), 3, map, SMALL_SEARCH)
        for map in (serial, Threads(3), through_pickle_twice)
    )
    assert others == [first, first]


def test_a_source_column_stays_whole_and_the_projection_covers_its_levels():
    x, y = table(rows=2000)
    source = np.array([0, 3, 3, 3, 4, 5, 5, 6])
    choice = choose_columns(["pearson", "slda"], x, y, source, 0, serial, {})
    assert choice.sources == [0, 3]
    np.testing.assert_allclose(choice.projection.apply(x[:, :4]).std(axis=0), [1, 1], atol=1e-4)


def test_after_a_projection_a_selector_drops_components():
    x, y = table(rows=2000, classes=6)
    choice = choose_columns(["slda", "pearson"], x, y, np.arange(8), 0, serial, {})
    assert choice.sources == list(range(8))
    assert choice.projection.apply(x).shape == (2000, 2)


@settings(max_examples=40)
@given(st.permutations(list(FEATURES)), st.integers(1, 3), st.integers(2, 18), st.integers(2, 5))
def test_any_chain_gives_a_choice_that_can_be_stored_and_applied(order, steps, rows, classes):
    x, y = table(rows, 5, classes)
    x[:, 4] = 1
    chain, source = order[:steps], np.array([0, 1, 1, 2, 3])
    options = SMALL_SEARCH if "ga" in chain else {}
    choice = choose_columns(chain, x, y, source, 0, serial, options)
    assert msgspec.json.decode(msgspec.json.encode(choice), type=ColumnChoice) == choice
    assert choice.sources
    assert (choice.projection is not None) == ("slda" in chain)
    if choice.projection:
        projected = choice.projection.apply(x[:, np.isin(source, choice.sources)])
        np.testing.assert_allclose(projected.std(axis=0), 1, atol=1e-2)


@pytest.mark.parametrize(
    ("chain", "options", "message"),
    [
        (["pca"], {}, "choose from ga, pearson, slda"),
        (["slda", "slda"], {}, "name each once"),
        (["slda"], {"ga.islands": 2}, "no selector in --features"),
        (["ga"], {"ga.isles": 2}, "choose from islands"),
        (["ga"], {"ga.islands": "0"}, ">= 1"),
        (["ga"], {"ga.selection": "rank"}, "rank"),
    ],
)
def test_bad_options_are_refused(chain, options, message):
    with pytest.raises(InputError, match=message):
        check_options(chain, options)
