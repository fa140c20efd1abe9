"""What every registered method promises, checked through the public sampler."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leanset import Reducer
from leanset.instance_selection import METHODS
from leanset.tables.synthetic import waves

pytestmark = pytest.mark.parametrize("method", METHODS)


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    rows = draw(st.one_of(st.integers(2, 12), st.integers(13, 400)))
    classes = draw(st.integers(2, max(2, min(8, rows // 2))))
    y = rng.choice(classes, rows, p=rng.dirichlet(np.full(classes, 0.5)))
    y[:classes] = np.arange(classes)
    makers = {
        "telling": lambda: y + rng.normal(size=rows),
        "noise": lambda: rng.normal(size=rows),
        "constant": lambda: np.ones(rows),
        "coarse": lambda: rng.integers(2, size=rows),
        "gappy": lambda: np.where(rng.random(rows) < 0.5, np.nan, rng.normal(size=rows)),
        "extreme": lambda: rng.choice([-np.inf, -1e308, 0, 5e-324, 1e308, np.inf], rows),
    }
    kinds = draw(st.lists(st.sampled_from(list(makers)), min_size=1, max_size=4))
    keep = draw(st.one_of(st.integers(1, min(rows, 10)), st.integers(1, rows)))
    return np.column_stack([makers[kind]() for kind in kinds]), y, keep


@settings(max_examples=25)
@given(table=tables(), seed=st.integers(0, 1000))
def test_picks_are_exact_whole_and_repeatable(method, table, seed):
    x, y, keep = table
    rows = Reducer(keep, method=method, random_state=seed).fit(x, y).sample_indices_

    assert len(rows) == keep
    assert (np.diff(rows) > 0).all()
    assert rows[0] >= 0
    assert rows[-1] < len(y)
    assert len(set(y[rows])) == min(keep, len(set(y)))
    again = Reducer(keep, method=method, random_state=seed, n_jobs=1).fit(x, y)
    assert again.sample_indices_.tolist() == rows.tolist()


@settings(max_examples=8)
@given(table=tables())
def test_the_default_size_loses_no_class_it_can_afford(method, table):
    x, y, _ = table
    rows = Reducer(method=method).fit(x, y).sample_indices_

    if METHODS[method].natural_size:
        assert set(y[rows]) == set(y)
    else:
        assert len(rows) == max(1, round(0.1 * len(y)))
        assert len(set(y[rows])) == min(len(rows), len(set(y)))


def test_shards_give_the_same_rows_on_any_number_of_threads(method):
    table = waves(3000)
    x, y = table.drop_columns("label"), table["label"]

    def rows(**settings):
        reducer = Reducer(0.1, method=method, shard_rows=1000, **settings)
        return reducer.fit(x, y).sample_indices_.tolist()

    assert rows(n_jobs=1) == rows(n_jobs=4) != rows(random_state=1)
    assert len(rows()) == 300
