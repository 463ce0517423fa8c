"""The CPU backend's thread pool."""

import multiprocessing
import threading
import time

import pytest

from particleq.deep.learners.cpu.threads import map_in_threads, set_thread_count
from particleq.errors import UserError

TIMEOUT = 30


def run_concurrently(count):
    """Run `count` calls that can only finish together."""
    barrier = threading.Barrier(count, timeout=TIMEOUT)
    map_in_threads(lambda _: barrier.wait(), range(count))


def test_one_thread_is_the_calling_thread():
    set_thread_count(1)
    assert set(map_in_threads(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}


def test_all_threads_work_and_results_keep_their_order():
    for count in (2, 4, 3):
        set_thread_count(count)
        run_concurrently(count)
        assert map_in_threads(str, range(50)) == [str(item) for item in range(50)]


@pytest.mark.parametrize("caller_fails", [True, False])
def test_error_is_raised_after_running_calls_finish(caller_fails):
    set_thread_count(2)
    caller, barrier, finished = threading.get_ident(), threading.Barrier(2, timeout=TIMEOUT), []

    def run_task(item):
        barrier.wait()
        if (threading.get_ident() == caller) == caller_fails:
            raise ValueError("task failed")
        time.sleep(0.05)
        finished.append(item)

    with pytest.raises(ValueError, match="task failed"):
        map_in_threads(run_task, range(2))
    assert len(finished) == 1


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_process_starts_its_own_threads():
    set_thread_count(2)
    run_concurrently(2)
    process = multiprocessing.get_context("fork").Process(target=run_concurrently, args=(2,))
    process.start()
    process.join()
    assert process.exitcode == 0


def test_thread_count_must_be_positive():
    with pytest.raises(UserError, match="at least 1, got 0"):
        set_thread_count(0)
