import numpy as np
import pyarrow as pa

from leanset.encoding.task import Classification, Regression
from leanset.evaluation.leaks import find_leaks


def test_columns_that_give_the_label_away_are_named_and_honest_ones_are_not():
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.04).astype(int)
    table = pa.table(
        {
            "useful": rng.normal(2 * y, 1),
            "noise": rng.random(4000),
            "constant": np.zeros(4000),
            "embedding": rng.random((4000, 2)).tolist(),
            "jittered": y + rng.normal(0, 0.05, 4000),
            "recoded": np.char.add(np.array(["no", "yes"])[y], rng.choice(["1", "2"], 4000)),
            "refunded at": pa.array(rng.random(4000), mask=y == 0),
        }
    )
    leaks = find_leaks(table, y, Classification(), 2000, table.column_names)

    assert {leak.column for leak in leaks} == {"jittered", "recoded", "refunded at"}
    assert leaks[0].guess_accuracy == np.mean(y[2000:] == 0)


def test_a_handful_of_rows_accuses_no_column():
    y = np.arange(12) % 2
    assert find_leaks(pa.table({"x": y}), y, Classification(), 6, ["x"]) == []


def test_a_number_in_another_unit_is_a_leak_and_a_strong_predictor_is_not():
    rng = np.random.default_rng(0)
    y = rng.lognormal(size=4000)
    table = pa.table({"cents": 100 * y, "estimate": y * rng.lognormal(0, 0.2, 4000)})
    [leak] = find_leaks(table, y, Regression(), 2000, table.column_names)

    assert (leak.column, leak.guess_accuracy) == ("cents", 0)
    assert leak.accuracy > 0.95
