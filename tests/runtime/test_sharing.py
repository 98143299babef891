"""How one image's tasks are shared among threads."""

import threading

import pytest

from element.runtime.threads import threads, together


def test_a_first_task_that_shares_out_work_gets_help():
    both = threading.Barrier(2)  # lets neither part through until the other has begun too
    for _ in range(50):
        with threads(2) as parallel_map:

            def share(parallel_map=parallel_map):
                return threading.get_ident(), sorted(parallel_map(both.wait, [10, 10]))

            assert together(parallel_map, share, int) == [(threading.get_ident(), [0, 1]), 0]


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_results_come_in_order_and_errors_reach_the_caller(n_jobs):
    with threads(n_jobs) as parallel_map:
        assert parallel_map(abs, []) == []
        assert parallel_map(abs, range(0, -40, -1)) == list(range(40))
        with pytest.raises(ZeroDivisionError):
            parallel_map(lambda number: 1 / number, range(20, -1, -1))
