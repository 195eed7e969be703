"""The searching thread and the pool share the encoder's jobs."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from specseek.index.encoder.pooled_results import PooledResults


@given(st.permutations(range(12)), st.integers(1, 3))
def test_each_job_runs_once_in_whatever_order_the_results_are_read(order, threads):
    ran = []

    def square(number):
        ran.append(number)
        return number**2

    with ThreadPoolExecutor(threads) as pool:
        results = PooledResults([partial(square, number) for number in range(12)], pool)
        assert [results[at] for at in order] == [at**2 for at in order]
        assert list(results) == [number**2 for number in range(12)]
    assert sorted(ran) == list(range(12))


def test_the_reader_runs_the_later_jobs_while_the_pool_is_at_the_one_that_it_needs():
    started, last_is_done = threading.Event(), threading.Event()

    def slow():
        started.set()
        return last_is_done.wait(10)

    with ThreadPoolExecutor(1) as pool:
        results = PooledResults([partial(started.wait, 10), slow, last_is_done.set], pool)
        assert results[:2] == [True, True]


@pytest.mark.parametrize("failing", [0, 1])
def test_a_job_that_fails_raises_in_the_reader(failing):
    with ThreadPoolExecutor(1) as pool, pytest.raises(ZeroDivisionError):
        list(PooledResults([partial(divmod, 1, at - failing) for at in range(2)], pool))
