import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from leanset.allocation import apportion, class_floors, stratify
from leanset.pipeline.quotas import fold_quotas

counts = arrays(
    np.int64, array_shapes(min_dims=2, max_dims=2, max_side=6), elements=st.integers(0, 60)
)


def test_largest_remainders_win_and_capped_shares_carry_over():
    assert apportion(10, np.array([14, 33, 53]), np.full(3, 99)).tolist() == [2, 3, 5]
    assert apportion(10, np.array([1, 1, 8]), np.array([9, 9, 2])).tolist() == [4, 4, 2]


def test_floors_rise_to_twenty_within_half_the_budget():
    classes = np.array([1000, 500, 3])
    assert class_floors(2, classes, 20).tolist() == [1, 1, 0]
    assert class_floors(3, classes, 20).tolist() == [1, 1, 1]
    assert class_floors(30, classes, 20).tolist() == [6, 6, 3]
    assert class_floors(300, classes, 20).tolist() == [20, 20, 3]


@given(rows=counts, data=st.data(), stratified=st.booleans())
def test_quotas_can_be_met_and_add_up(rows, data, stratified):
    size = data.draw(st.integers(0, rows.sum()))
    rng = np.random.default_rng(size)
    distinct, mass = rng.integers(rows + 1), rng.uniform(1, 20, len(rows))
    least = floors = class_floors(size, rows.sum(0), 20)
    if stratified:
        floors = stratify(size, floors, mass @ rows, rows.sum(0))
    quotas = fold_quotas(size, floors, rows, distinct, mass)

    assert sum(quota.size for quota in quotas) == size
    assert (sum(quota.floors for quota in quotas) == floors).all()
    assert (floors >= least).all()
    for quota, cell in zip(quotas, rows, strict=True):
        assert (quota.floors <= cell).all()
        assert quota.floors.sum() <= quota.size <= cell.sum()
