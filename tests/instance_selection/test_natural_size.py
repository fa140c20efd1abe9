"""What every method with a size of its own promises, on the folds that are hardest to serve."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from leanset.arrays import serial
from leanset.encoding.rows import Rows
from leanset.engines.threads import Threads
from leanset.instance_selection import METHODS
from leanset.instance_selection.base import Quota, Work
from tests import samples

NATURAL = [name for name, method in METHODS.items() if method.natural_size]
QUICK = {"generations": 3, "region": 300, "centres": 25}


def quick(name):
    method = METHODS[name]
    return method(**{key: QUICK[key] for key in QUICK if key in method.__struct_fields__})


def rows_of(codes, y, classes):
    repeat = np.ones(len(y), bool)
    repeat[np.unique(np.column_stack([codes, y]), axis=0, return_index=True)[1]] = False
    codes.flags.writeable = y.flags.writeable = False
    return Rows(codes, y, samples.classes(classes), duplicate=repeat)


def pick(method, fold, earlier, quota, map=serial):
    work = Work(np.random.default_rng(0), map)
    scores = method.score(earlier, fold, work) if method.scores_rows else {}
    return method.select(fold, scores, earlier, quota, work).rows


@st.composite
def awkward_folds(draw):
    count = draw(st.integers(1, 40))
    codes = draw(arrays(np.uint8, (count, 2), elements=st.sampled_from([0, 100, 255])))
    rows = rows_of(codes, draw(arrays(np.int32, count, elements=st.integers(0, 3))), 6)
    cut = draw(st.integers(0, count - 1))
    return rows.take(slice(cut)), rows.take(slice(cut, None))


@pytest.mark.parametrize("name", NATURAL)
@settings(max_examples=40)
@given(folds=awkward_folds(), share=st.floats(0, 1))
def test_a_quota_is_met_with_distinct_rows_first(name, folds, share):
    earlier, fold = folds
    size = round(share * len(fold))
    rows = pick(quick(name), fold, earlier, Quota(size, np.zeros(6, int)))
    assert len(set(rows)) == len(rows) == size
    assert (fold.distinct[rows]).sum() == min(size, (fold.distinct).sum())


@pytest.mark.parametrize("name", NATURAL)
@settings(max_examples=40)
@given(folds=awkward_folds())
def test_the_natural_size_holds_no_copy(name, folds):
    earlier, fold = folds
    rows = pick(quick(name), fold, earlier, None)
    assert len(set(rows)) == len(rows)
    assert fold.distinct[rows].all()


@pytest.mark.parametrize("name", NATURAL)
@pytest.mark.parametrize(
    ("count", "columns", "classes"), [(1500, 4, 3), (1500, 4, 1000), (120, 5000, 2)]
)
def test_threads_change_nothing(name, count, columns, classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(256, size=(count, columns), dtype=np.uint8)
    rows = rows_of(codes, (codes[:, :2] @ [256, 1]) * classes // 2**16, classes)
    earlier, fold = rows.take(slice(count // 3)), rows.take(slice(count // 3, None))
    alone, together = (pick(quick(name), fold, earlier, None, map) for map in (serial, Threads(3)))
    assert list(alone) == list(together)
