import threading
import time

import pytest
from threadpoolctl import threadpool_info

from leanset.engines import LocalEngine
from leanset.engines.threads import Threads


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_nested_calls_keep_their_order_and_never_exceed_the_workers(workers):
    threads, running, most = Threads(workers), set(), []

    def leaf(number):
        running.add(number)
        most.append(len(running))
        time.sleep(0.002)
        running.remove(number)
        return number

    for _ in range(3):
        found = threads(lambda outer: threads(leaf, range(10 * outer, 10 * outer + 7)), range(3))
        assert found == [list(range(start, start + 7)) for start in (0, 10, 20)]
    assert max(most) <= workers


def test_an_inner_call_gets_the_cores_that_the_outer_leaves_idle():
    threads, meeting = Threads(3), threading.Barrier(3, timeout=20)
    [places] = threads(lambda _: threads(lambda _: meeting.wait(), range(3)), [0])
    assert sorted(places) == [0, 1, 2]


def test_a_failure_stops_the_rest_and_reaches_the_caller():
    started = []

    def work(number):
        started.append(number)
        time.sleep(0.01)
        return 1 / number

    with pytest.raises(ZeroDivisionError):
        Threads(2)(work, range(500))
    assert len(started) < 500


def test_blas_stays_on_one_thread_until_the_last_engine_ends():
    first, second = LocalEngine().__enter__(), LocalEngine().__enter__()
    first.__exit__()
    assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {1}
    second.__exit__()
